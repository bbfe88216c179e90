"""The guest itself: other tests trust what it reports."""

import subprocess

import pytest

from guest import AS_NOBODY, PROJECT_ROOT, Guest, GuestError

# flake8 takes an argument named after an imported fixture for a redefinition.
# flake8: noqa: F811


def test_status_and_outputs_are_exact(guest, tmp_path):
    data = bytes(range(256)) * 4096
    (tmp_path / "data").write_bytes(data)
    padding = "#" * 100_000
    done = guest.run(f"{padding}\ncat {tmp_path}/data; printf 'no newline' >&2; exit 7")
    assert (done.returncode, done.stdout, done.stderr) == (7, data, b"no newline")

    done = guest.run("kill -INT $$; echo ignored")
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")


def test_machine_is_as_described(guest, tmp_path):
    done = guest.run(
        f"""
        set -e
        uname -r
        nproc --all
        ls /sys/class/net
        stat -f -c %T /tmp /sys/fs/cgroup
        {AS_NOBODY} id -un
        modprobe crc7 && awk '$1 == "crc7" {{ print $1 }}' /proc/modules
        test -r {PROJECT_ROOT}/CMakeLists.txt && test ! -w {PROJECT_ROOT} && echo read-only
        echo written > {tmp_path}/file
    """,
        check=True,
    )
    assert done.stdout.decode().split() == [
        guest.kernel.release,
        "4",
        "lo",
        "tmpfs",
        "cgroup2fs",
        "nobody",
        "crc7",
        "read-only",
    ]
    assert (tmp_path / "file").read_text() == "written\n"


def test_script_that_hangs_is_killed_and_the_guest_lives(guest):
    with pytest.raises(subprocess.TimeoutExpired):
        guest.run("sleep 1000", timeout=1)
    assert guest.run("echo alive").stdout == b"alive\n"


def test_death_shows_the_console(tmp_path):
    with Guest(tmp_path, cpus=1) as doomed:
        with pytest.raises(GuestError, match="sysrq triggered crash"):
            doomed.run("echo c > /proc/sysrq-trigger")
        with pytest.raises(GuestError, match="has died"):
            doomed.run("true")

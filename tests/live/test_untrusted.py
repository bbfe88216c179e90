"""A traced process is not trusted: it plants things where its files should be."""

import os
import shutil
import struct
import sys

import pytest

from forged_recording import Recording, described, event
from support import BUILD, capped, ringside, ringside_json, run

PROGRAMS = BUILD / "tests/programs/profiled"
HUGE = 1 << 40
TRAPS = ["fifo", "device", "sparse", "link", "climbing link"]
# Spins in generated code, after printing the line of its map.
GENERATES = r"""
import ctypes, mmap
code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code.write(b"\xb9\0\0\0\1\xff\xc9\x75\xfc\xc3")
address = ctypes.addressof(ctypes.c_char.from_buffer(code))
print(f"{address:x} 10 generated", flush=True)
for _ in range(50000):
    ctypes.CFUNCTYPE(None)(address)()
"""


def names_in(process):
    words = ["-F", 999, "-N", 30, "--exclude-kernel", "--lines", "-p", process.pid]
    rows = ringside_json("profile", *words, **capped(200)).rows("stacks")
    return {row["stack"][0]["symbol"] for row in rows if row["stack"]}


def plant(trap, path, secret):
    """Puts a trap at `path`. The links lead to a file of the host's."""
    if os.path.lexists(path):
        os.remove(path)
    if trap == "fifo":
        os.mkfifo(path)
    elif trap == "device":
        os.mknod(path, 0o20644, os.stat("/dev/zero").st_rdev)
    elif trap == "sparse":
        with open(path, "wb") as file:
            file.truncate(HUGE)
    else:
        os.symlink(secret if trap == "link" else "../" * 12 + str(secret), path)


def contain(start, script, *words):
    """Runs a script with a /tmp of its own, and gives the way there from outside."""
    process = start(
        *("unshare", "--mount", "sh", "-c"),
        f"mount -t tmpfs none /tmp && echo ready && read go && {script}",
        *words,
    ).ready()
    return process, f"/proc/{process.pid}/root/tmp"


def run_contained(start, program):
    process, inside = contain(start, "exec /tmp/app 100000")
    shutil.copy(program, f"{inside}/app")
    process.stdin.write(b"\n")
    while os.readlink(f"/proc/{process.pid}/exe") != "/tmp/app":
        assert process.poll() is None
    return process, inside


@pytest.fixture
def host_folder(tmp_path):
    if not str(tmp_path).startswith("/tmp/"):
        pytest.skip("the host's files must be under /tmp")
    return tmp_path


def test_traps_in_place_of_a_jit_map(start, host_folder):
    process, inside = contain(start, 'exec "$0" -c "$1"', sys.executable, GENERATES)
    process.stdin.write(b"\n")
    line = process.stdout.readline()
    path = f"{inside}/perf-{process.pid}.map"
    (host_folder / "secret").write_bytes(line)
    for trap in TRAPS:
        plant(trap, path, host_folder / "secret")
        assert "generated" not in names_in(process), trap

    # Within its root too: the process need not be able to read what a link leads to.
    shutil.copy(host_folder / "secret", f"{inside}/private")
    plant("link", path, "/tmp/private")
    assert "generated" not in names_in(process)
    os.rename(f"{inside}/private", path)
    assert "generated" in names_in(process)


def test_traps_in_place_of_a_binary_and_its_debug_file(start, host_folder):
    process, inside = run_contained(start, PROGRAMS / "stripped")
    secret = shutil.copy(PROGRAMS / "stripped.debug", host_folder)
    probe = ["trace", "-e", "uprobe:half@app", "-N", 1, "-p", process.pid]
    for trap in TRAPS:
        plant(trap, f"{inside}/app", PROGRAMS / "bfd")
        plant(trap, f"{inside}/stripped.debug", secret)
        assert "burn" not in names_in(process), trap
        assert "has no function 'half'" in ringside(*probe, status=2, **capped(200)).stderr

    os.remove(f"{inside}/stripped.debug")
    shutil.copy(secret, inside)
    assert "burn" in names_in(process)
    assert "uprobe:half" in ringside(*probe).stdout


def test_a_binary_whose_sections_are_huge_holes(start, tmp_path):
    image = bytearray((PROGRAMS / "bfd").read_bytes())
    (headers,) = struct.unpack_from("<Q", image, 0x28)
    count, names = struct.unpack_from("<HH", image, 0x3C)
    for index in set(range(1, count)) - {names}:
        struct.pack_into("<QQ", image, headers + index * 64 + 24, index << 30, 255 << 20)
    program = tmp_path / "holes"
    program.write_bytes(image)
    program.chmod(0o755)
    os.truncate(program, 64 << 30)
    assert "burn" not in names_in(start(program, 100000))


def test_a_fifo_in_place_of_split_dwarf(start, tmp_path):
    source = BUILD.parent / "tests/programs/profiled/split.c"
    run("gcc", "-O2", "-g", "-gsplit-dwarf", source, "-o", "app", cwd=tmp_path)
    plant("fifo", next(tmp_path.glob("*.dwo")), None)
    assert "burn" in names_in(start(tmp_path / "app", 100000))


def test_a_peers_key_runs_no_command(tmp_path):
    (tmp_path / "stream").write_bytes(
        Recording(described("t:a", "n")).events([event(0, 7)]).ended()
    )
    local = f'syscalls:sys_enter_sync//key=1/printkey=system("touch {tmp_path}/ran")/'
    events = f"{local},t:a//key=n/pull='{tmp_path}/stream'/"
    summary = ringside_json("top", "-e", events, "--", "true").summary
    assert summary["events"] == 1 and summary["commands_not_run"] > 0
    assert not (tmp_path / "ran").exists()

"""Every tracepoint of the host and of the guest prints as libtraceevent prints it, or the
difference has a cause that docs/print-formats.md lists."""

import collections
import re
import subprocess

from guest import PROJECT_ROOT

# flake8 takes an argument named after an imported fixture for a redefinition.
# flake8: noqa: F811

TOOL = PROJECT_ROOT / "build/tests/compare_print_formats"
MODULES = (
    "kvm_amd ext4 xfs btrfs f2fs nfsv4 nfsd mac80211 scsi_mod libata nvme_core bridge sctp "
    "xhci_hcd drm"
)

# Prints each line of each format after its file's name. Runs in a mount namespace of its own.
READ_FORMATS = (
    "unshare -m sh -ec 'mount -t tracefs tracefs /sys/kernel/tracing; "
    "cd /sys/kernel/tracing/events; grep -as ^ */*/format || test $? = 2'"
)


def compare(listing, work):
    """Checks the formats in what READ_FORMATS printed, and returns their events' names."""
    formats = collections.defaultdict(bytes)
    for line in listing.split(b"\n")[:-1]:
        path, _, text = line.partition(b"/format:")
        formats[path.decode().replace("/", ":")] += text + b"\n"
    folder = work / "formats"
    folder.mkdir()
    for event, text in formats.items():
        (folder / event).write_bytes(text)

    done = subprocess.run(
        [TOOL, "--referee", work / "referee.c", folder], capture_output=True, text=True
    )
    print(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    manual = (PROJECT_ROOT / "docs/print-formats.md").read_text()
    for cause in re.findall(r"^cause (\S+):", done.stdout, re.M):
        assert f"| `{cause}` |" in manual

    # The kernel is built with wrapping arithmetic too.
    subprocess.run(
        [
            "cc",
            "-w",
            "-fwrapv",
            "-I",
            PROJECT_ROOT / "tests/tools/compare_print_formats",
            work / "referee.c",
            "-o",
            work / "referee",
        ],
        check=True,
    )
    verdict = subprocess.run([work / "referee"], capture_output=True, text=True).stdout
    assert re.fullmatch(r"checked: [1-9]\d+\nwrong: 0\n", verdict), verdict

    counts = {name: int(count) for name, count in re.findall(r"^(\w+): (\d+)", done.stdout, re.M)}
    assert counts["formats"] == len(formats)
    assert counts["compiled"] >= 0.98 * counts["formats"]
    return set(formats)


def test_host_formats(tmp_path):
    # grep's status 2 is allowed above: another program may remove a probe while this reads.
    listing = subprocess.run(READ_FORMATS, shell=True, capture_output=True, check=True).stdout
    assert {"sched:sched_switch", "raw_syscalls:sys_enter"} <= compare(listing, tmp_path)


def test_guest_formats(guest, tmp_path):
    script = f"modprobe -a {MODULES} && {READ_FORMATS}"
    events = compare(guest.run(script, timeout=900, check=True).stdout, tmp_path)
    assert {"kvm:kvm_exit", "ext4:ext4_sync_fs", "sunrpc:rpc_request"} <= events

"""blktrace on the guest's virtio disk, whose requests take a known least time."""

from guest import DISK_DELAY_NS, ON_ONE_CPU, WITH_DISK
from support import RINGSIDE, Lines, ringside_json

PARTITION = "[ -e /dev/vda1 ] || addpart /dev/vda 1 2048 8192\n"
SCHEDULER = "/sys/block/vda/queue/scheduler"


def blktrace(guest, options, work, scheduler="none"):
    script = f"""echo {scheduler} > {SCHEDULER}
        {ON_ONE_CPU} {RINGSIDE} blktrace --json {options} -- sh -ec '{work}'"""
    return Lines(guest.run(WITH_DISK + PARTITION + script, check=True).stdout)


def requests(lines, device):
    return {row["end"]: row["calls"] for row in lines.rows("blktrace") if row["device"] == device}


def test_direct_requests_of_a_disk_and_a_partition(guest, tmp_path):
    options = f"-d /dev/vda,vda1 --than {DISK_DELAY_NS}"
    lines = blktrace(
        guest,
        f"{options} --record {tmp_path}/kept",
        """dd if=/dev/vda of=/dev/null bs=4k count=30 skip=246 iflag=direct
        dd if=/dev/zero of=/dev/vda bs=4k count=20 seek=1275 oflag=direct conv=fsync""",
        scheduler="mq-deadline",
    )
    # The partition is blocks 256 to 1279.
    stages = ["block_rq_insert", "block_rq_issue", "block_rq_complete"]
    assert requests(lines, "vda") == {**dict.fromkeys(stages, 50), "flush_complete": 1}
    assert requests(lines, "vda1") == dict.fromkeys(stages, 25)
    completions = [row for row in lines.rows("blktrace") if row["end"] == "block_rq_complete"]
    assert all(row["min_ns"] > DISK_DELAY_NS for row in completions)
    slow = [e for e in lines.events if e["device"] == "vda1" and e["event"].endswith("complete")]
    assert [event["fields"]["sector"] // 8 for event in slow] == [
        *range(256, 276),
        *range(1275, 1280),
    ]
    assert sum(event["latency_ns"] for event in slow) == completions[1]["total_ns"]
    assert lines.summary["still_open"] == lines.summary["unmatched_ends"] == 0
    replayed = ringside_json("blktrace", *options.split(), "--replay", tmp_path / "kept")
    assert replayed.all == lines.all


def test_merged_requests_agree_with_the_kernels_own_count(guest, tmp_path):
    """Writers that take turns leave neighbouring requests, which the scheduler merges."""
    lines = blktrace(
        guest,
        "-d vda",
        f"""cat /sys/block/vda/stat > {tmp_path}/stat
        for i in 0 1 2 3 4 5; do
          dd if=/dev/zero of=/dev/vda bs=512 count=40 seek=$((i * 40)) oflag=direct &
          dd if=/dev/vda of=/dev/null bs=4k count=40 iflag=direct &
        done
        wait
        dd if=/dev/vda of=/dev/null bs=4M count=2 iflag=direct
        cat /sys/block/vda/stat >> {tmp_path}/stat""",
        scheduler="mq-deadline",
    )
    before, after = (line.split() for line in (tmp_path / "stat").read_text().splitlines())
    done = sum(int(after[column]) - int(before[column]) for column in (0, 4))
    assert requests(lines, "vda")["block_rq_complete"] == done > 240
    assert lines.summary["still_open"] == lines.summary["unmatched_ends"] == 0


def test_devices_that_cannot_be_traced(guest):
    done = guest.run(
        f"""{WITH_DISK} modprobe brd rd_nr=1
        for disk in /dev/vdaa /etc/passwd ram0; do {RINGSIDE} blktrace -d $disk; echo $?; done"""
    )
    assert done.stdout.split() == [b"1", b"2", b"1"]
    for text in (b"did you mean 'vda", b"is not a block device", b"no queue of requests"):
        assert text in done.stderr

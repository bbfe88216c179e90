"""top, num-dist, stat and page-faults on workloads with known answers."""

import fcntl
import mmap
import os
import resource
import shutil
import signal
import struct
import tempfile
import termios
import time

import pytest

from support import (
    BUILD,
    LOAD,
    MARKER,
    RINGSIDE,
    Lines,
    read_until,
    ringside,
    ringside_json,
    run,
    wait_until,
)

TOUCH_PAGES = BUILD / "tests" / "touch_pages"
BY_SERIAL = MARKER + "key=args[0]/"


def total(lines):
    return sum(row["total"] or 0 for row in lines.rows("stat"))


def test_top_sums_by_name_and_exports(tmp_path):
    lines = ringside_json(
        "top",
        "-e",
        MARKER + "top-by=args[0]/top-add=1/alias=sum/",
        "-i",
        "1h",
        "--only-comm",
        "-g",
        "--export",
        tmp_path / "top.html",
        "--",
        LOAD,
        "name=one",
        "calls=100",
        "name=two",
        "family=10",
    )
    assert lines.rows("top") == [
        {"sum": 4950, "1": 100, "comm": "one"},
        {"sum": 90, "1": 20, "comm": "two"},
    ]
    assert (tmp_path / "top.html").stat().st_size > 0


def test_top_takes_under_64_bytes_a_key_and_counts_what_does_not_fit(start, tmp_path):
    """The load waits for each batch to be taken in, so that none is lost on a busy machine."""
    batch, batches, cap = 100_000, 41, 4_000_000
    steps = [step for n in range(batches) for step in ("pause", f"serials={n * batch},{batch}")]
    load = start(LOAD, *steps, "pause").ready()
    output = tmp_path / "out"
    with open(output, "w") as out:
        top = start(RINGSIDE, "top", "-v", "-e", BY_SERIAL, "-i", "1h", "-p", load.pid, stdout=out)
    top.tracing()
    for n in range(1, batches + 1):
        load.go()
        load.ready()
        rows = f"top: {min(n * batch, cap)} rows"
        wait_until(lambda: top.send_signal(signal.SIGUSR1) or rows in output.read_text())
        if n * batch == 2_000_000:
            peak = open(f"/proc/{top.pid}/status").read().split("VmHWM:")[1].split()[0]
            assert int(peak) * 1024 <= 64 * n * batch
    load.go()
    assert f"{batches * batch} events, 0 lost, {batch} events beyond" in top.finish()[1]
    assert run("tail", "-n1", output).stdout == (
        f"... and {batch} measurements that did not fit the limit of {cap} rows\n"
    )
    output.unlink()


def read_screen(terminal, ending):
    """What is written up to the end of `ending`."""
    seen = b""
    os.set_blocking(terminal, False)

    def arrived():
        nonlocal seen
        try:
            while not seen.endswith(ending.encode()):
                seen += os.read(terminal, 1)
        except BlockingIOError:
            return False
        return True

    wait_until(arrived)
    return seen.decode()


def test_top_fills_a_terminal_follows_its_size_and_gives_it_back(start):
    def resize(rows, columns):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def next_frame():
        frame = read_screen(ours, "\033[?7h")
        return [line.split("\033")[0] for line in frame.split("\033[2K")[1:]]

    ours, theirs = os.openpty()
    resize(8, 80)
    load = start(LOAD, "pause", "calls=30", "pause", "calls=2", "pause").ready()
    top = start(
        RINGSIDE,
        "top",
        "-v",
        "-e",
        BY_SERIAL,
        "-i",
        "1h",
        "-p",
        load.pid,
        stdout=theirs,
        env={**os.environ, "TERM": "xterm", "NO_COLOR": "1"},
    ).tracing()
    load.go()
    load.ready()
    top.stdin.write(b"marked\n")
    read_screen(ours, "\033[?1049h")
    frame = next_frame()
    assert [line.split() for line in frame[1:]] == [
        ["ARGS[0]", "SYS_ENTER"],
        *([str(n), "1"] for n in range(5)),
        "... and 25 more rows".split(),
    ]
    assert next_frame()[-1].endswith(" marked")

    resize(20, 15)
    top.send_signal(signal.SIGWINCH)
    frame = next_frame()
    assert (len(frame), max(map(len, frame)), frame[-3].split()) == (20, 15, ["15"])

    load.go()
    load.ready()
    top.finish(signal.SIGINT)
    os.write(theirs, b"over")
    after = read_screen(ours, "over").split("\033[?1049l")[1]
    assert "\033" not in after and " marked\r\n" in after
    assert after.split("sample 32 events")[1].split() == "ARGS[0] SYS_ENTER 0 1 1 1 over".split()
    os.close(ours)
    os.close(theirs)


def test_num_dist_is_exact_and_writes_its_heat_map(tmp_path):
    lines = ringside_json(
        "num-dist",
        "-e",
        MARKER + "num=args[0]/",
        "--hist",
        "--than",
        "997",
        "--heatmap",
        tmp_path / "h",
        "--export",
        tmp_path / "n.html",
        "--",
        LOAD,
        "calls=1000",
    )
    (row,) = lines.rows("num-dist")
    assert [row[key] for key in ("calls", "total", "min", "max")] == [1000, 499500, 0, 999]
    assert row["p99"] == pytest.approx(989, rel=0.01)
    assert sum(each["count"] for each in row["histogram"]) == 1000
    assert [event["value"] for event in lines.events] == [998, 999]
    values = (tmp_path / "h-sys_enter.lat").read_text().split()[1::2]
    assert values == [str(n) for n in range(1000)]


@pytest.mark.parametrize("options, expected", [((), 300_000), (("--no-inherit",), 100_000)])
def test_stat_loses_nothing_at_the_edges_of_intervals(options, expected):
    lines = ringside_json(
        "stat",
        "-e",
        MARKER,
        "-i",
        "4",
        "--period",
        "1ms",
        *options,
        "--",
        LOAD,
        "paced=100000",
        "family=100000",
    )
    assert total(lines) == lines.summary["events"] == expected
    assert sum(row["count"] or 0 for row in lines.rows("stat-buckets")) == expected
    assert len(lines.rows("stat")) >= 100


def test_stat_counts_a_cgroup_and_chosen_cpus(cgroup):
    cpus = sorted(os.sched_getaffinity(0))
    hop = [LOAD, f"hop={50 * len(cpus)}"]
    lines = ringside_json(
        "stat",
        "-e",
        MARKER,
        "--perins",
        "-i",
        "1h",
        "--cgroups",
        cgroup.name,
        "--",
        *cgroup.enter("below"),
        *hop,
    )
    assert [(row["cpu"], row["total"]) for row in lines.rows("stat")] == [(c, 50) for c in cpus]
    assert total(ringside_json("stat", "-e", MARKER, "-C", cpus[-1], "--", *hop)) == 50


def count_while(start, load, *options, **limits):
    stat = start(RINGSIDE, "stat", "-v", "--json", "-e", MARKER, "-p", load.pid, *options, **limits)
    stat.tracing()
    maps = open(f"/proc/{stat.pid}/maps").read()
    load.go()
    return Lines(stat.finish()[0]), stat.early_messages, maps.count("[perf_event]")


def test_stat_counts_2000_threads_under_a_soft_limit_and_maps_no_sample_ring(start):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    lines, messages, rings = count_while(
        start,
        start(LOAD, "crowd=2000").ready(),
        "--perins",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard)),
    )
    assert [row["total"] for row in lines.rows("stat") if row["tid"]] == [1] * 2000
    assert "sampled" not in messages
    assert rings == os.sysconf("SC_NPROCESSORS_CONF")  # those for forks and exits


def test_stat_counts_threads_born_while_it_attaches_once(start):
    load = start(LOAD, "nursery=3000").ready()
    lines, _, _ = count_while(start, load)
    assert total(lines) == int(load.finish()[0])


def test_stat_samples_where_files_run_out(start):
    load = start(LOAD, "crowd=400").ready()
    stat = start(
        "setpriv",
        "--bounding-set=-sys_resource",
        "prlimit",
        "--nofile=300",
        RINGSIDE,
        "stat",
        "-v",
        "--json",
        "-e",
        MARKER,
        "-p",
        load.pid,
    ).tracing()
    load.go()
    assert "so the events are sampled" in stat.early_messages
    assert total(Lines(stat.finish()[0])) == 400


def test_stat_reports_when_asked_and_owns_up_to_a_stall(start):
    load = start(LOAD, "pause", "calls=7", "pause", "calls=5").ready()
    stat = start(
        RINGSIDE,
        "stat",
        "-v",
        "--json",
        "-e",
        MARKER,
        "-i",
        "20s",
        "--period",
        "20ms",
        "-p",
        load.pid,
    ).tracing()
    stat.send_signal(signal.SIGSTOP)
    load.go()
    load.ready()
    time.sleep(0.1)
    stat.send_signal(signal.SIGCONT)
    stat.stdin.write(b"now\n")
    before = read_until(stat.stdout, '"type":"mark"')
    load.go()
    lines = Lines(before + stat.finish()[0])
    assert [row["total"] for row in lines.rows("stat")] == [7, 5]
    assert None in [row["count"] for row in lines.rows("stat-buckets")]
    assert lines.summary["late_readings"] > 0


def test_stat_says_what_scheduler_events_count():
    lines = ringside_json(
        "stat",
        "-e",
        "sched:sched_stat_runtime,sched:sched_waking",
        "-i",
        "1h",
        "--",
        LOAD,
        "pingpong=1000",
    )
    runtime, wakeups = lines.rows("stat")
    assert runtime["unit"] == "ns" and runtime["total"] == lines.summary["counted_ns"] > 100_000
    assert wakeups["unit"] == "events" and wakeups["total"] == lines.summary["events"] > 0
    assert "while a target runs" in lines.of_type("warning")[0]["text"]


def test_stat_refuses_a_filter_that_the_kernel_does():
    done = ringside("stat", "-e", "raw_syscalls:sys_enter/id+1==111/", "--", LOAD, status=2)
    assert "the kernel refuses the filter" in done.stderr


def touched(done, count):
    """The faults on the pages of touch_pages, which must be one on each, in order."""
    (first,) = [int(line, 16) for line in done.stderr.split("\n") if line.startswith("0x")]
    events = [
        event
        for event in Lines(done.stdout).events
        if first <= int(event["fields"]["address"], 16) < first + count * mmap.PAGESIZE
    ]
    assert [int(event["fields"]["address"], 16) for event in events] == [
        first + n * mmap.PAGESIZE + 8 for n in range(count)
    ]
    assert all(event["fields"]["symbol"].startswith("touch_each") for event in events)
    return events


def test_page_faults_needs_no_privileges():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        tracer, program = (shutil.copy(path, folder) for path in (RINGSIDE, TOUCH_PAGES))
        done = run(tracer, "page-faults", "--json", "--", program, 200, user=65534, group=65534)
    assert not any("stack" in event for event in touched(done, 200))


@pytest.mark.parametrize("words", [("page-faults", "-g"), ("trace", "-e", "page-faults/-g/")])
def test_page_faults_with_stacks_and_registers(words):
    for event in touched(ringside(*words, "--json", "--", TOUCH_PAGES, 50), 50):
        assert event["stack"][1]["symbol"] == "main"
        assert event["fields"]["rip"] == event["fields"]["ip"] == event["stack"][0]["address"]


def test_page_faults_exports_a_table_by_function(tmp_path):
    lines = ringside_json("page-faults", "--export", tmp_path / "f.html", "--", TOUCH_PAGES, 500)
    busiest = lines.rows("page-faults")[0]
    assert (busiest["object"], busiest["faults"]) == (str(TOUCH_PAGES), 500)


def test_stat_counts_on_a_cpu_that_comes_back(guest):
    online = "/sys/devices/system/cpu/cpu2/online"
    done = guest.run(
        f"""
        set -e
        {RINGSIDE} stat -v --json -e {MARKER} -C 2 -i 1h > /tmp/counts 2> /tmp/said &
        until grep -q 'with rings of' /tmp/said; do sleep 0.1; done
        {LOAD} pin=2 calls=30 pin=0
        echo 0 > {online}
        echo 1 > {online}
        until grep -q 'came online' /tmp/said; do sleep 0.1; done
        kill -USR2 $!
        until grep -q 'merge:' /tmp/counts; do sleep 0.1; done
        {LOAD} pin=2 calls=12 pin=0
        kill $!
        wait $!
        cat /tmp/counts
    """,
        check=True,
    )
    assert total(Lines(done.stdout)) == 42

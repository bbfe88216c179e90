"""Every event is seen, in order, or counted as lost."""

import re
import signal
import subprocess

import pytest

from support import LOAD, MARKER, RINGSIDE, Lines, read_until, ringside_json, run


def assert_accounted(lines, generated):
    serials = lines.serials()
    assert lines.summary["events"] == len(serials)
    assert len(serials) + lines.summary["lost"] == generated
    assert sum(gap["count"] for gap in lines.of_type("lost")) == lines.summary["lost"]
    assert serials == sorted(set(serials))


def test_nothing_is_lost_at_full_speed():
    words = ("trace", "-e", MARKER, "--", LOAD, "pin=1", "calls=3000000")
    # The reader's virtual CPU can stall for longer than the ring lasts.
    for _ in range(3):
        said = run("taskset", "-c", 0, RINGSIDE, *words, stdout=subprocess.DEVNULL).stderr
        seen, lost = map(int, re.search(r"(\d+) events, (\d+) lost", said).groups())
        assert seen + lost == 3000000
        if lost == 0:
            break
    assert said == "ringside: 3000000 events, 0 lost\n"


def test_a_tiny_ring_counts_each_loss_where_it_happened():
    lines = ringside_json("trace", "-e", MARKER, "-m", 1, "--", LOAD, "pin=1", "calls=300000")
    assert lines.summary["lost"] > 0
    assert_accounted(lines, 300000)
    # A gap may be reported with the next one's losses, but never after the events that follow it.
    told = seen = 0
    for line in lines.all:
        told += line.get("count", 0)
        if line["type"] == "event":
            assert line["fields"]["args"][0] <= seen + told
            seen += 1


@pytest.mark.parametrize("after", [["calls=1"], []], ids=["in the middle", "last"])
def test_losses_while_the_reader_is_stopped(start, after):
    load = start(LOAD, "pin=1", "pause", "calls=100000", "pause", *after).ready()
    tracer = start(RINGSIDE, "trace", "-v", "--json", "-e", MARKER, "-m", 8, "-p", load.pid)
    tracer.tracing().send_signal(signal.SIGSTOP)
    load.go()
    load.ready()
    tracer.send_signal(signal.SIGCONT)
    early = read_until(tracer.stdout, '"type":"lost"')
    load.go()
    lines = Lines(early + tracer.finish()[0])
    assert lines.summary["lost"] > 90000
    assert lines.summary["events"] + lines.summary["lost"] == 100000 + len(after)
    assert lines.all[-2]["type"] != "lost" or not after


def test_a_loss_that_no_record_ever_reports(start):
    script = f"read go; exec {LOAD} family=50000"
    tracer = start(
        RINGSIDE,
        "trace",
        "-v",
        "--json",
        "-e",
        MARKER,
        "-m",
        1,
        "--",
        "sh",
        "-c",
        f"echo ready >&2; sh -c '{script}'; echo done >&2",
    )
    read_until(tracer.stderr, "ready")
    tracer.send_signal(signal.SIGSTOP)
    tracer.stdin.write(b"\n")
    read_until(tracer.stderr, "done")
    summary = Lines(tracer.finish(signal.SIGCONT)[0]).summary
    assert summary["lost"] > 99000
    assert summary["events"] + summary["lost"] == 100000 + 2  # each sh asks for its parent


def test_a_thread_that_hops_between_cpus_prints_in_order():
    lines = ringside_json("trace", "-e", MARKER, "--", LOAD, "hop=2000")
    assert lines.serials() == list(range(2000))
    cpus = [event["cpu"] for event in lines.events]
    assert all(one != next_one for one, next_one in zip(cpus, cpus[1:]))
    assert lines.summary["late"] == 0


def test_without_order_nothing_is_missing():
    lines = ringside_json("trace", "-e", MARKER, "--no-order", "--", LOAD, "hop=200")
    assert sorted(lines.serials()) == list(range(200))


def test_overwrite_keeps_the_newest():
    lines = ringside_json(
        "trace",
        "-e",
        MARKER,
        "--overwrite",
        "-m",
        2,
        "--",
        LOAD,
        "pin=0",
        "name=old",
        "calls=5000",
        "name=new",
    )
    kept = len(lines.events)
    assert 50 < kept <= 8192 // 120
    assert lines.serials() == list(range(5000 - kept, 5000))
    assert lines.summary["overwritten"] == 5000 - kept
    assert {event["comm"] for event in lines.events} == {"old"}


def test_overwrite_prints_at_each_interval(start):
    tracer = start(
        RINGSIDE,
        "trace",
        "--json",
        "-e",
        MARKER,
        "--overwrite",
        "-i",
        50,
        "--",
        LOAD,
        "calls=3",
        "pause",
        "calls=2",
    )
    early = read_until(tracer.stdout, '"args":[2,')
    tracer.go()
    assert Lines(early + tracer.finish()[0]).serials() == [0, 1, 2, 0, 1]


def test_a_wakeup_between_two_targets_is_one_event():
    words = ("--", LOAD, "pin=1", "name=rs-ping", "pingpong=300")
    events = 'sched:sched_wakeup/comm=="rs-ping"/,sched:sched_switch/prev_comm=="rs-ping"/'
    lines = ringside_json("trace", "-e", events, *words)
    names = [event["event"] for event in lines.events]
    sleeps = [e for e in lines.events if e["fields"].get("prev_state") in (1, 2)]
    # A wakeup can also catch a task that was preempted on its way to sleep.
    assert len(sleeps) > 200
    assert len(sleeps) <= names.count("sched:sched_wakeup") <= names.count("sched:sched_switch")
    waker_and_woken = [(e["tid"], e["fields"].get("pid")) for e in lines.events]
    assert all(a != b or a[1] is None for a, b in zip(waker_and_woken, waker_and_woken[1:]))


def test_frequent_stacks_shrink_instead_of_losing_events(start):
    load = start(LOAD, "pin=1", "pause", "calls=10000", "pause").ready()
    tracer = start(RINGSIDE, "trace", "-v", "--json", "-g", "-e", MARKER, "-p", load.pid).tracing()
    tracer.send_signal(signal.SIGSTOP)
    load.go()
    load.ready().go()
    lines = Lines(tracer.finish(signal.SIGCONT)[0])
    assert lines.serials() == list(range(10000))
    assert all("main" in [frame["symbol"] for frame in event["stack"]] for event in lines.events)

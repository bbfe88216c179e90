"""Recordings of format version 1, made on Linux 6.1. Every release must read them, so never
change the files or weaken these answers. `ringside list --replay FILE` shows how each was made."""

from support import MARKER, ROOT, ringside, ringside_json

FOLDER = ROOT / "tests/data/recordings-1"


def replay(name, *words):
    lines = ringside_json(*words, "--replay", FOLDER / name)
    assert lines.summary["lost"] == 0
    return lines


def test_events_with_their_names_stacks_and_kernel_symbols():
    lines = replay("trace.rs", "trace", "-e", MARKER + "stack/")
    assert lines.serials() == [0, 1, 2, 100, 101]
    assert [event["comm"] for event in lines.events] == ["first"] * 3 + ["second"] * 2
    assert all("main" in [frame["symbol"] for frame in event["stack"]] for event in lines.events)
    timers = ringside("trace", "-e", "timer:hrtimer_start", "--replay", FOLDER / "trace.rs")
    assert "function=hrtimer_wakeup" in timers.stdout
    assert [row["calls"] for row in replay("trace.rs", "syscalls").rows("syscalls")] == [5]


def test_a_profile():
    folded = ringside("profile", "--flame-graph=", "--replay", FOLDER / "profile.rs").stdout
    samples = [line.rsplit(" ", 1) for line in folded.splitlines()]
    assert sum(int(count) for _, count in samples) == 47
    assert sum(int(count) for stack, count in samples if ";main;half" in stack) == 23


def test_counts():
    assert replay("stat.rs", "stat", "-e", MARKER).summary["events"] == 700


def test_the_kernels_totals():
    rows = replay("totals.rs", "syscalls").rows("syscalls")
    assert [row["calls"] for row in rows if row["syscall"] == "getppid"] == [900]


def test_why():
    longest = max(replay("why.rs", "why").rows("blocked_on"), key=lambda row: row["total_ns"])
    assert longest["reason"] == "sleep" and 385e6 < longest["total_ns"] < 405e6

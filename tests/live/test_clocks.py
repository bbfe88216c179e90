"""--tsc, --clock-offset and --kvmclock, against programs that read those clocks themselves."""

import re
import time

import pytest

from guest import WITH_KVM
from support import BUILD, LOAD, MARKER, RINGSIDE, Lines, ringside, ringside_json

TSC_MARKS = BUILD / "tests" / "tsc_marks_x86"
TINY_VM = BUILD / "tests" / "tiny_vm_x86"


def assert_bracketed(stamps, printed, count, error):
    """Each stamp is between the two readings that the program took around its event."""
    brackets = re.findall(r"^clock (\d+) (\d+)$", printed, re.M)
    assert len(stamps) == len(brackets) == count
    for stamp, (before, after) in zip(stamps, brackets):
        assert int(before) - error <= stamp <= int(after) + error


@pytest.mark.parametrize("offset", [0, -(10**9)])
def test_stamps_are_the_tsc_and_replay_alike(offset, tmp_path):
    words = ["trace", "--json", "-e", MARKER]
    clock = ["--tsc", "--clock-offset", offset % 2**64]
    live = ringside(*words, *clock, "--record", tmp_path / "kept", "--", TSC_MARKS)
    lines = Lines(live.stdout)
    kilohertz = int(re.search(r"runs at (\d+) kHz", live.stderr)[1])
    error = lines.summary["stamp_error_ns"]
    assert 0 < error < 100_000
    stamps = [event["time_cycles"] - offset for event in lines.events]
    assert_bracketed(stamps, live.stdout + live.stderr, 20, error * kilohertz / 10**6)
    nanoseconds = lines.events[-1]["time_ns"] - lines.events[0]["time_ns"]
    assert (stamps[-1] - stamps[0]) / nanoseconds == pytest.approx(kilohertz / 10**6, rel=1e-3)
    assert Lines(ringside(*words, "--replay", tmp_path / "kept").stdout).all == lines.all


def test_an_offset_moves_the_stamp_and_not_the_wall_time():
    clocks = time.clock_gettime(time.CLOCK_MONOTONIC_RAW), time.time()
    line = ringside("trace", "-e", MARKER, "--clock-offset", hex(10**15), LOAD, "hop=1").stdout
    stamp = float(re.search(r"\] ([\d.]+):", line)[1]) - 10**6
    assert clocks[0] < stamp < time.clock_gettime(time.CLOCK_MONOTONIC_RAW)
    assert clocks[1] - 1 < time.mktime(time.strptime(line[:19], "%Y-%m-%d %X")) < time.time()


def test_intervals_and_duration_stay_in_time():
    lines = ringside_json(
        "stat", "--tsc", "-e", MARKER, "-i", "100", "--duration", "300ms", "sleep", "100"
    )
    ends = [table["time_ns"] for table in lines.of_type("table")]
    assert [end - ends[0] for end in ends] == [0, 10**8, 2 * 10**8]


@pytest.mark.parametrize(
    "words, status, text",
    [
        (["--tsc", "--monotonic"], 2, "each choose the clock"),
        (["--clock-offset", "1ms"], 2, "not a whole number"),
        (["--kvmclock", "no such; vm"], 1, "there is no virtual machine 'no such; vm'"),
    ],
)
def test_refusals(words, status, text):
    assert text in ringside("trace", "-e", MARKER, *words, "true", status=status).stderr


def test_stamps_are_the_guests_own_kvmclock(guest, tmp_path):
    """The guest turns its clock on after Ringside has started, and is later moved by 1000 s."""
    trace = f"{RINGSIDE} trace -e kvm:kvm_pio/port==0x11/ --json"
    script = f"""{WITH_KVM} set -e; cd {tmp_path}; rm -f /tmp/gate; mkfifo /tmp/gate
        : > said; : > err
        {TINY_VM} pause kvmclock pause read=50 shift=1000 read=50 pause < /tmp/gate >> said & vm=$!
        exec 5> /tmp/gate
        until grep -q ready said; do sleep 0.05; done
        {trace} -v -p $vm --kvmclock $vm --record kept 2>> err > out < /dev/null & tracer=$!
        await() {{ until grep -q "$1" err; do kill -0 $tracer; sleep 0.05; done; echo >&5; }}
        await 'waiting for the guest'
        await 'with rings of'
        until [ $(grep -c ready said) = 3 ]; do sleep 0.05; done
        kill -INT $tracer; wait $tracer; echo >&5; wait $vm"""
    guest.run(script, check=True)
    lines = Lines((tmp_path / "out").read_text())
    stamps = [event["time_ns"] for event in lines.events]
    printed = (tmp_path / "said").read_text()
    assert_bracketed(stamps, printed, 100, lines.summary["stamp_error_ns"])
    assert lines.summary["stamp_error_ns"] < 100_000 and stamps[50] - stamps[49] > 999 * 10**9
    assert Lines(ringside(*trace.split()[1:], "--replay", tmp_path / "kept").stdout).events == (
        lines.events
    )

"""hrtimer, irq-off, hrcount, watchdog and percpu-stat. Whole CPUs are watched in the guest."""

import os
import shlex

from support import BUILD, LOAD, MARKER, RINGSIDE, Lines, ringside

STALL = BUILD / "tests" / "stall"
TOUCH = BUILD / "tests" / "touch_pages"
CALLS = f"{MARKER}alias=calls/"
# The sleep lets a tick follow the last call.
WORK = f"{LOAD} pin=3 calls=300 sleep=100 calls=400 sleep=500"

# watch COMMAND ARGS: starts it, and waits until it runs. finish: ends it and prints its JSON.
PRELUDE = f"""
set -e
cd /tmp
watch() {{
  : > err
  taskset -c 0 {RINGSIDE} "$@" -v --json > out 2>> err < /dev/null &
  watcher=$!
  until grep -q 'with rings of' err; do
    kill -0 $watcher || {{ cat err >&2; exit 1; }}; sleep 0.1
  done
}}
finish() {{ kill -INT $watcher; wait $watcher; cat out; }}
"""


def in_guest(guest, script):
    return Lines(guest.run(PRELUDE + script, check=True).stdout)


def results(lines):
    return [line for line in lines.all if line["type"] not in ("notice", "warning")]


def replayed(guest, words, script):
    """The lines of a run during the script, which a replay on this machine must repeat."""
    file = guest.shared / "timers.rs"
    script = f"watch {words} --record {file}\n{script}\nfinish"
    live = guest.run(PRELUDE + script, check=True).stdout
    replay = ringside(*shlex.split(words), "--json", "--replay", file).stdout
    lines = Lines(live)
    assert results(Lines(replay)) == results(lines)
    return lines


def test_hrtimer_counts_each_call_once(guest):
    # The first member is left out on CPU 3, and the second must keep its place.
    words = f"hrtimer -e sched:sched_switch//cpus=2/,{CALLS} -C 2-3 -F 50 'calls>0'"
    ticks = replayed(guest, words, WORK).events
    assert all(tick["cpu"] == 3 and tick["fields"]["calls"] > 0 for tick in ticks)
    totals = [sum(tick["fields"][name] for tick in ticks) for name in ("sched_switch", "calls")]
    assert totals == [0, 700]


def test_the_sample_filters_choose_ticks_without_stretching_them(guest):
    spin = f"chrt --batch 0 {LOAD} pin=3 name=chosen paced=100000 sleep=1500 paced=100000"
    lines = replayed(guest, "hrtimer --period 20ms -C 3 --sched_policy 3", spin)
    assert all(tick["pid"] != 0 for tick in lines.events)
    mine = [tick for tick in lines.events if tick["comm"] == "chosen"]
    apart = [(b["time_ns"] - a["time_ns"], b["fields"]["period"]) for a, b in zip(mine, mine[1:])]
    sleep, period = max(apart)
    assert sleep >= 1.5e9 and period < sleep / 2


def test_hrcount_puts_each_call_in_one_bucket_across_hotplug(guest):
    script = f"""
        trap 'echo 1 > /sys/devices/system/cpu/cpu3/online' EXIT
        {WORK}
        echo 0 > /sys/devices/system/cpu/cpu3/online; echo 1 > /sys/devices/system/cpu/cpu3/online
        until grep -q 'came online' err; do sleep 0.1; done
        {LOAD} pin=3 calls=7 sleep=500"""
    lines = replayed(guest, f"hrcount -e {CALLS} --period 20ms -C 2-3 --perins", script)
    counted = [row for row in lines.rows("hrcount-buckets") if row["count"]]
    assert {row["cpu"] for row in counted} == {3} and len(counted) >= 2
    assert sum(row["count"] for row in counted) == 707
    assert sum(row["total"] or 0 for row in lines.rows("hrcount")) == 707


def test_a_filter_that_the_kernel_refuses_is_not_ignored():
    done = ringside("hrcount", "-e", "raw_syscalls:sys_enter/id+1==111/", "--", "true", status=2)
    assert "the kernel refuses the filter" in done.stderr


def test_irq_off_takes_no_lost_ticks_for_a_stall(guest):
    lines = in_guest(
        guest,
        """watch irq-off --period 5ms --than 1s -m 1 -C 3
        kill -STOP $watcher; sleep 2; kill -CONT $watcher; sleep 1; finish""",
    )
    assert lines.summary["lost"] > 0 and lines.summary["unjudged"] >= 1 and not lines.events


def test_percpu_stat_counts_on_the_cpu_where_it_happened(tmp_path):
    def totals(*workload):
        words, file = ["percpu-stat", "--json", "--syscalls", "-i", "1h"], tmp_path / "run.rs"
        live = ringside(*words, "--record", file, "--", *workload).stdout
        assert ringside(*words, "--replay", file).stdout == live
        return {row["cpu"]: row for row in Lines(live).rows("percpu-stat")}

    cpu = max(os.sched_getaffinity(0))
    few, many = (totals(LOAD, f"pin={cpu}", f"calls={count}") for count in (0, 1000))
    assert many[None]["syscalls"] - few[None]["syscalls"] == 1000
    assert many[cpu]["syscalls"] >= 1000
    touched = totals("sh", "-c", f"exec {TOUCH} 5000 > /dev/null")[None]
    assert 5000 <= touched["minor_faults"] + touched["major_faults"] < 5600


def test_irq_off_finds_a_cpu_that_had_interrupts_off(guest):
    words = "irq-off -C 2 --period 20ms --than 900ms -g"
    lines = replayed(guest, words, f"taskset -c 1 {STALL} 2 1000; sleep 0.2")
    assert lines.events and all(e["cpu"] == 2 and e["stack"] for e in lines.events)
    assert max(event["fields"]["period"] for event in lines.events) >= 1e9


def test_watchdog_warns_of_real_lockups_and_not_of_being_stopped(guest):
    script = f"""
        sleep 1; taskset -c 1 {STALL} 2 2600; sleep 1
        sysctl -q kernel.watchdog=0; sleep 1.5"""
    guest.run("sysctl -q kernel.watchdog_thresh=2", check=True)
    try:
        lines = replayed(guest, "watchdog -g", script)
    finally:
        guest.run("sysctl -q kernel.watchdog=1 kernel.watchdog_thresh=10", check=True)
    news = [e for e in lines.events if e["event"] == "watchdog"]

    def states(cpu, kind):
        return [
            e["fields"]["state"] for e in news if (e["cpu"], e["fields"]["kind"]) == (cpu, kind)
        ]

    assert states(2, "hard")[:2] == states(1, "soft")[:2] == ["WILL", "CLEARED"]
    # A busy host can stall any emulated CPU, but then it clears.
    assert all(states(cpu, "hard")[-1:] != ["WILL"] for cpu in range(4))
    rows = {row["cpu"]: row for row in lines.rows("watchdog")}
    assert rows[2]["timer_late_ns"] > 1.3e9 and rows[1]["switch_wait_ns"] > 1.3e9
    samples = [e for e in lines.events if e["event"] == "watchdog-sample" and e["cpu"] == 1]
    assert any("bpf_prog_test_run" in str(sample["stack"]) for sample in samples)


def test_percpu_stat_of_a_whole_machine(guest):
    lines = in_guest(
        guest, f"watch percpu-stat --syscalls -i 1h; {LOAD} pin=2 calls=5000 sleep=300; finish"
    )
    rows = {row["cpu"]: row for row in lines.rows("percpu-stat")}
    assert list(rows) == [0, 1, 2, 3, None] and 5000 <= rows[2]["syscalls"] < 7000
    for key in ("context_switches", "hrtimers", "softirqs", "idle_entries", "page_allocations"):
        assert rows[None][key] == sum(rows[cpu][key] for cpu in range(4)) > 0

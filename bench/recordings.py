"""The size of a recording and the speed of its replay, beside perf's."""

import os

from compare import judge, judge_at_least, show, steps
from measure import RINGSIDE, Cost, Tool, attached, in_turns

# What `perf sched record` takes, as far as every kernel has it.
SCHEDULER = ",".join(
    f"sched:sched_{name}"
    for name in ("switch", "waking", "wakeup_new", "stat_runtime", "migrate_task", "process_fork")
)


def bench_recording(runs: int) -> None:
    """Record the scheduler's events on every CPU for 200,000 round trips, and print them"""
    on = steps("pingpong=200000")
    record = [RINGSIDE, "top", "-e", SCHEDULER, "-i", "1h", "--record", "sched.rs"]
    perf_record = ["perf", "record", "-a", "-e", SCHEDULER, "-m", "4096", "-o", "perf.data"]
    recorded = {
        "ringside top --record": attached(record, on, True),
        "perf record": attached(perf_record, on, True),
    }
    show(recorded)
    events = [cost.number(r"(\d+) (?:events, |samples\))") for cost in recorded.values()]
    sizes = [os.path.getsize(path) / n for path, n in zip(("sched.rs", "perf.data"), events)]
    print(f"  bytes an event: Ringside {sizes[0]:.2f}, perf.data {sizes[1]:.1f}")
    judge("size / perf.data", sizes[0] / sizes[1], 1 / 8)

    def replay() -> Cost:
        return Tool([RINGSIDE, "trace", "-e", SCHEDULER, "--replay", "sched.rs"]).finish()

    def script() -> Cost:
        return Tool(["perf", "script", "-i", "perf.data"]).finish()

    costs = in_turns(runs, {"ringside trace --replay": replay, "perf script": script})
    for (name, cost), count in zip(costs.items(), events):
        show({name: cost}, count)
    ours, theirs = (cost.cpu / count for cost, count in zip(costs.values(), events))
    judge_at_least("speed / perf script", theirs / ours, 15)
    for path in ("sched.rs", "perf.data"):
        os.remove(path)

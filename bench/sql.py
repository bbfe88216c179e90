"""How fast `sql` takes in a recording, with its queries."""

import os
from functools import partial

from compare import judge_at_least, show, steps
from measure import RINGSIDE, Cost, Tool, attached, in_turns

EVENTS = "raw_syscalls:sys_enter,raw_syscalls:sys_exit,sched:sched_switch"
BY_COLUMNS = """
    SELECT _comm, syscall(id), count(*) n, sum(ret < 0), sum(ret) FROM sys_exit
        GROUP BY _comm, id ORDER BY n DESC;
    SELECT _tid, count(*), max(element(args, 2)) FROM sys_enter GROUP BY _tid;
    SELECT prev_comm, symbolic('prev_state', prev_state), count(*) FROM sched_switch
        GROUP BY prev_comm, prev_state"""
BY_EXPRESSION = ";".join(
    f"SELECT _time / 100000000, count(*) FROM {table} GROUP BY 1"
    for table in ("sys_enter", "sys_exit", "sched_switch")
)
JOIN = """
    SELECT syscall(id), avg((SELECT _time FROM sys_exit WHERE _tid = a._tid AND _time >= a._time
        ORDER BY _time LIMIT 1) - _time) FROM sys_enter a GROUP BY id"""


def bench_sql(runs: int) -> None:
    """Query a recording of the system calls and switches of 300,000 round trips"""
    record = [RINGSIDE, "top", "-e", EVENTS, "-i", "1h", "--record", "calls.rs", "-p", "PID"]
    events = attached(record, steps("pingpong=300000")).number(r"(\d+) events, ")

    def replay(*words: str) -> Cost:
        return Tool([RINGSIDE, "sql", "-e", EVENTS, "--replay", "calls.rs", *words]).finish()

    costs = in_turns(
        runs,
        {
            "GROUP BY columns": partial(replay, "--query", BY_COLUMNS),
            "GROUP BY an expression": partial(replay, "--query", BY_EXPRESSION),
            "each call joined to its return": partial(replay, "--query", JOIN),
            "--output2": partial(replay, "--output2", "calls.db"),
        },
    )
    show(costs, events)
    for name, cost in costs.items():
        judge_at_least(f"million events a second, {name}", events / cost.cpu / 1e6, 1)
    for path in ("calls.rs", "calls.db", "calls.db.old"):
        if os.path.exists(path):
            os.remove(path)

"""The rate of one loopback stream, from a recording."""

import os
import re
import statistics
import subprocess
import time

from compare import judge_at_least, steps
from measure import RINGSIDE, TOOL_CPU, WORKLOAD_CPU, Tool, Words, attached

EVENTS = "raw_syscalls:*"


def stream_once(count: int, options: Words) -> tuple[float, float]:
    """The seconds from the puller's start to its exit, and its CPU time."""
    push = [RINGSIDE, "trace", "-e", f"{EVENTS}//push=0/", "--replay", "calls.rs", *options]
    with subprocess.Popen(
        ["taskset", "-c", WORKLOAD_CPU, *push], stderr=subprocess.PIPE, text=True
    ) as sender:
        assert sender.stderr
        port = re.findall(r"127\.0\.0\.1:(\d+)", sender.stderr.readline())[0]
        pull = [RINGSIDE, "top", "-e", f"{EVENTS}//pull={port}/", "-N", str(count), *options]
        start = time.monotonic()
        cost = Tool(pull).finish()
        seconds = time.monotonic() - start
        sender.terminate()
    if f"{count} events, 0 lost" not in cost.messages:
        raise SystemExit(f"the stream was not whole:\n{cost.messages}")
    return seconds, cost.cpu


def bench_stream(runs: int) -> None:
    """Push a recording of 2,000,000 system calls over loopback TCP, and pull it into top"""
    record = [RINGSIDE, "top", "-e", EVENTS, "-p", "PID", "-i", "1h", "--record", "calls.rs"]
    count = attached(record, steps("paced=2000000")).number(r"(\d+) events, 0 lost")
    if count == 0:
        raise SystemExit("the recording lost events")
    with open(os.open("key", os.O_WRONLY | os.O_CREAT, 0o600), "w") as key:
        key.write(os.urandom(32).hex())
    links: dict[str, list[str]] = {"plain": [], "TLS": ["--stream-key", "key"]}
    for name, options in links.items():
        seconds, cpu = statistics.median_high(stream_once(count, options) for _ in range(runs))
        print(
            f"  {name}: {count} events in {seconds:.2f} s; "
            f"the puller, on CPU {TOOL_CPU}, took {1e9 * cpu / count:.0f} ns an event"
        )
        judge_at_least(f"million events a second, {name}", count / seconds / 1e6, 2)
    for path in ("calls.rs", "key"):
        os.remove(path)

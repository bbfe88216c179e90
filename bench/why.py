"""What `why` costs a busy Redis server, beside `perf sched record -g`.

A shared machine's speed jumps by half within seconds. So each tool gets many short turns. A turn is
compared with the untraced moments just before and after it, and counts only if those two agree.
"""

import math
import random
import re
import signal
import socket
import statistics
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from compare import judge, judge_at_least
from measure import RINGSIDE, TOOL_CPU, WORKLOAD_CPU, Words

SETTLE_SECONDS = 0.1
TURN_SECONDS = 0.25
TURNS_A_RUN = 10
AGREEMENT = 0.1


@dataclass
class Contender:
    words: Words
    ready: str  # it says this once its events are on
    kept: list[float] = field(default_factory=list)
    lost: int = 0


@contextmanager
def running(words: Words) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def connect(port: int) -> socket.socket:
    for _ in range(500):
        try:
            return socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            time.sleep(0.01)
    raise SystemExit("redis-server did not start")


def requests_a_second(server: socket.socket) -> float:
    def reading() -> tuple[int, float]:
        server.sendall(b"INFO stats\r\n")
        answer = b""
        while not answer.endswith(b"\r\n\r\n"):
            answer += server.recv(65536)
        return int(re.findall(rb"total_commands_processed:(\d+)", answer)[0]), time.monotonic()

    time.sleep(SETTLE_SECONDS)
    first, start = reading()
    time.sleep(TURN_SECONDS)
    last, end = reading()
    return (last - first) / (end - start)


def rate_under(tool: Contender, server: socket.socket) -> float:
    """The server and its client have a CPU each, and the tool goes where the scheduler puts it."""
    said = Path("messages")
    quiet = subprocess.DEVNULL
    with said.open("w") as messages:
        process = subprocess.Popen(
            tool.words, bufsize=0, stdin=subprocess.PIPE, stdout=quiet, stderr=messages
        )
    try:
        assert process.stdin
        process.stdin.write(b"enable\n")  # for perf; Ringside does not read it
        while tool.ready not in said.read_text(errors="replace") and process.poll() is None:
            time.sleep(0.01)
        rate = requests_a_second(server)
        is_running = process.poll() is None
    finally:
        process.send_signal(signal.SIGINT)
    if process.wait() not in (0, -signal.SIGINT) or not is_running:
        raise SystemExit(f"{' '.join(tool.words)} failed:\n{said.read_text(errors='replace')}")
    tool.lost += sum(map(int, re.findall(r"(\d+) lost", said.read_text(errors="replace"))))
    Path("perf.data").unlink(missing_ok=True)  # else the disk is busy with it
    return rate


def take_turns(tools: list[Contender], server: socket.socket, turns: int) -> list[float]:
    """Returns the untraced rates."""
    alone = [requests_a_second(server)]
    for _ in range(turns):
        for tool in tools:
            rate = rate_under(tool, server)
            alone.append(requests_a_second(server))
            if math.isclose(*alone[-2:], rel_tol=AGREEMENT):
                tool.kept.append(rate / statistics.mean(alone[-2:]))
    return alone


def median_bounds(values: list[float]) -> tuple[float, float]:
    """95%, by the bootstrap."""
    choose = random.Random(1).choices
    medians = sorted(statistics.median(choose(values, k=len(values))) for _ in range(1000))
    return medians[25], medians[-26]


def bench_why(runs: int) -> None:
    """Redis under redis-benchmark's 50 clients: alone, and while it is explained"""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with running(["taskset", "-c", WORKLOAD_CPU, *redis]) as process, connect(port) as server:
        pid = str(process.pid)
        perf = [
            "perf",
            "sched",
            "record",
            "-g",
            "--no-buildid",
            "--no-bpf-event",
            "-o",
            "perf.data",
        ]
        tools = {
            "ringside why": Contender([RINGSIDE, "why", "-v", "-p", pid], "tracing "),
            "ringside why --no-bpf": Contender(
                [RINGSIDE, "why", "-v", "--no-bpf", "-p", pid], "tracing "
            ),
            "perf sched record -g": Contender(
                [*perf, "-D", "-1", "--control", "fd:0", "-p", pid], "Events enabled"
            ),
        }
        alone = []
        for test in ("set", "get"):
            load = ["-h", "127.0.0.1", "-p", str(port), "-t", test, "-n", str(2**31 - 1), "-q"]
            with running(["taskset", "-c", TOOL_CPU, "redis-benchmark", *load]):
                time.sleep(0.5)
                alone += take_turns(list(tools.values()), server, TURNS_A_RUN * runs)

    low, *_, high = statistics.quantiles(alone, n=20)
    print(f"  alone: {statistics.median(alone):.0f} requests a second ({low:.0f} to {high:.0f})")
    for name, tool in tools.items():
        if len(tool.kept) < 3:
            raise SystemExit("the machine's speed is too unsteady; give more --runs")
        low, high = median_bounds(tool.kept)
        print(
            f"  {name:24}{statistics.median(tool.kept):8.1%} kept ({low:.1%} to {high:.1%})"
            f" in {len(tool.kept)} of {2 * TURNS_A_RUN * runs} turns"
        )
    judge_at_least("throughput kept", statistics.median(tools["ringside why"].kept), 0.9)
    judge("lost", tools["ringside why"].lost, 0)

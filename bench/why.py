"""What `why` costs a busy Redis server, beside `perf sched record -g`."""

import os
import signal
import socket
import statistics
import subprocess
import time

from compare import judge, judge_at_least
from measure import ATTACH_SECONDS, RINGSIDE, TOOL_CPU, WORKLOAD_CPU, Cost, Words

REQUESTS = 100_000


def requests_a_second(port: str) -> float:
    words = ["-h", "127.0.0.1", "-p", port, "-t", "set,get", "-n", str(REQUESTS // 2), "--csv"]
    table = subprocess.check_output(
        ["taskset", "-c", TOOL_CPU, "redis-benchmark", *words], text=True
    )
    rates = [float(line.split(",")[1].strip('"')) for line in table.splitlines()[1:]]
    return statistics.harmonic_mean(rates)


def under(tool: Words, port: str) -> tuple[float, Cost]:
    """The server and its client have a CPU each, and the tool goes where the scheduler puts it."""
    if not tool:
        return requests_a_second(port), Cost(0, 0, "")
    with open("messages", "w+", errors="replace") as messages:
        quiet = subprocess.DEVNULL
        with subprocess.Popen(tool, stdin=quiet, stdout=quiet, stderr=messages) as process:
            time.sleep(ATTACH_SECONDS)
            try:
                rate = requests_a_second(port)
            finally:
                process.send_signal(signal.SIGINT)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        messages.seek(0)
        said = messages.read()
    if process.returncode not in (0, -signal.SIGINT):
        raise SystemExit(f"{' '.join(tool)} failed:\n{said}")
    return rate, Cost(usage.ru_utime + usage.ru_stime, 0, said)


def bench_why(runs: int) -> None:
    """Redis under redis-benchmark's 50 clients: alone, and while it is explained"""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with subprocess.Popen(
        ["taskset", "-c", WORKLOAD_CPU, *redis], stdout=subprocess.PIPE
    ) as server:
        try:
            assert server.stdout and any(b"Ready to accept" in line for line in server.stdout)
            pid = str(server.pid)
            tools: dict[str, Words] = {
                "alone": [],
                "ringside why": [RINGSIDE, "why", "-p", pid],
                "ringside why --no-bpf": [RINGSIDE, "why", "--no-bpf", "-p", pid],
                "perf sched record -g": [
                    *("perf", "sched", "record", "-g", "--no-buildid", "-o", "perf.data"),
                    *("-p", pid),
                ],
            }
            requests_a_second(port)
            # One round can differ from the next by a third, so it takes many.
            rounds = [
                {name: under(tool, port) for name, tool in tools.items()} for _ in range(5 * runs)
            ]
        finally:
            server.terminate()
    kept = {}
    for name in tools:
        rates = [each[name][0] for each in rounds]
        kept[name] = statistics.median(each[name][0] / each["alone"][0] for each in rounds)
        cpu = statistics.median(each[name][1].cpu for each in rounds)
        print(
            f"  {name:24}{statistics.median(rates):8.0f} requests a second"
            f" ({min(rates):.0f} to {max(rates):.0f}){kept[name]:8.1%} of its round's"
            f"{cpu:7.3f} s CPU"
        )
    judge_at_least("throughput kept", kept["ringside why"], 0.9)
    judge("lost", sum(each["ringside why"][1].number(r"(\d+) lost") for each in rounds), 0)

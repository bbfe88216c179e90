"""What the tests of docs/limits.md share."""

import re
import struct
import subprocess

from forged_recording import (
    Recording,
    described,
    event,
    field,
    frame,
    laid_out,
    record,
    sized,
    stack,
)
from support import RINGSIDE, Background, capped, ringside

BEYOND = 5
A, B = described("t:a"), described("t:b")
OF_TASKS, NO_TRACEPOINT = field(4, 1), field(3, 0)
PAIR = ["multi-trace", "-e", "t:a", "-e", "t:b"]
SWITCH_LAYOUT = (
    "sched:sched_switch",
    "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio",
    '"%s", __print_flags(REC->prev_state, "|", {1, "S"}, {2, "D"})',
)
SWITCH = described(*SWITCH_LAYOUT)
WAKEUPS = [
    described(f"sched:sched_wakeup{end}", "comm pid prio target_cpu") for end in ("", "_new")
]


def replay(recording, *words, megabytes=100, status=0):
    """What it says on stderr. Its tables are written, and thrown away."""
    options = {"input": recording.ended(), "stdout": subprocess.DEVNULL, **capped(megabytes)}
    return ringside(*words, "--replay", "/dev/stdin", status=status, **options).stderr


def alike(limit, *description):
    """With `_time` as the key, each of these is new."""
    return Recording(*description).events([event(0)] * (limit + BEYOND))


def printed(recording, *words, megabytes=100, **options):
    """What it writes to stdout."""
    options.update(input=recording.ended(), **capped(megabytes))
    return ringside(*words, "--replay", "/dev/stdin", **options).stdout


def in_functions(recording, names, make_event, events_each=1, at_once=100_000):
    """Events for each name, made from the number of a frame, and of a stack, with that name."""
    names = list(names)
    numbers = range(1, min(at_once, len(names)) + 1)
    parts = [frame(n, n) for n in numbers], [stack(n) for n in numbers], [*map(make_event, numbers)]
    for first in range(0, len(names), at_once):
        texts = [sized(name.encode()) for name in names[first : first + at_once]]
        frames, stacks, entries = (b"".join(part[: len(texts)]) for part in parts)
        events = events_each * len(texts)
        recording.batch(entries, events, texts=b"".join(texts), frames=frames, stacks=stacks)
    return recording


def dropped_by_first_table(recording, *words, megabytes):
    """Its rows are left unread, since printing them takes longer than all the rest."""
    words = [*words, "--json", "--replay", "/dev/stdin"]
    with Background(RINGSIDE, *words, **capped(megabytes)) as process:
        with open(process.stdin.fileno(), "wb", closefd=False) as pipe:
            pipe.write(recording.ended())
        process.stdin.close()
        return int(re.search(rb'"dropped":(\d+)', process.stdout.read(4096))[1])


def of_targets(count, *description):
    """A recording whose targets are the threads from 1 to `count`."""
    recording = Recording(OF_TASKS, *description)
    for first in range(1, count + 1, 100_000):
        records = (
            record(0x1001, struct.pack("<3iI8s", tid, tid, 0, 0, b"app"))
            + record(0x1003, struct.pack("<iI", tid, 1))
            for tid in range(first, min(first + 100_000, count + 1))
        )
        recording.batch(b"".join(records))
    return recording


def for_why(threads):
    """Its last event, number 7, is the CPU's sample."""
    sample = ["field:void * ip; offset:16; size:8;", "field:u64 period; offset:56; size:8;"]
    return of_targets(
        threads,
        described(*SWITCH_LAYOUT, more=field(17, 1)),
        *WAKEUPS,
        described("sched:sched_waking", "pid common_flags"),
        described("sched:sched_migrate_task", "pid dest_cpu"),
        described("timer:hrtimer_expire_entry", "function hrtimer"),
        described("irq:irq_handler_entry", "name irq"),
        laid_out(":profile", sample, more=NO_TRACEPOINT + field(14, 199)),
    )

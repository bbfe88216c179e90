"""Writes recordings from docs/format.md alone, with whatever a test wants in them."""

import struct

from stream_support import block

NEW_TASK, NEW_SIZE = 2, 16
FIRST_FIELD = 8
# Of every task, with kernel and user stacks.
FULLY_RECORDED = bytes([8 << 3, 1, 9 << 3, 1, 10 << 3, 1])


def varint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def sized(data):
    return varint(len(data)) + data


def field(tag, value):
    """Of a protobuf message."""
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + sized(value.encode() if isinstance(value, str) else value)


def described(name, fields="", print_format='""'):
    """An event of the description. Each field has 8 bytes, and *comm and rwbs are text."""
    lines = [f"name: {name.split(':')[1]}", "field:int common_pid; offset:4; size:4; signed:1;"]
    for index, word in enumerate(fields.split()):
        declaration = f"char {word}[8]" if word.endswith(("comm", "rwbs")) else f"long {word}"
        lines.append(f"field:{declaration}; offset:{FIRST_FIELD + 8 * index}; size:8; signed:1;")
    text = "\n".join([*lines, f"print fmt: {print_format}"])
    return field(10, field(1, name.split(":")[0]) + field(2, text) + FULLY_RECORDED)


def fact(kind, subject, answer):
    """For the notes."""
    return field(1, field(1, kind) + field(2, subject) + field(3, answer))


def event(number, *values, tid=1):
    payload = struct.pack(f"<{FIRST_FIELD}x{len(values)}q", *values)
    head = bytes([4 + number, NEW_TASK | NEW_SIZE, 0])
    return head + varint(2 * tid) + b"\0\0\0" + sized(payload)


def record(kind, body):
    return b"\0" + sized(struct.pack("<IHH", kind, 0, 40 + len(body)) + body + bytes(32))


class Recording:
    """Its events are a nanosecond apart."""

    def __init__(self, *description):
        self.parts = [b"RINGSIDE\1\0\0\0", block(1, b"".join(description))]
        self.time = 0

    def batch(self, entries=b"", events=0, span=0, notes=b"", frames=b"", stacks=b""):
        span = max(span, events)
        times = varint(2 * self.time) + b"\2" * (events - 1) if events else b""
        head = b"".join(map(varint, (0, self.time, span, 0, events)))
        sections = map(sized, (notes, b"", frames, stacks, entries, times))
        self.parts.append(block(2, head + b"".join(sections)))
        self.time += span
        return self

    def events(self, entries, at_once=100_000):
        entries = list(entries)
        for first in range(0, len(entries), at_once):
            some = entries[first : first + at_once]
            self.batch(b"".join(some), len(some))
        return self

    def ended(self):
        return b"".join(self.parts) + block(3, field(1, self.time))

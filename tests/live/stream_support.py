"""Senders, pullers and scripted peers for the tests of streams."""

import contextlib
import os
import re
import signal
import socket
import struct
import threading
import time
import zlib

from support import BUILD, LOAD, MARKER, PATIENCE, RINGSIDE, ROOT, Lines, read_until, ringside, run

EXCHANGE = str(BUILD / "tests" / "exchange")
SAMPLES = ROOT / "tests" / "data" / "perf-prof"
ENTER = "raw_syscalls:sys_enter"
SENDS, RECEIPTS = f"{ENTER}/id==110/", f"{ENTER}/id==111/"
# So that a loaded machine is never taken for a silent peer.
LONG_WAIT = ("--peer-wait", "60s")


def pushed(place, event=MARKER):
    return f"{event}push='{place}'/"


def pulled(place, event=MARKER):
    return f"{event}pull='{place}'/"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def listening_port(sender):
    return int(re.search(r":(\d+)(, with TLS)?$", read_until(sender.stderr, "listening at"))[1])


def make_key(path):
    path.touch(0o600)
    path.write_text(os.urandom(32).hex() + "\n")
    return path


def push_to_file(path, *steps, options=()):
    ringside("trace", "-e", pushed(path), *options, "--", LOAD, *steps)
    return path.read_bytes()


class Puller:
    """A run in the background whose JSON goes to a file, so that it never waits for us."""

    def __init__(self, start, folder, *words, before=(), command="trace"):
        self.path = folder / f"pulled-{len(list(folder.glob('pulled-*')))}.json"
        with open(self.path, "wb") as out:
            self.process = start(*before, RINGSIDE, command, "--json", *words, stdout=out)

    def says(self, text):
        read_until(self.process.stderr, text)
        return self

    def has_printed(self, text, count=1):
        return self.path.read_text().count(text) >= count

    def finish(self, stop=signal.SIGINT, status=0):
        self.process.finish(stop, status)
        return Lines(self.path.read_text())


def texts(lines, kind="warning"):
    return "\n".join(line["text"] for line in lines.of_type(kind))


def block(kind, body):
    head = struct.pack("<2sBBII", b"RB", kind, 0, len(body), len(body))
    return head + struct.pack("<I", zlib.crc32(head + body)) + body


def blocks_of(stream):
    """(offset, type, stored bytes) of each block after the preamble."""
    offset = 12
    while offset < len(stream):
        kind, stored = stream[offset + 2], struct.unpack_from("<I", stream, offset + 4)[0]
        yield offset, kind, stream[offset + 16 : offset + 16 + stored]
        offset += 16 + stored


def perf_prof_records(stream):
    offset = 0
    while offset < len(stream):
        kind, _, size = struct.unpack_from("<IHH", stream, offset)
        assert offset + size <= len(stream)
        yield kind, stream[offset : offset + size]
        offset += size


@contextlib.contextmanager
def server(address=("127.0.0.1", 0), family=socket.AF_INET):
    with socket.create_server(address, family=family) as made:
        made.settimeout(PATIENCE)
        yield made


@contextlib.contextmanager
def lopsided_relay(port, delay):
    """A port that leads to `port`, and holds what the client sends for `delay` seconds."""

    def pump(source, target, seconds):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                time.sleep(seconds)
                target.sendall(data)

    def relay():
        with front.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as sender:
            for each in (client, sender):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=pump, args=(client, sender, delay), daemon=True).start()
            pump(sender, client, 0)

    with server() as front:
        threading.Thread(target=relay, daemon=True).start()
        yield front.getsockname()[1]


class TwoNamespaces:
    """Network namespaces joined by a cable. They last as long as their two idle processes."""

    ADDRESSES = ("10.77.0.1", "10.77.0.2")

    def __init__(self, start):
        pids = [start("unshare", "--net", LOAD, "pause").ready().pid for _ in range(2)]
        self.inside = [["nsenter", f"--net=/proc/{pid}/ns/net"] for pid in pids]
        self.ip(0, f"link add cable type veth peer name cable netns {pids[1]}")
        for side, address in enumerate(self.ADDRESSES):
            self.ip(side, f"address add {address}/24 dev cable")
            self.ip(side, "link set cable up")

    def ip(self, side, words):
        run(*self.inside[side], "ip", *words.split())

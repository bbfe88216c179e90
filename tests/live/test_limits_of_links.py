"""The limits of recordings, streams and --listen, each passed under a cap on memory and time."""

import os
import re
import select
import signal
import socket
import struct
from contextlib import ExitStack

import pytest

from forged_recording import Recording, described, event, field, record, stack
from limit_support import A, BEYOND, in_functions, printed, replay
from served import Served
from stream_support import EXCHANGE, LONG_WAIT, SAMPLES, free_port, listening_port, make_key
from stream_support import pulled, pushed, server
from support import LOAD, MARKER, PATIENCE, RINGSIDE, Lines, capped, read_until, ringside

CAPPED = ("prlimit", f"--data={400 << 20}", "--cpu=60")


def with_block_of(size):
    recording = Recording(A)
    recording.parts.append(struct.pack("<2sBBIII", b"RB", 2, 1, 100, size, 0) + bytes(100))
    return recording


@pytest.mark.parametrize(
    "make",
    [
        lambda: with_block_of((16 << 20) + 1),
        lambda: Recording(A).batch(texts=bytes(500_001)),
        lambda: Recording(A).batch(frames=bytes(7 * 500_001)),
        lambda: Recording(A).batch(frames=bytes(7), stacks=stack(*[1] * 16384)),
        lambda: Recording(A).batch(record(0x1006, bytes(16), cpu=65536)),
        lambda: Recording(A).batch(span=1 << 63),
    ],
    ids=["block", "texts", "frames", "depth", "cpu", "time"],
)
def test_a_block_beyond_a_limit_is_damage(make):
    offset = len(b"".join(Recording(A).parts))
    assert f"damaged at offset {offset}" in replay(make(), "trace", "-e", "t:a", status=1)


@pytest.mark.parametrize("hours, status", [(23, 0), (25, 1)])
def test_a_step_in_a_perf_prof_stream(tmp_path, hours, status):
    stream = (SAMPLES / "signal_generate.stream").read_bytes()[: 63 + 104]
    (time,) = struct.unpack_from("<Q", stream, 63 + 16)
    later = stream[63:79] + struct.pack("<Q", time + hours * 3600 * 10**9) + stream[87:]
    (tmp_path / "s").write_bytes(stream + later)
    signals = f"signal:signal_generate//format='{SAMPLES}/signal_generate.format'/"
    done = ringside("trace", "-e", pulled(tmp_path / "s", signals), status=status, **capped(100))
    assert ("time is implausible" in done.stderr) == (status == 1)


def test_a_frames_name(tmp_path):
    recording = in_functions(Recording(A), ["x" * 5000], lambda n: event(0, stack=n))
    words = ["trace", "--json", "-e", "t:a", "-g"]
    replay(recording, *words, "--record", tmp_path / "r")
    (only,) = Lines(ringside(*words, "--replay", tmp_path / "r").stdout).events
    assert only["stack"][0]["symbol"] == "x" * 4093 + "..."


def test_a_report_names_more_kernel_addresses_than_a_batch_remembers(tmp_path):
    # Only the report asks for the names, all at once.
    kernel = 0xFFFFFFFF81000000
    count = 50_000 + BEYOND
    names = b"".join(field(2, field(1, kernel + n) + field(2, "named")) for n in range(count))
    entries = b"".join(event(0, n) for n in range(count))
    recording = Recording(described("t:a", "n")).batch(entries, count, notes=names)
    words = ["top", "-e", f"t:a//key=n/printkey=ksymbol(key+{kernel:#x})/"]
    assert printed(recording, *words, "--record", tmp_path / "r").count("named") == count
    assert ringside(*words, "--replay", tmp_path / "r").stdout.count("named") == count


def test_memory_of_the_flight_recorder(tmp_path):
    noise = [event(0, tail=os.urandom(1 << 15)) for _ in range(256)]
    recording = Recording(A)
    for _ in range(24):
        recording.batch(b"".join(noise), len(noise), span=10**9)
    words = ["top", "-e", "t:a", "--record", tmp_path / "r", "--keep", "1000s"]
    said = replay(recording, *words, megabytes=250)
    assert re.search(r"128 MiB hold only the last 1[4-6][. s]", said), said
    assert 120 << 20 < (tmp_path / "r").stat().st_size <= 129 << 20


def test_the_queue_of_a_client(start, tmp_path):
    count, place = 400_000, tmp_path / "s"
    words = ("-e", pushed(f"unix:{place}"), "-m", 16384, "--", EXCHANGE, "noise", count)
    sender = start(RINGSIDE, "trace", "--peer-wait", "100ms", *words, **capped(100)).ready()
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.connect(str(place))
        assert deaf.recv(8) == b"RINGSIDE"
        sender.go()
        err = sender.finish()[1]
    missed = int(re.search(r"(\d+) (events )?missed by slow clients", err)[1])
    assert 0 < missed < count and f"{count} events, 0 lost" in err


def test_what_is_held_of_a_peer(start, tmp_path):
    """One peer has 100 MiB to send while another keeps the merge waiting."""
    count = 100_000
    batches = Recording(A).events([event(0, tail=bytes(1000))] * count, at_once=1000).ended()
    # The buffers of a Unix socket are small.
    with server(str(tmp_path / "q"), socket.AF_UNIX) as quick, server() as slow:
        places = f"unix:{tmp_path}/q,{slow.getsockname()[1]}"
        words = ["-e", pulled(places, "t:a//"), "-N", count, *LONG_WAIT]
        puller = start(RINGSIDE, "top", "--json", *words, **capped(80))
        with quick.accept()[0] as link, slow.accept()[0] as silent:
            silent.sendall(b"".join(Recording(A).batch().parts))
            unsent = memoryview(batches)
            link.setblocking(False)
            while unsent and select.select([], [link], [], 0.5)[1]:
                unsent = unsent[link.send(unsent) :]
            assert len(batches) - len(unsent) < 40 << 20
            silent.sendall(Recording(A).batch(span=10**9).parts[-1])
            link.settimeout(PATIENCE)
            link.sendall(unsent)
            summary = Lines(puller.finish()[0]).summary
    assert (summary["events"], summary["lost"]) == (count, 0)


def test_local_events_that_wait_for_a_peer(start):
    count = 4_000_000
    load = start(LOAD, "pause", f"calls={count}", "pause").ready()
    with server() as slow:
        events = f"{MARKER},{pulled(slow.getsockname()[1], 't:a//')}"
        words = ["-v", "--json", "-e", events, "-p", load.pid, *LONG_WAIT]
        puller = start(RINGSIDE, "top", *words, **capped(400))
        with slow.accept()[0] as silent:
            silent.sendall(b"".join(Recording(A).batch().parts))
            puller.tracing()
            load.go()
            load.ready()
    summary = Lines(puller.finish(signal.SIGINT)[0]).summary
    assert summary["lost"] > 0 and summary["events"] + summary["lost"] == count


def wait_until_cut_off(*clients):
    for client in clients:
        client.settimeout(PATIENCE)
        while client.recv(4096):
            pass


def test_handshakes_of_a_push(start, tmp_path):
    load = start(LOAD, "pause").ready()
    words = ["-e", pushed(f"127.0.0.1:{free_port()}"), "--stream-key", make_key(tmp_path / "key")]
    sender = start(RINGSIDE, "trace", *words, "-p", load.pid, **capped(100))
    address = ("127.0.0.1", listening_port(sender))
    with ExitStack() as opened:
        clients = [opened.enter_context(socket.create_connection(address)) for _ in range(33)]
        # The first makes room for the last, and the others run out of time.
        assert f":{clients[0].getsockname()[1]}: it showed no" in read_until(
            sender.stderr, "refused"
        )
        wait_until_cut_off(*clients)
    assert "33 clients refused" in sender.finish(signal.SIGINT)[1]


def connect(served):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    client.connect(("127.0.0.1", served.port))
    return client


def test_connections(start):
    load = start(LOAD, "pause").ready()
    with Served("syscalls", "-p", load.pid, before=CAPPED) as served, ExitStack() as opened:
        clients = [opened.enter_context(connect(served)) for _ in range(128 + BEYOND)]
        wait_until_cut_off(*clients[:BEYOND])
        clients[BEYOND].sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        answer = clients[BEYOND].makefile("rb").read()
        assert re.search(rb"\nringside_http_dropped_clients_total\S* %d\n" % BEYOND, answer)


def test_answers_that_are_not_read(start):
    # A histogram for each of 1,000 keys makes a page too large for a socket's buffers.
    stages = [f"raw_syscalls:sys_{end}/id==110/key=common_pid/" for end in ("enter", "exit")]
    load = start(LOAD, "pause", "crowd=1000", "pause", "pause").ready()
    words = ["-e", stages[0], "-e", stages[1], "--perins", "-p", load.pid]
    with Served("multi-trace", *words, before=CAPPED) as served, ExitStack() as opened:
        for _ in range(2):
            load.go()
            load.ready()
        calls = "ringside_multi_trace_calls_total"
        size = len(served.page_when(lambda page: page.sum(calls) == 1000).text)
        for _ in range((64 << 20) // size + BEYOND):
            deaf = opened.enter_context(connect(served))
            deaf.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
            assert deaf.recv(4) == b"HTTP"
        assert served.page().sum("ringside_http_dropped_clients_total") == BEYOND


def test_the_length_of_a_profile(start):
    load = start(LOAD, "pause").ready()
    with Served("profile", "-p", load.pid, before=CAPPED) as served:
        status, text = served.get("/debug/pprof/profile?seconds=601")
        assert status == 400 and b"from 1 to 600" in text


def test_label_sets(start):
    count = 1000 + BEYOND
    load = start(LOAD, "pause", f"calls={count}", "pause").ready()
    with Served(
        "top", "-e", MARKER + "key=args[0]/alias=n/", "-p", load.pid, before=CAPPED
    ) as served:
        load.go()
        page = served.page_when(lambda page: page.sum("ringside_top_n_total") == count)
        assert page.sum("ringside_top_n_total", overflow="true") == BEYOND


def test_page_faults_serves_what_it_drops(start):
    load = start(LOAD, "pause").ready()
    with Served("page-faults", "-p", load.pid, before=CAPPED) as served:
        assert {"entry": "dropped"} in served.page().labels("ringside_dropped_total")


def test_tables_that_are_served(start):
    load = start(LOAD, "pause", "calls=1", "pause").ready()
    query = ";".join(f"SELECT count(*) AS n{n} FROM sys_enter" for n in range(65))
    with Served(
        "sql", "-e", MARKER, "-i", 100, "--query", query, "-p", load.pid, before=CAPPED
    ) as served:
        load.go()
        assert "64" in read_until(served.stderr, "tables")

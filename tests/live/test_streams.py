"""push= and pull= in Ringside's own protocol, on this machine."""

import os
import pty
import signal
import socket
import stat
import struct
import subprocess
import tty

import pytest

from stream_support import (
    ENTER,
    EXCHANGE,
    LONG_WAIT,
    Puller,
    block,
    blocks_of,
    free_port,
    listening_port,
    make_key,
    push_to_file,
    pulled,
    pushed,
    server,
    texts,
)
from support import (
    LOAD,
    MARKER,
    PATIENCE,
    RINGSIDE,
    Lines,
    read_until,
    ringside,
    ringside_json,
    wait_until,
)

# Root still, so that it can read the test's files, but with no right to any event.
POWERLESS = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")


@pytest.mark.parametrize("form", ["{port}", "[::1]:{port}", "localhost:{port}", "unix:{path}"])
@pytest.mark.parametrize("first", ["sender", "puller"])
def test_events_cross_each_socket_whoever_starts_first(start, tmp_path, form, first):
    place = form.format(port=free_port(), path=tmp_path / "s")
    send = [RINGSIDE, "trace", "-e", pushed(place), "--wait-for-puller", *LONG_WAIT]
    send += ["--", LOAD, "name=far", "calls=500"]
    if first == "sender":
        sender = start(*send)
        read_until(sender.stderr, "waiting for a puller")
    puller = Puller(start, tmp_path, "-e", pulled(place), "-N", 500, *LONG_WAIT, before=POWERLESS)
    if first == "puller":
        puller.says("waiting for")
        sender = start(*send)
    lines = puller.finish(None)
    assert sender.finish()[0] == ""
    assert lines.serials() == list(range(500))
    assert {(e["comm"], e["host"]) for e in lines.events} == {("far", socket.gethostname())}
    (clock,) = lines.of_type("clock")
    assert clock["times"] == "corrected" and abs(clock["offset_ns"]) <= clock["error_ns"]
    assert not (tmp_path / "s").exists()


def test_files_pipes_and_recordings_give_what_was_traced(start, tmp_path):
    file, recording, pipe = tmp_path / "stream", tmp_path / "recording", tmp_path / "pipe"
    os.mkfifo(pipe)
    from_pipe = Puller(start, tmp_path, "-e", pulled(pipe), "-g")
    both = f"{MARKER}push='{file},{pipe}'/"
    steps = ("name=far", "calls=3", "name=near", "calls=2")
    ringside("trace", "-ge", both, "--wait-for-puller", "--record", recording, "--", LOAD, *steps)
    expected = ringside_json("trace", "-ge", MARKER, "--replay", recording).events
    assert [e["comm"] for e in expected] == ["far"] * 3 + ["near"] * 2
    assert all("main" in [frame.get("symbol") for frame in e["stack"]] for e in expected)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    for lines in [from_pipe.finish(None)] + [
        ringside_json("trace", "-ge", pulled(path)) for path in (file, recording)
    ]:
        assert lines.events == [{**e, "host": socket.gethostname()} for e in expected]
        assert [clock["times"] for clock in lines.of_type("clock")] == ["uncorrected"]
        assert not lines.of_type("warning")
    here = ringside("trace", "-e", MARKER, "--replay", recording).stdout.splitlines()
    there = ringside("trace", "-e", pulled(file)).stdout.splitlines()
    assert there[:-1] == [line[:27] + "G" + line[28:] for line in here]
    assert "times not corrected" in there[-1]


def test_a_device_can_be_joined_in_the_middle(start, tmp_path):
    master, slave = pty.openpty()
    tty.setraw(slave)
    sender = start(
        RINGSIDE, "trace", "-e", pushed(os.ttyname(slave)), "--", LOAD, "pause", "calls=9", "pause"
    ).ready()
    assert os.read(master, 20).startswith(b"RINGSIDE")
    with server(str(tmp_path / "s"), socket.AF_UNIX) as port:
        puller = Puller(start, tmp_path, "-e", pulled(tmp_path / "s"), "-N", 9, *LONG_WAIT)
        with port.accept()[0] as link:
            start("cat", stdin=master, stdout=link), start("cat", stdin=link, stdout=master)
            puller.says("pulling from")
            sender.go()
            lines = puller.finish(None)
    os.close(master), os.close(slave)
    assert lines.serials() == list(range(9))
    assert lines.of_type("clock")[0]["times"] == "corrected"


def test_several_peers_merge_in_order_and_keep_their_threads_apart(tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    events = f"{pushed(one)},raw_syscalls:sys_exit/id==110/push='{one}'/"
    ringside("trace", "-e", events, "--", LOAD, "name=twin", "calls=50")
    two.write_bytes(one.read_bytes())
    place, host = f"{one},{two}", socket.gethostname()
    lines = ringside_json("trace", "-e", pulled(place, f"{ENTER}/args[0]<10/"))
    assert lines.serials() == sorted(list(range(10)) * 2)
    assert {e["host"] for e in lines.events} == {host, f"{host}#2"}
    assert f" {host}#2  " in ringside("trace", "-e", pulled(place)).stdout

    rows = ringside_json("top", "-i", "1h", "-e", pulled(place)).rows("top")
    assert [(row["comm"], row["sys_enter"]) for row in rows] == [("twin", 50)] * 2
    stages = ("-e", pulled(place), "-e", pulled(place, "raw_syscalls:sys_exit//"), "--perins")
    for command in ("multi-trace", "syscalls"):
        lines = ringside_json(command, *stages)
        assert [row["calls"] for row in lines.rows(command)] == [50, 50]
        assert {row["key"].split()[0] for row in lines.rows(command)} == {host, f"{host}#2"}


def test_kernel_addresses_are_named_by_the_sender(tmp_path):
    event, file = "kmem:kmem_cache_alloc//", tmp_path / "stream"
    words = ("-e", pushed(file, event), "--record", tmp_path / "r", "--", LOAD, "calls=1")
    ringside("trace", *words)
    here = ringside("trace", "-e", event, "--replay", tmp_path / "r").stdout.splitlines()
    there = ringside("trace", "-e", pulled(file, event)).stdout.splitlines()[:-1]
    assert [line[28:] for line in there] == [line[28:] for line in here]
    assert "+0x" in there[0].split("call_site=")[1].split()[0]
    key = ("-k", "ksymbol(call_site)", "-i", "1h")
    assert ringside_json("top", "-e", pulled(file, event), *key).rows("top") == ringside_json(
        "top", "-e", event, *key, "--replay", tmp_path / "r"
    ).rows("top")


def test_a_recording_keeps_pulled_events_and_replays_alike(start, tmp_path):
    place, recording = free_port(), tmp_path / "r"
    sender = start(
        RINGSIDE, "trace", "-ge", pushed(place), "--", LOAD, "name=far", "pause", "calls=20"
    ).ready()
    local = start(LOAD, "name=near", "pause", "serials=100,5").ready()
    words = ("-ge", pulled(place), "-e", MARKER, "-i", 100)
    puller = Puller(start, tmp_path, *words, "-vp", local.pid, "--record", recording, *LONG_WAIT)
    puller.says("with rings of")
    sender.go(), sender.finish(), local.go()
    live = puller.finish(None)
    assert [(e["comm"], "host" in e) for e in live.events] == [("far", True)] * 20 + [
        ("near", False)
    ] * 5
    replayed = ringside_json("trace", *words, "--replay", recording)
    assert replayed.all == [line for line in live.all if line["type"] != "notice"]


def test_a_replay_is_pushed_whole_at_its_clients_pace(start, tmp_path):
    ringside(
        "trace", "-e", pushed("/dev/null"), "--record", tmp_path / "r", "--", LOAD, "paced=9000"
    )
    sender = start(RINGSIDE, "trace", "-e", pushed(0), "--replay", tmp_path / "r")
    lines = ringside_json("trace", "-e", pulled(listening_port(sender)), "-N", 9000)
    assert lines.serials() == list(range(9000))
    assert "9000 events, 0 lost\n" in sender.finish()[1]


def test_a_client_that_does_not_read_loses_its_own_events_and_is_told(start, tmp_path):
    count, place = 300_000, tmp_path / "s"
    words = ("-e", pushed(f"unix:{place}"), "-m", 16384, "--", EXCHANGE, "noise", count)
    sender = start(RINGSIDE, "trace", *words).ready()
    assert stat.S_IMODE(place.stat().st_mode) == 0o600
    quick, slow = [
        Puller(start, tmp_path, "-e", pulled(place), *LONG_WAIT, command="top").says("pulling from")
        for _ in range(2)
    ]
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.connect(str(place))
        wait_until(lambda: slow.has_printed('"table"'))
        slow.process.send_signal(signal.SIGSTOP)
        sender.go()
        wait_until(lambda: sum(counts_in(quick)) == count)
        slow.process.send_signal(signal.SIGCONT)
        wait_until(lambda: slow.has_printed('"type":"lost"'))
        _, err = sender.finish()
    assert "had not taken the last" in err and "missed by slow clients" in err
    summary = quick.says("has ended").finish().summary
    assert (summary["events"], summary["lost"]) == (count, 0)
    summary = slow.says("has ended").finish().summary
    assert summary["lost"] > 0 and summary["events"] + summary["lost"] == count


def counts_in(top):
    whole = top.path.read_text().rpartition("\n")[0] + '\n{"type":"summary"}'
    return [row["sys_enter"] for row in Lines(whole).rows("top")]


@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_sender_that_dies_within_a_record_leaves_a_gap(start, tmp_path, hangs_up):
    first = push_to_file(tmp_path / "a", "calls=3", "sleep=700", "serials=50,3")
    second = push_to_file(tmp_path / "b", "serials=100,3")
    offset, _, stored = [b for b in blocks_of(first) if b[1] == 2 and len(b[2]) > 60][-1]
    with server() as port:
        puller = Puller(start, tmp_path, "-e", pulled(port.getsockname()[1]), "-N", 6, *LONG_WAIT)
        link = port.accept()[0]
        link.sendall(first[: offset + 16 + len(stored) // 2])
        if hangs_up:
            link.close()
            link = port.accept()[0]
        with link:  # else as through a virtio-serial port, which outlives the sender
            link.sendall(second)
            lines = puller.finish(None)
    assert lines.serials() == [0, 1, 2, 100, 101, 102]
    gap = lines.of_type("lost")[-1]
    assert lines.events[2]["time_ns"] <= gap["from_ns"] < gap["to_ns"] <= lines.events[3]["time_ns"]
    assert "its events are missing" in texts(lines) and lines.summary["gaps_uncounted"] > 0


def test_a_stream_on_standard_input_merges_with_local_events(tmp_path):
    stream = push_to_file(tmp_path / "stream", "calls=3000")
    with subprocess.Popen(
        [LOAD, "pause"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as idle:
        words = ("-e", pulled("/dev/stdin"), "-e", MARKER, "-p", idle.pid, "-N", 3000)
        assert ringside_json("trace", *words, input=stream).serials() == list(range(3000))


def test_a_damaged_file_gives_what_was_whole(tmp_path):
    file = tmp_path / "stream"
    whole = push_to_file(file, "calls=3", "sleep=700", "serials=50,3")
    offset = [b for b in blocks_of(whole) if b[1] == 2 and len(b[2]) > 60][-1][0]
    flipped = whole[: offset + 30] + bytes([whole[offset + 30] ^ 1]) + whole[offset + 31 :]
    for damaged in (whole[: offset + 30], flipped, whole[:offset] + block(2, b"\xff" * 30)):
        file.write_bytes(damaged)
        done = ringside("trace", "--json", "-e", pulled(file), status=1)
        assert Lines(done.stdout).serials() == [0, 1, 2]
        assert f"{file} is damaged at offset {offset}: " in done.stderr
    for junk in (b"", b"#!/bin/sh\n" * 9, b"RINGSIDE\x09\0\0\0" + whole[12:]):
        file.write_bytes(junk)
        assert (
            f"{file} is damaged at offset 0: "
            in ringside("trace", "-e", pulled(file), status=1).stderr
        )


def test_nothing_that_a_client_sends_becomes_an_event(start, tmp_path):
    forged = push_to_file(tmp_path / "forged", "serials=100,3")
    sender = start(RINGSIDE, "top", "--json", "-e", pushed(0), "--", LOAD, "pause", "calls=4")
    port = listening_port(sender)
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as client:
        question = struct.pack("<QQ", 7, 9)
        client.sendall(forged + bytes(3000) + block(18, question))
        received = b""
        while question not in received:
            received += client.recv(1 << 16)
        puller = Puller(start, tmp_path, "-e", pulled(port), *LONG_WAIT).says("pulling from")
        sender.go()
        assert Lines(sender.finish()[0]).summary["events"] == 4
    assert puller.says("has ended").finish().serials() == [0, 1, 2, 3]


def test_an_absent_peer_holds_nothing_up_and_no_local_event_stands_in(tmp_path):
    with server() as mute:
        absent, silent = free_port(), mute.getsockname()[1]
        events = ("-e", pulled(f"{absent},{silent}"), "-e", "raw_syscalls:sys_exit/id==110/")
        lines = ringside_json("trace", *events, "--", LOAD, "calls=5")
    assert [e["event"] for e in lines.events] == ["raw_syscalls:sys_exit"] * 5
    assert f"nothing came from 127.0.0.1:{absent}: Connection refused" in texts(lines)
    assert f"nothing came from 127.0.0.1:{silent}" in texts(lines)


def test_a_probe_is_pulled_without_being_made_here(start, tmp_path):
    place = free_port()
    puller = Puller(start, tmp_path, "-e", pulled(place, "uprobe:probed@elsewhere//"), "-N", 1)
    puller.says("waiting for a peer to describe")
    probe = pushed(place, f'uprobe:probed@"{LOAD}"//')
    ringside("trace", "-e", probe, "--wait-for-puller", *LONG_WAIT, "--", LOAD, "probed=1")
    assert [e["event"] for e in puller.finish(None).events] == ["uprobe:probed"]


def test_a_busy_port_is_an_error_and_makes_no_file(tmp_path):
    with server() as busy:
        words = ("trace", "-e", pushed(busy.getsockname()[1]), "--", "true")
        assert "Address already in use" in ringside(*words, cwd=tmp_path, status=1).stderr
    assert list(tmp_path.iterdir()) == []
    words = ("trace", "-e", pushed("/dev/full"), "--", "true")
    assert "No space left" in ringside(*words, status=1).stderr


@pytest.mark.parametrize(
    "words, said",
    [
        (["-e", pushed("70000")], "no port"),
        (["-e", pushed("::1:80")], "[IPv6]:PORT"),
        (["-e", pushed("{f}") + "pull=1/"], "both pulled and pushed"),
        (["-e", pushed("{f}"), "-e", pulled("{f}")], "for two things"),
        (["-e", pulled("{f}"), "--record", "{f}"], "is the file of pull="),
        (["-e", pulled("{f}") + 'exec=system("true")/'], "another machine run commands"),
        (["-e", pulled("{f}", "sched:sched_switch//")], f"it sends {ENTER}"),
        (["-e", pulled("{f}"), "-C", "0"], "all of this run's are pulled"),
        (["-e", pulled("{f}"), "--wire", "perf-prof"], "is for push="),
        (["-e", pulled("{f}"), "--insecure"], "over TCP"),
        (["-e", pushed(0), "--overwrite"], "cannot wait"),
        (["-e", pushed("{f}", "raw_syscalls:*//"), "--wire", "perf-prof"], "has one event"),
    ],
)
def test_a_wrong_use_is_refused_and_destroys_nothing(tmp_path, words, said):
    file = tmp_path / "stream"
    before = push_to_file(file, "calls=1")
    words = [word.replace("{f}", str(file)) for word in words]
    assert said in ringside("trace", *words, status=2).stderr
    assert file.read_bytes() == before


def test_a_pulled_file_is_not_replaced_by_an_old_recording(tmp_path):
    file = tmp_path / "run.rs.old"
    before = push_to_file(file, "calls=1")
    (tmp_path / "run.rs").write_text("earlier")
    refused = ringside("trace", "-e", pulled(file), "--record", tmp_path / "run.rs", status=2)
    assert "which is the file of pull=" in refused.stderr
    assert file.read_bytes() == before


def test_weak_and_open_keys_are_refused(tmp_path):
    key = make_key(tmp_path / "key")
    words = ("trace", "-e", pushed(0), "--stream-key", key, "--", "true")
    ringside(*words)
    key.chmod(0o644)
    assert "other users can read" in ringside(*words, status=2).stderr
    key.chmod(0o600)
    for weak in ("", "secret", "ab" * 32):
        key.write_text(weak)
        assert "no strong key" in ringside(*words, status=2).stderr

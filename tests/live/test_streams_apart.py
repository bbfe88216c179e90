"""Streams between network namespaces, and from a guest whose kernel and clock are its own."""

import signal
import socket
import statistics
import time

import pytest

from stream_support import (
    EXCHANGE,
    LONG_WAIT,
    RECEIPTS,
    SENDS,
    Puller,
    TwoNamespaces,
    listening_port,
    lopsided_relay,
    make_key,
    pulled,
    pushed,
    texts,
)
from support import LOAD, RINGSIDE, read_until, ringside_json, run, wait_until

PLACE = f"{TwoNamespaces.ADDRESSES[0]}:7000"


@pytest.fixture
def net(start):
    return TwoNamespaces(start)


def times_of(lines, number, of_peer):
    chosen = [e for e in lines.events if e["fields"]["id"] == number and ("host" in e) == of_peer]
    assert [e["fields"]["args"][0] for e in chosen] == list(range(len(chosen)))
    return [e["time_ns"] for e in chosen]


def test_a_planted_delay_is_measured_within_the_bound(start, tmp_path, net):
    key = ("--stream-key", make_key(tmp_path / "key"))
    ends = socket.socketpair()
    with ends[0], ends[1]:
        fds = [end.fileno() for end in ends]
        far = start(EXCHANGE, "answer", fds[0], 200, 2000, pass_fds=fds).ready()
        near = start(EXCHANGE, "ask", fds[1], 200, pass_fds=fds).ready()
    words = ("-e", pushed(PLACE, RECEIPTS), "-p", far.pid, "--record", tmp_path / "truth", *key)
    sender = start(*net.inside[0], RINGSIDE, "trace", "-v", *words, *LONG_WAIT).tracing()
    stages = ("-e", SENDS, "-e", pulled(PLACE, RECEIPTS))
    words = (
        *stages,
        "-k",
        "args[0]",
        "-vp",
        near.pid,
        "--record",
        tmp_path / "r",
        *key,
        *LONG_WAIT,
    )
    puller = Puller(start, tmp_path, *words, before=net.inside[1], command="multi-trace")
    wait_until(lambda: puller.has_printed("pulling from") and puller.has_printed("with rings of"))
    far.go(), near.go()
    read_until(near.stdout, "done")
    lines = puller.finish()
    sender.finish(signal.SIGINT)

    (row,), (clock,) = lines.rows("multi-trace"), lines.of_type("clock")
    merged = ringside_json("trace", *stages, "--replay", tmp_path / "r")
    sends, receipts = times_of(merged, 110, False), times_of(merged, 111, True)
    # One kernel stamped both, so the sender's own times are the truth.
    truth = times_of(
        ringside_json("trace", "-e", RECEIPTS, "--replay", tmp_path / "truth"), 111, False
    )
    worst = max(abs(seen - true) for seen, true in zip(receipts, truth))
    print(row, clock, "worst error", worst)
    assert row["calls"] == len(truth) == 200 and worst <= clock["error_ns"]
    least = min(true - sent for true, sent in zip(truth, sends))
    assert least >= 2_000_000 and abs(row["min_ns"] - least) <= clock["error_ns"]


def test_an_end_that_clock_error_puts_before_its_start_still_pairs(start, tmp_path):
    """Questions are slow and answers quick, so the sender's events are placed early."""
    ends = socket.socketpair()
    with ends[0], ends[1]:
        fds = [end.fileno() for end in ends]
        far = start(EXCHANGE, "answer", fds[0], 100, 0, pass_fds=fds).ready()
        near = start(EXCHANGE, "ask", fds[1], 100, pass_fds=fds).ready()
    events = f"{pushed(0, RECEIPTS)},{pushed(0, SENDS)}"
    sender = start(RINGSIDE, "trace", "-ve", events, "-p", far.pid, *LONG_WAIT)
    port = listening_port(sender)
    sender.tracing()
    with lopsided_relay(port, 0.1) as place:
        stages = (
            "-e",
            SENDS,
            "-e",
            pulled(place, RECEIPTS),
            "-e",
            pulled(place, SENDS),
            "-e",
            RECEIPTS,
        )
        words = (*stages, "-k", "args[0]", "-vp", near.pid, *LONG_WAIT)
        puller = Puller(start, tmp_path, *words, command="multi-trace")
        wait_until(lambda: puller.has_printed("pulling from"))
        wait_until(lambda: puller.has_printed("with rings of"))
        time.sleep(0.5)  # or the first would be placed before the run
        far.go(), near.go()
        read_until(near.stdout, "done")
        lines = puller.finish()
    assert [row["calls"] for row in lines.rows("multi-trace")] == [100] * 3
    assert lines.summary["pairs_reversed"] > 0 and lines.of_type("clock")[0]["error_ns"] >= 50e6
    assert not any(
        count for key, count in lines.summary.items() if "unmatched" in key or "open" in key
    )


def test_beyond_loopback_needs_the_key_or_the_users_word(start, tmp_path, net):
    for side, event in enumerate((pushed(PLACE), pulled(PLACE))):
        said = run(*net.inside[side], RINGSIDE, "trace", "-e", event, status=2).stderr
        assert "beyond loopback" in said and "--stream-key" in said
    key, wrong = make_key(tmp_path / "key"), make_key(tmp_path / "wrong")
    words = ("-e", pushed(PLACE), "--stream-key", key, "--", LOAD, "pause", "calls=5")
    sender = start(*net.inside[0], RINGSIDE, "trace", *LONG_WAIT, *words).ready()

    def pull(*options):
        return Puller(start, tmp_path, "-e", pulled(PLACE), *options, before=net.inside[1])

    strangers = [
        pull("--stream-key", wrong).says("it has another --stream-key"),
        pull("--insecure", "--peer-wait", "200ms").says("does it want a --stream-key?"),
    ]
    friend = pull("--stream-key", key, "-N", 5, *LONG_WAIT).says("with TLS")
    sender.go()
    assert friend.finish(None).serials() == list(range(5))
    assert "clients refused" in sender.finish()[1]
    for lines in (stranger.finish() for stranger in strangers):
        assert not lines.events and "nothing came from" in texts(lines)

    # Nor does a puller with a key take events from a sender that lacks it.
    words = ("-e", pushed(PLACE), "--insecure", "--", LOAD, "pause")
    start(*net.inside[0], RINGSIDE, "trace", *words).ready()
    assert not pull("--stream-key", key).says("it has another --stream-key").finish().events


def test_a_partition_and_a_killed_sender_are_gaps_and_stop_nothing(start, tmp_path, net):
    steps = [step for first in (0, 10, 20, 30) for step in ("pause", f"serials={first},5")]
    far = start(LOAD, *steps, "pause").ready()
    near = start(LOAD, "pause", "calls=3", "pause").ready()

    def send():
        words = ("-ve", pushed(PLACE), "-p", far.pid, "--insecure")
        return start(*net.inside[0], RINGSIDE, "trace", *words).tracing()

    def five_more(total=None):
        far.go(), far.ready()
        wait_until(lambda: not total or puller.has_printed('"host":', total))

    sender = send()
    words = ("-e", pulled(PLACE), "-e", "raw_syscalls:sys_exit/id==110/", "-vp", near.pid)
    puller = Puller(
        start, tmp_path, *words, "--insecure", "--peer-wait", "1s", before=net.inside[1]
    )
    wait_until(lambda: puller.has_printed("pulling from") and puller.has_printed("with rings of"))
    five_more(5)

    net.ip(0, "link set cable down")
    five_more()
    near.go()
    wait_until(lambda: puller.has_printed("sys_exit", 3) and puller.has_printed("going on without"))
    net.ip(0, "link set cable up")
    wait_until(lambda: puller.has_printed('"host":', 10) or puller.has_printed('"count":5'))

    greetings = puller.path.read_text().count("pulling from")
    sender.finish(signal.SIGKILL, -signal.SIGKILL)
    five_more()
    send()
    wait_until(lambda: puller.has_printed("pulling from", greetings + 1))
    five_more()
    wait_until(lambda: puller.has_printed('"args":[34,'))
    lines = puller.finish()

    remote = [e for e in lines.events if e["event"] == "raw_syscalls:sys_enter"]
    serials = [e["fields"]["args"][0] for e in remote]
    assert {e["pid"] for e in remote} == {far.pid}
    assert serials[:5] + serials[-5:] == [*range(5), *range(30, 35)]
    assert len(serials) + lines.summary["lost"] == 15
    last = lines.of_type("lost")[-1]
    assert remote[-6]["time_ns"] <= last["from_ns"] < last["to_ns"] <= remote[-5]["time_ns"]


def in_guest(guest, port):
    script = f"grep -lx {port} /sys/class/virtio-ports/*/name"
    return "/dev/" + guest.run(script, check=True).stdout.decode().split("/")[-2]


def test_a_guest_and_its_host_pair_a_thousand_exchanges(guest, start, tmp_path):
    count, events, data = 1000, guest.socket_of("events"), guest.socket_of("data")
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(data))
        near = start(EXCHANGE, "ask", link.fileno(), count, pass_fds=[link.fileno()]).ready()
    stages = (
        "-e",
        SENDS,
        "-e",
        pulled(events, RECEIPTS),
        "-e",
        pulled(events, SENDS),
        "-e",
        RECEIPTS,
    )
    words = (*stages, "-k", "args[0]", "-vp", near.pid, "--record", tmp_path / "r", *LONG_WAIT)
    puller = Puller(start, tmp_path, *words, command="multi-trace").says("with rings of")
    port = in_guest(guest, "events")
    near.go()
    guest.run(
        f'{RINGSIDE} trace -e "{pushed(port, RECEIPTS)},{pushed(port, SENDS)}" --wait-for-puller '
        f"--peer-wait 60s -- {EXCHANGE} answer {in_guest(guest, 'data')} {count} 0",
        check=True,
    )
    read_until(near.stdout, "done")
    lines = puller.finish()

    rows, (clock,) = lines.rows("multi-trace"), lines.of_type("clock")
    merged = ringside_json("trace", *stages, "--replay", tmp_path / "r")
    chain = [times_of(merged, *e) for e in ((110, False), (111, True), (110, True), (111, False))]
    assert [len(times) for times in chain] == [count] * 4
    delays = [[b - a for a, b in zip(*pair)] for pair in zip(chain, chain[1:])]
    print(clock, [(min(each), statistics.median(each)) for each in delays], lines.summary)
    assert clock["host"] == "guest" and clock["offset_ns"] < -(10**9)
    assert min(map(min, delays)) >= -clock["error_ns"]
    assert [row["calls"] for row in rows] == [count] * 3
    assert (lines.summary["lost"], lines.summary["late"]) == (0, 0)
    assert {e["comm"] for e in merged.events} == {"exchange"}


def test_a_guests_sender_is_killed_and_restarted_and_its_layout_translated(guest, start, tmp_path):
    events, port = guest.socket_of("events"), in_guest(guest, "events")
    fork = 'sched:sched_process_fork/parent_comm=="far"/'
    # It starts first, and so plans with this kernel's layout.
    puller = Puller(start, tmp_path, "-e", pulled(events, fork), "--peer-wait", "1s")
    puller.says("it sends nothing")
    script = tmp_path / "fork.sh"
    script.write_text("printf far > /proc/$$/comm; (:); printf sh > /proc/$$/comm; sleep $1\n")
    send = f"{RINGSIDE} trace -e '{fork}push=\"{port}\"/' --wait-for-puller -- sh {script}"
    pid = int(guest.run(f"setsid {send} 300 >/dev/null 2>&1 & echo $!", check=True).stdout)
    wait_until(lambda: puller.has_printed('"type":"event"'))
    guest.run(f"kill -9 {pid}; while [ -L /proc/{pid}/fd/0 ]; do :; done")
    guest.run(f"{send} 0", check=True)
    lines = puller.says("has ended").finish()
    print(texts(lines, "notice"), texts(lines))
    assert len(lines.events) == 2 and lines.summary["gaps_uncounted"] > 0
    for e in lines.events:
        fields = e["fields"]
        assert (e["comm"], fields["parent_comm"], fields["child_comm"]) == ("far",) * 3
        assert fields["parent_pid"] == e["tid"] < fields["child_pid"]

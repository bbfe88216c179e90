"""Blocks on each kind of descriptor, and closes it as soon as the wait ends.

Writes the file `expected`: the name of each, and whether waiting on it is idleness.
With the argument `slowly`, each wait lasts long enough for /proc to be read.
"""

import fcntl
import json
import os
import select
import socket
import subprocess
import sys
import threading
import time

SLOWLY = sys.argv[1:] == ["slowly"]
expected = []


def block(name, idle, wait, release):
    """Releases the wait only once the thread is asleep in it."""
    thread = threading.Thread(target=wait)
    thread.start()
    while True:
        time.sleep(0.002)
        with open(f"/proc/self/task/{thread.native_id}/syscall") as call:
            if call.read().split()[0] not in ("running", "202", "-1"):
                break
    time.sleep(0.25 if SLOWLY else 0)
    release()
    thread.join()
    expected.append((name, idle))


def receive(name, idle, reader, writer):
    block(name, idle, lambda: reader.recv(1), lambda: writer.send(b"x"))


def lock(path, name, remove=False):
    with open(path, "w") as holder, open(path) as waiter:
        if remove:
            os.remove(path)
        fcntl.flock(holder, fcntl.LOCK_EX)
        block(name, False, lambda: fcntl.flock(waiter, fcntl.LOCK_EX), holder.close)


def files():
    here = os.getcwd()
    lock("a file", f"{here}/a file")
    lock("gone", f"{here}/gone (deleted)", remove=True)
    if not SLOWLY:
        os.makedirs("d/" * 50)
        lock("d/" * 50 + "deep", "..." + "/d" * 47 + "/deep")
    reader, writer = os.pipe()
    name = os.readlink(f"/proc/self/fd/{reader}")
    block(name, False, lambda: os.read(reader, 1), lambda: os.write(writer, b"x"))
    os.close(reader)


def tcp(family, host, written):
    with socket.create_server((host, 0), family=family, backlog=0) as listener:
        port = listener.getsockname()[1]
        with socket.create_connection((host, port)) as client, listener.accept()[0] as served:
            receive(f"tcp peer {written}:{port}", False, client, served)
            served.settimeout(60)  # so it polls
            name = f"tcp client {written}:{client.getsockname()[1]} of {written}:{port}"
            receive(name, True, served, client)


def udp():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        for port in range(20_000, 30_000):  # below the ephemeral ones
            try:
                server.bind(("127.0.0.1", port))
                break
            except OSError:
                continue
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.connect(("127.0.0.1", port))
            receive(f"udp port 127.0.0.1:{port}", True, server, client)


def unix(address, name):
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as client:
        listener.bind(address)
        listener.listen()
        client.connect(address)
        with listener.accept()[0] as served:
            receive(f"unix socket {name}", True, served, client)
            if name == address:
                receive(f"unix socket:[{os.stat(client.fileno()).st_ino}]", False, client, served)
                os.remove(address)


def poll_of(fd, release):
    poll = select.poll()
    poll.register(fd, select.POLLIN)
    block(os.readlink(f"/proc/self/fd/{fd}"), False, poll.poll, release)
    os.close(fd)


def pathless():
    counter = os.eventfd(0)
    poll_of(counter, lambda: os.eventfd_write(counter, 1))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        poll_of(os.pidfd_open(child.pid), child.stdin.close)
    lock(f"/proc/self/fd/{os.memfd_create('m')}", "/memfd:m (deleted)")


files()
tcp(socket.AF_INET, "127.0.0.1", "127.0.0.1")
tcp(socket.AF_INET6, "::1", "[::1]")
udp()
unix("a.sock", "a.sock")
unix(f"\0waits-{os.getpid()}", f"@waits-{os.getpid()}")
pathless()
with open("expected", "w") as file:
    json.dump(expected, file)

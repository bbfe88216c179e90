"""`leaks` and `kmemleak` on real allocators and a real kernel."""

import collections
import gzip
import os
import signal

import pytest

from guest import ON_ONE_CPU
from support import (
    BUILD,
    LOAD,
    MARKER,
    RINGSIDE,
    Lines,
    read_tracefs,
    ringside,
    ringside_json,
    run,
    wait_until,
)

LEAKY = str(BUILD / "tests" / "leaky")
PAGES = (500 * 4096, 500)
KNOWN_LEAKS = {
    "leak_pages": PAGES,
    "leak_forms": (256 * (2**18 - 1), 18),
    "leak_objects": (300 * 48, 300),
    "leak_after_failed_resizes": (777, 1),
    "leak_despite_children": (3333, 1),
}
# A cgroup gets its perf_event part only once some controller has been enabled at the root.
ENABLE_CGROUPS = "set -e; echo +pids > /sys/fs/cgroup/cgroup.subtree_control"
ALL_STEPS = "failures pages forms objects resizes fork tidy threads".split()


def by_step(rows):
    """Bytes and blocks by the function of `leaky` that asked for them."""
    sums = collections.defaultdict(lambda: (0, 0))
    for row in rows:
        names = [frame.get("symbol") or "" for frame in row["stack"]]
        step = next((name for name in names if name.startswith(("leak_", "tidy_"))), None)
        # glibc keeps the storage of a finished thread for the next.
        if step and not any("allocate_tls" in name for name in names):
            sums[step] = (sums[step][0] + row["bytes"], sums[step][1] + row["blocks"])
    return sums


def preloading(library):
    return {**os.environ, "LD_PRELOAD": library}


@pytest.mark.parametrize(
    "program, library",
    [
        (LEAKY, ""),
        (LEAKY, "libjemalloc.so.2"),
        (LEAKY, "libtcmalloc_minimal.so.4"),
        (LEAKY + "_static", ""),
    ],
    ids=["glibc", "jemalloc", "tcmalloc", "static"],
)
def test_leaks_are_exact_and_tidy_code_is_not_accused(program, library):
    launcher = ["env", f"LD_PRELOAD={library}"] if library else []
    lines = ringside_json("leaks", "--", *launcher, program, *ALL_STEPS)
    rows = lines.rows("leaks")
    assert lines.summary["lost"] == 0
    assert by_step(rows) == KNOWN_LEAKS
    assert [row["bytes"] for row in rows] == sorted((row["bytes"] for row in rows), reverse=True)
    pages = next(row for row in rows if "leak_pages" in by_step([row]))
    assert library in pages["stack"][0]["object"]
    assert [frame["symbol"] for frame in pages["stack"][1:3]] == ["leak_pages", "main"]


def test_running_process_is_reported_as_it_goes(start):
    target = start(
        LEAKY, "objects", "pause", "pages", "pause", env=preloading("libjemalloc.so.2")
    ).ready()
    tracer = start(RINGSIDE, "leaks", "-v", "--json", "-i", "50ms", "-p", target.pid).tracing()
    target.go()
    seen = b""
    while b'"bytes":2048000,"blocks":500' not in seen:
        seen += (piece := tracer.stdout.read(65536))
        assert piece, seen
    rest, _ = tracer.finish(signal.SIGINT)
    last = [t for t in Lines(seen + rest.encode()).of_type("table") if t["name"] == "leaks"][-1]
    assert by_step(last["rows"]) == {"leak_pages": PAGES}
    target.go()
    target.finish()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_probe_is_left_behind(start, ending):
    target = start(LEAKY, "pause", "tidy").ready()
    tracer = start(RINGSIDE, "leaks", "-v", "-p", target.pid).tracing()
    group = f"_{tracer.pid}/"
    assert group in read_tracefs("uprobe_events")
    tracer.send_signal(ending)
    wait_until(lambda: group not in read_tracefs("uprobe_events"))
    target.go()
    target.finish()


def test_text_and_exports_are_by_bytes(tmp_path):
    files = [tmp_path / name for name in ("a.folded", "a.html", "a.pb.gz")]
    done = ringside(
        "leaks",
        "--top",
        "1",
        *(f"--export={file}" for file in files),
        "--",
        LEAKY,
        "pages",
        "objects",
    )
    assert " blocks, up to " in done.stdout and "--top shows more" in done.stdout
    folded = [line for line in files[0].read_text().splitlines() if "leak_pages" in line]
    assert sum(int(line.split()[-1]) for line in folded) == PAGES[0]
    assert "leaks_stats" in files[1].read_text()
    assert b"leak_pages" in gzip.decompress(files[2].read_bytes())
    young = ringside_json("leaks", "--than", "10m", "--", LEAKY, "pages")
    assert young.rows("leaks") == [] and young.rows("leaks_stats")[0]["allocations"] >= 500


def test_what_cannot_be_followed_is_refused(tmp_path):
    run("strip", "-o", tmp_path / "stripped", LEAKY + "_static")
    assert (
        "no allocator was found" in ringside("leaks", "--", tmp_path / "stripped", status=1).stderr
    )
    (tmp_path / "empty.go").write_text("package main\nfunc main() {}\n")
    run(
        "go",
        "build",
        "empty.go",
        cwd=tmp_path,
        env={**os.environ, "CGO_ENABLED": "0", "GOCACHE": str(tmp_path / "cache")},
    )
    assert "is a Go program" in ringside("leaks", "--", tmp_path / "empty", status=1).stderr
    for narrowing in (["-C", "0"], ["--no-inherit"]):
        assert "would look leaked" in ringside("leaks", *narrowing, "--", LEAKY, status=2).stderr


def test_kmemleak_follows_a_pair_of_uprobes():
    lines = ringside_json(
        "kmemleak",
        "-g",
        "--alloc",
        "uretprobe:malloc@libc//ptr=retval/size=1/",
        "--free",
        "uprobe:free@libc//ptr=arg1/",
        "--",
        LEAKY,
        "pages",
    )
    assert by_step(lines.rows("kmemleak")) == {"leak_pages": (500, 500)}


def test_kmemleak_sees_a_free_on_another_cpu():
    """The call with serial 0 allocates on CPU 0, and the one with serial 1 frees on CPU 1."""
    call = "raw_syscalls:sys_enter/id==110&&args[0]=={}/ptr=7/"
    script = (
        "import ctypes, os\nfor n in 0, 1: os.sched_setaffinity(0, {n}); "
        "ctypes.CDLL(None).syscall(110, n)"
    )
    lines = ringside_json(
        "kmemleak",
        "-C",
        "0",
        "--alloc",
        call.format(0),
        "--free",
        call.format(1),
        "--",
        "/usr/bin/python3",
        "-c",
        script,
    )
    stats = lines.rows("kmemleak_stats")[0]
    assert (stats["allocations"], stats["frees"], stats["blocks"]) == (1, 1, 0)


def test_kmemleak_needs_at_most_80_bytes_a_key(tmp_path):
    """On one CPU and at a higher priority than the workload, so that nothing is lost."""
    keys = 2_000_000
    run(
        "/usr/bin/time",
        "-f%M",
        "-o",
        tmp_path / "peak",
        "taskset",
        "-c",
        "0",
        "nice",
        "-n",
        "-15",
        RINGSIDE,
        "kmemleak",
        "--json",
        "-o",
        tmp_path / "out",
        "--alloc",
        MARKER + "ptr=args[0]/size=3/",
        "--free",
        "syscalls:sys_enter_sync//ptr=0/",
        "--",
        "nice",
        "-n",
        "15",
        LOAD,
        f"calls={keys}",
    )
    (row,) = Lines((tmp_path / "out").read_text()).rows("kmemleak")
    assert (row["bytes"], row["blocks"]) == (3 * keys, keys)
    assert int((tmp_path / "peak").read_text()) * 1024 <= 80 * keys


def test_cgroup_is_followed_and_its_neighbours_are_not(guest, tmp_path):
    """In the guest, because a cgroup's probes go into every process."""
    (tmp_path / "work").write_text(
        f"""
        {LEAKY} objects
        echo $$ > /sys/fs/cgroup/leaky/cgroup.procs
        exec {LEAKY} pages tidy"""
    )
    done = guest.run(
        f"""
        {ENABLE_CGROUPS}
        mkdir /sys/fs/cgroup/leaky
        {RINGSIDE} leaks --json --cgroups leaky -- sh {tmp_path}/work
        rmdir /sys/fs/cgroup/leaky""",
        check=True,
    )
    assert by_step(Lines(done.stdout).rows("leaks")) == {"leak_pages": PAGES}


def test_kmemleak_sees_the_kernel_free_outside_the_target(guest, tmp_path):
    """A pipe takes two blocks. Three are opened inside the cgroup, and one is closed outside."""
    (tmp_path / "work").write_text(
        """
        echo $$ > /sys/fs/cgroup/pipes/cgroup.procs
        exec 3<>pipe3 4<>pipe4 5<>pipe5
        echo $$ > /sys/fs/cgroup/cgroup.procs
        exec 3>&-
        sleep 1000 > /dev/null 2>&1 &
        echo $! > holder"""
    )
    done = guest.run(
        f"""
        {ENABLE_CGROUPS}
        mkdir /sys/fs/cgroup/pipes; mkfifo pipe3 pipe4 pipe5
        {ON_ONE_CPU} {RINGSIDE} kmemleak --json -g --alloc kmem:kmalloc --free kmem:kfree \\
            --cgroups pipes -- sh {tmp_path}/work
        kill $(cat holder); rm holder pipe?; rmdir /sys/fs/cgroup/pipes""",
        check=True,
    )
    rows = [
        row
        for row in Lines(done.stdout).rows("kmemleak")
        if any(frame.get("symbol") == "alloc_pipe_info" for frame in row["stack"])
    ]
    assert [row["blocks"] for row in rows] == [2, 2]

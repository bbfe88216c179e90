"""`ringside diff`, from the command line."""

import gzip
import json
import resource
import subprocess
import xml.etree.ElementTree

import pytest

from support import RINGSIDE, ROOT

# Go's own heap profiler, made exact, writes a pprof file that Ringside had no part in.
GO_ALLOCATOR = """package main
import ("os"; "runtime"; "runtime/debug"; "runtime/pprof")
var kept [][]byte
//go:noinline
func allocate() []byte { return make([]byte, 4096) }
func main() {
    runtime.MemProfileRate = 1
    debug.SetGCPercent(-1) // a collection would charge its own allocations to allocate
    for _, name := range []string{"one.pb.gz", "two.pb.gz"} {
        for i := 0; i < 500; i++ { kept = append(kept, allocate()) }
        runtime.GC()
        runtime.GC()
        file, _ := os.Create(name)
        pprof.WriteHeapProfile(file)
    }
}
"""


@pytest.fixture
def diff(tmp_path):
    (tmp_path / "a.folded").write_text("main;same 50\nmain;slow 40\nmain;old 10\n")
    (tmp_path / "b.folded").write_text("main;same 50\nmain;slow 150\n")
    return lambda *words, **options: subprocess.run(
        [RINGSIDE, "diff", *words], cwd=tmp_path, capture_output=True, **options
    )


def rows_of(done):
    assert done.returncode == 0, done.stderr
    table, summary = map(json.loads, done.stdout.splitlines())
    assert (table["name"], summary["type"]) == ("diff", "summary")
    return {row.pop("symbol"): row for row in table["rows"]}


def test_text_is_as_the_manual_shows_and_exports_are_written(diff, tmp_path):
    done = diff("a.folded", "b.folded", "--export", "d.html", "--export", "d.svg", text=True)
    assert done.returncode == 0, done.stderr
    shown = done.stdout.partition("\nThe totals differ")[0]
    assert "+35.00" in shown and shown in (ROOT / "docs/reports.md").read_text()
    assert '"byShare":true' in (tmp_path / "d.html").read_text()
    frames = xml.etree.ElementTree.parse(tmp_path / "d.svg").find("{*}g[@id='frames']")
    assert {frame[0].text.split("\n")[0]: frame.get("class") for frame in frames} == {
        "all": "plain",
        "main": "plain",
        "slow": "grew4",
        "same": "shrank3",
        "old": "shrank2",
    }


def test_json_ranks_by_share_or_by_weight(diff):
    rows = rows_of(diff("a.folded", "b.folded", "--json"))
    assert list(rows) == ["slow", "main", "old", "same"]
    assert rows["slow"] == {
        "self_before": 40,
        "self_after": 150,
        "self_share_before": 0.4,
        "self_share_after": 0.75,
        "total_before": 40,
        "total_after": 150,
        "total_share_before": 0.4,
        "total_share_after": 0.75,
    }
    assert list(rows_of(diff("a.folded", "b.folded", "--json", "--absolute")))[-1] == "old"


def test_standard_input_from_windows(diff):
    text = gzip.compress("main;slow 1.5\r\n".encode("utf-16"))
    assert rows_of(diff("a.folded", "-", "--json", input=text))["slow"]["self_after"] == 1.5


def test_another_tools_pprof(diff, tmp_path):
    (tmp_path / "main.go").write_text(GO_ALLOCATOR)
    subprocess.run(["go", "run", "main.go"], cwd=tmp_path, check=True)
    for words, each in [([], 4096), (["--sample-type", "alloc_objects"], 1)]:
        row = rows_of(diff("one.pb.gz", "two.pb.gz", "--json", *words))["main.allocate"]
        assert (row["self_before"], row["self_after"]) == (500 * each, 1000 * each)


@pytest.mark.parametrize(
    "words, status, cause",
    [
        (["a.folded"], 2, "was given 1"),
        (["-", "-"], 2, "both profiles are standard input"),
        (["a.folded", "missing"], 1, "cannot open missing"),
        (["a.folded", "."], 1, "Is a directory"),
        (["a.folded", "-"], 1, "standard input:2: '1,5' is not a count"),
        (["a.folded", RINGSIDE], 1, "neither folded text nor a whole pprof profile"),
        (["a.folded", "b.folded", "--sample-type", "cpu"], 2, "both files are folded"),
        (["a.folded", "b.folded", "--export", "d.folded"], 2, "cannot export a comparison"),
        (["a.folded", "b.folded", "--export", "no/d.svg"], 1, "cannot write to no/d.svg"),
    ],
)
def test_errors_give_cause_and_fix(diff, words, status, cause):
    done = diff(*words, input="f 1\ng 1,5\n", text=True)
    assert (done.returncode, done.stdout) == (status, "")
    assert cause in done.stderr and len(done.stderr.splitlines()) >= 2


def test_a_failed_export_leaves_the_old_file(diff, tmp_path):
    (tmp_path / "d.html").write_text("old")
    done = diff(
        "a.folded",
        "b.folded",
        "--export",
        "d.html",
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert done.returncode == 1 and "ulimit -f" in done.stderr
    assert (tmp_path / "d.html").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3

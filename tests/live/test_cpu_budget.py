"""--max-cpu, with a budget so small that any machine exceeds it."""

import os

from support import LOAD, Background, Lines, ringside

SPIN = [LOAD, "pause", "calls=100000000000"]


def weight_of(path):
    return sum(int(line.rsplit(" ", 1)[1]) for line in path.read_text().splitlines())


def test_thinned_samples_keep_their_total_and_replay(tmp_path):
    live, replayed, recording = (tmp_path / name for name in ("a.folded", "b.folded", "a.rec"))
    words = ["--json", "-F", "4000", "--max-cpu", "0.1", "--export", live, "--record", recording]
    with Background(*SPIN).ready() as load:
        load.go()
        # The least that a run costs may be over this budget too, which ends it with status 1.
        done = ringside("profile", *words, "--duration", "4s", "-p", load.pid, status=None)
    assert "and counting it" in done.stdout + done.stderr and done.returncode in (0, 1)
    summary = Lines(done.stdout).summary
    taken = summary["events"] + summary["thinned"]
    largest_lot = 512
    assert summary["thinned"] > 0 and abs(weight_of(live) - taken) < largest_lot * os.cpu_count()
    ringside("profile", "--replay", recording, "--export", replayed)
    assert replayed.read_text() == live.read_text()


def test_a_run_that_cannot_thin_ends_with_its_report():
    words = ["--json", "--max-cpu", "0.1%", "-e", "raw_syscalls:sys_enter", "-i", "1h"]
    with Background(*SPIN).ready() as load:
        load.go()
        done = ringside("top", *words, "-p", load.pid, status=1)
    assert "over --max-cpu 0.1" in done.stderr and "would falsify" in done.stderr
    lines = Lines(done.stdout)
    assert sum(row["sys_enter"] for row in lines.rows("top")) == lines.summary["events"] > 0


def test_a_run_within_its_budget_is_left_alone():
    done = ringside("profile", "--json", "--max-cpu", "100", "--", LOAD, "sleep=1500")
    assert "thinned" not in Lines(done.stdout).summary and "max-cpu" not in done.stderr

"""kvm-exit and kvmmmu on a tiny KVM guest, run inside the QEMU guest on emulated AMD-V."""

import pytest

from guest import WITH_KVM
from support import BUILD, RINGSIDE, Lines, ringside_json

TINY_VM = BUILD / "tests" / "tiny_vm_x86"


@pytest.fixture
def traced_vm(guest, tmp_path):
    """Each run must also replay alike, on the host."""

    def trace(options, steps):
        kept = tmp_path / "kept"
        script = f"{WITH_KVM} {RINGSIDE} {options} --json --record {kept} -- {TINY_VM} {steps}"
        lines = Lines(guest.run(script, check=True).stdout)
        assert ringside_json(*options.split(), "--replay", kept).all == lines.all
        return lines

    return trace


def test_exits_are_counted_and_timed(traced_vm, mode):
    # The last exit has no entry after it.
    lines = traced_vm(
        f"kvm-exit {' '.join(mode)} --than 20ms", "io=100 hlt=50 cpuid=30 slow=3 io=1"
    )
    rows = {row["exit_reason"]: row for row in lines.rows("kvm-exit")}
    assert [rows[reason]["calls"] for reason in ("io", "hlt", "cpuid")] == [104, 50, 30]
    assert rows["io"]["total_ns"] > 60_000_000 and rows["io"]["p50_ns"] < 20_000_000
    exits = [event for event in lines.events if event["event"] == "kvm:kvm_exit"]
    assert sum(event["fields"]["exit_reason"] == rows["io"]["code"] for event in exits) >= 3
    assert (lines.summary["still_open"], lines.summary["unmatched_ends"]) == (1, 1)


def test_long_exits_are_kept_by_process_and_hidden_from_nobody(guest):
    script = f"""{WITH_KVM} set -e
        {RINGSIDE} kvm-exit --aggregate user --json -o all.json -- \\
          {RINGSIDE} bpf:kvm_exit --threshold 19ms --perins --output2 worst --json -- \\
          {TINY_VM} io=20 slow=3 io=1
        echo ---; cat worst; echo ---; cat all.json; rm all.json worst"""
    long, worst, everything = guest.run(script, check=True).stdout.decode().split("---\n")
    lines = Lines(long)
    row = next(row for row in lines.rows("bpf:kvm_exit") if row["exit_reason"] == "io")
    assert lines.summary["aggregate"] == "kernel" and row["comm"] == "tiny_vm_x86"
    assert 3 <= row["calls"] < 20 and row["min_ns"] >= 19_000_000
    assert row["rundelay_ns"] < row["wait_ns"] <= row["total_ns"] and row["wait_ns"] > 45_000_000
    longest = max(lines.rows("bpf:kvm_exit"), key=lambda each: each["max_ns"])
    expected = [row["pid"], longest["max_ns"], longest["exit_reason"], "tiny_vm_x86"]
    assert worst.split()[1:] == list(map(str, expected))
    seen = {each["exit_reason"]: each["calls"] for each in Lines(everything).rows("kvm-exit")}
    kept = sum(each["calls"] for each in lines.rows("bpf:kvm_exit"))
    assert seen["io"] == 23 and sum(seen.values()) == kept + lines.summary["below_threshold"]


def test_exits_are_filtered_in_the_kernel(traced_vm):
    lines = traced_vm("kvm-exit --filter exit_reason==0x78 --perins", "io=9 hlt=7 io=1")
    rows = [(row["comm"], row["exit_reason"], row["calls"]) for row in lines.rows("kvm-exit")]
    assert rows == [("tiny_vm_x86", "hlt", 7)]
    assert not lines.of_type("notice")


def test_page_tables_are_followed(guest):
    """The VM is still there when the run ends, and so are its pages."""
    script = f"""{WITH_KVM} set -e; rm -f gate; mkfifo gate; : > said; : > err
        {TINY_VM} pause touch=5 mmio=2 pause < gate >> said & vm=$!
        exec 5> gate
        until grep -q ready said; do sleep 0.05; done
        {RINGSIDE} kvmmmu -p $vm --spte --mmio --detail --json -v 2>> err < /dev/null & tracer=$!
        until grep -q 'with rings of' err; do kill -0 $tracer; sleep 0.05; done
        echo >&5
        until [ $(grep -c ready said) = 2 ]; do sleep 0.05; done
        kill -INT $tracer; wait $tracer; echo >&5; wait $vm"""
    lines = Lines(guest.run(script, check=True).stdout)
    [row] = lines.rows("kvmmmu")
    assert (row["level2"], row["level1"], row["zap_page"]) == (2, 7, 0)
    assert (row["set_spte"], row["mmio_spte"]) == (6, 2)
    leaves = [page for page in lines.rows("kvmmmu-pages") if page["level"] == 1]
    assert [(page["gfn"], page["set_spte"], page["mmio_spte"]) for page in leaves] == [
        *((hex(i * 512), 1, 0) for i in range(6)),
        ("0xc0000", 0, 2),
    ]


def test_zapped_pages_are_gone(traced_vm):
    [row] = traced_vm("kvmmmu", "touch=3 remap touch=2").rows("kvmmmu")
    roots = row["level5"] + row["level4"]
    assert row["created"] == row["zap_page"] + roots >= 7 + 2 * 3
    assert row["level3"] == row["level2"] == row["level1"] == 0

"""The commands for hardware counters, with a sysfs in which the kernel's software PMU plays a core.

Its events are page faults and the CPU clock, so the whole path has known answers.
"""

import shlex

import pytest

from support import BUILD, RINGSIDE, Lines, ringside, run

DEVICES = "/sys/bus/event_source/devices"
TOUCH = BUILD / "tests" / "touch_pages"
CLOCK, FAULTS, DUMMY = "config=0", "config=2", "config=9"
PAGES = 3000
START_UP = 400  # faults, at most
CORE = {
    "cpu/type": "1",
    "cpu/caps/pmu_name": "Tremont",
    "cpu/events/cpu-cycles": CLOCK,
    "cpu/events/ref-cycles": CLOCK,
    "cpu/events/instructions": FAULTS,
    "cpu/events/cache-references": FAULTS,
    "cpu/events/cache-misses": DUMMY,
    "cpu/events/mem-loads": FAULTS,
    "cpu/events/mem-loads-aux": CLOCK,
    "cpu/events/mem-stores": FAULTS,
    # These turn the split locks of Intel's Tremont, event=0x63,edge=1, into page faults.
    "cpu/format/event": "config1:0-7",
    "cpu/format/edge": "config:1",
    "cpu/format/ldlat": "config1:0-15",
    "msr/type": "1",
    "msr/events/tsc": CLOCK,
}


@pytest.fixture
def pretending(tmp_path):
    """Words that run the command after them with that sysfs, as an Intel machine."""
    for name, text in CORE.items():
        (tmp_path / "devices" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "devices" / name).write_text(text + "\n")
    (tmp_path / "modalias").write_text("cpu:type:x86,ven0000fam0006mod0086:feature:\n")
    mounts = (
        f"mount --bind {tmp_path}/devices {DEVICES} && "
        f"mount --bind {tmp_path}/modalias /sys/devices/system/cpu/modalias"
    )
    return ["unshare", "--mount", "sh", "-c", mounts + ' && exec "$@"', "sh"]


@pytest.fixture
def touching(pretending, tmp_path):
    """Runs a command over touch_pages. A replay, without that sysfs, must repeat its lines."""

    def measure(command, *words, workload=(TOUCH, PAGES), live=()):
        file, words = tmp_path / "run.rs", [command, "--json", "-i", "1h", *words]
        out = run(*pretending, RINGSIDE, *words, *live, "--record", file, "--", *workload).stdout
        assert ringside(*words, "--replay", file).stdout == out
        return Lines(out)

    return measure


@pytest.mark.parametrize(
    "command",
    ["hwstat", "llcstat", "tlbstat", "cpu-util", "split-lock", "ldlat-loads", "ldlat-stores"],
)
def test_with_no_pmu_it_says_so(command):
    hidden = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {DEVICES} && exec "$@"', "sh"]
    done = run(*hidden, RINGSIDE, command, status=1)
    assert f"{command} needs hardware counters, and this machine has no PMU" in done.stderr


def test_a_group_counts_a_workload_and_its_children(touching):
    twice = ("sh", "-c", f"{TOUCH} {PAGES}; {TOUCH} {PAGES}")
    (row,) = touching("hwstat", workload=twice).rows("hwstat")
    assert 2 * PAGES <= row["instructions"] < 2 * PAGES + 3 * START_UP
    assert row["cycles"] > row["instructions"] and row["run_percent"] == pytest.approx(100, abs=1)
    (row,) = touching("hwstat", "--exclude-user").rows("hwstat")
    assert row["instructions"] < START_UP


def test_llcstat(touching):
    (row,) = touching("llcstat").rows("llcstat")
    assert PAGES <= row["references"] < PAGES + START_UP
    assert (row["misses"], row["hit_percent"]) == (0, 100)


def test_a_clock_that_never_halts_is_fully_busy(guest, pretending):
    words = [*pretending, RINGSIDE, "cpu-util", "--json", "-i", "1h", "--duration", "500ms"]
    rows = Lines(guest.run(shlex.join(words), check=True).stdout).rows("cpu-util")
    assert [row["cpu"] for row in rows] == [0, 1, 2, 3]
    assert sorted(row["busy_percent"] for row in rows)[1] == pytest.approx(100, abs=25)


def test_split_lock_counts_and_samples(touching):
    lines = touching("split-lock", "-T", 1, "--exclude-kernel")
    (row,), sites = lines.rows("split-lock"), lines.rows("split-lock-sites")
    assert (sites[0]["symbol"], sites[0]["samples"]) == ("touch_each", PAGES)
    assert sum(site["samples"] for site in sites) == row["split_locks"]


@pytest.mark.parametrize("command", ["ldlat-loads", "ldlat-stores"])
def test_ldlat_samples_have_their_addresses_and_stacks(touching, command):
    lines = touching("trace", "-e", f"{command}/-T 1 -g/", live=("--unwind", "fp"))
    mine = [e for e in lines.events if e["stack"][0]["symbol"] == "touch_each"]
    addresses = [int(event["fields"]["address"], 16) for event in mine]
    assert addresses == [addresses[0] + 4096 * page for page in range(PAGES)]
    assert {(e["fields"]["source"], e["fields"]["cycles"]) for e in mine} == {("unknown", 0)}
    (row,) = touching(command, "-T", 1).rows(command)
    assert PAGES <= row["samples"] < PAGES + START_UP


def test_split_lock_makes_its_own_for_a_test(guest, pretending):
    """Only ever in the guest: on real hardware it stalls every core."""
    words = [*pretending, RINGSIDE, "split-lock", "--test", "--json", "--duration", "1.5s"]
    lines = Lines(guest.run(shlex.join(words), check=True).stdout)
    assert lines.summary["made"] > 0
    assert {row["cpu"] for row in lines.rows("split-lock")} == {0, 1, 2, 3, None}

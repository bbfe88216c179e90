"""USDT probes in programs of our own, whose arguments are known: tests/programs/usdt."""

import shutil
import signal

import pytest

from support import BUILD, RINGSIDE, Lines, read_tracefs, read_until, ringside, ringside_json

PROGRAMS = BUILD / "tests" / "programs" / "usdt"
PIE = PROGRAMS / "pie"
TEXT = 'say "hi"\x1b[2J'
EXPECTED = [
    ("none", []),
    ("sizes", [-1, 255, -300, 65535, -70000, 4000000000]),
    ("constants", [5, -5, 4000000000]),
    ("memory", [-42, -77, 6]),
    ("site", [1, 100]),
    ("site", [2, -3]),
    ("site", [3, -77]),
    ("widths", [200]),
    ("widths", [4000000000]),
    ("guarded", [7]),
]


def selector(name, file=PIE, templates=""):
    return f'usdt:ringside_test:{name}@"{file}" {templates}'.strip()


def own_fields(event):
    return {k: v for k, v in event["fields"].items() if not k.startswith(("common_", "__"))}


def hits(lines):
    return [(e["event"].split(":")[-1], list(own_fields(e).values())) for e in lines.events]


@pytest.mark.parametrize("build", ["pie", "unoptimised", "no_pie", "lld", "i386", "with_library"])
def test_arguments_of_every_form(build):
    file = "libfire" if build == "with_library" else PROGRAMS / build
    events = ",".join(selector(name, file) for name in dict(EXPECTED))
    assert hits(ringside_json("trace", "-e", events, "--", PROGRAMS / build)) == EXPECTED


def test_templates_name_and_follow_pointers_and_filter():
    text = selector("text", templates="words=%s:string second=+4(%s):s32 number=%s")
    events = f"{text},usdt:site@pie/arg2<0/alias=low/"
    lines = ringside_json("trace", "-e", events, "--", PIE)
    assert own_fields(lines.events[0]) == {"words": TEXT, "second": -42, "number": -9}
    assert [own_fields(event)["arg1"] for event in lines.events[1:]] == [2, 3]
    out = ringside("trace", "-e", text, "--", PIE).stdout
    assert 'words="say "hi"\\x1b[2J" second=-42 number=-9' in out and "\x1b" not in out


def test_an_argument_that_cannot_be_fetched_is_left_out_with_a_warning():
    done = ringside("trace", "-e", selector("indexed"), "--", PIE)
    assert "arg1 of ringside_test:indexed is left out" in done.stderr
    assert "arg2=1" in done.stdout and "arg1" not in done.stdout


@pytest.mark.parametrize("build", ["pie", "lld_packed"])
def test_the_semaphore_is_raised_only_while_tracing(start, build):
    program = start(PROGRAMS / build, "wait").ready()

    def one_round():
        program.go()
        return read_until(program.stdout, "ready")

    assert "semaphore 0" in one_round()
    event = f"usdt:guarded@{build}"
    tracer = start(RINGSIDE, "trace", "-v", "--json", "-e", event, "-p", program.pid).tracing()
    assert ("misses its semaphore" in tracer.early_messages) == (build == "lld_packed")
    assert "semaphore 0" not in one_round()
    assert hits(Lines(tracer.finish(signal.SIGINT)[0])) == [("guarded", [7])]
    assert "semaphore 0" in one_round()


def test_list_needs_no_privileges_and_mistakes_are_explained(tmp_path):
    names = [*dict(EXPECTED), "text", "indexed"]
    listed = ringside("usdt", "list", PIE).stdout.split()
    assert sorted(listed) == sorted(f"ringside_test:{name}@{PIE}" for name in names)
    sites = ringside_json("usdt", "list", f"si?e@{PIE}").of_type("usdt")
    assert [site["arguments"][0] for site in sites] == ["-4@$1", "-4@$2", "-4@$3"]
    one = ringside("usdt", "list", "-v", f"{PIE}@{sites[1]['address']}").stdout
    assert one == f"ringside_test:site@{PIE}@{sites[1]['address']} semaphore -4@$2 -4@$-3\n"

    cut = tmp_path / "cut short"
    cut.write_bytes(PIE.read_bytes()[:5000])
    for words, expected in [
        (["usdt", "list", f"ringside_test:sizse@{PIE}"], "did you mean 'ringside_test:sizes'?"),
        (["usdt", "list", __file__], "not an ELF file"),
        (["usdt", "list", cut], "cut short"),
        (["usdt", "list", "true"], "has no USDT probes"),
        (["usdt", "show", PIE], "add, del or list"),
        (["trace", "-e", f"usdt:a:b@{PIE}", "true"], "quote the path"),
        (["trace", "-e", selector("s*"), "true"], "means both"),
        (["trace", "-e", selector("none", templates="a=%s"), "true"], "has only 0 arguments"),
    ]:
        assert expected in ringside(*words, status=2).stderr
    assert "ringside_test" not in read_tracefs("uprobe_events")


def test_added_events_last_until_they_are_deleted(guest, tmp_path):
    """In the guest, so that a failure leaves nothing on this machine."""
    shutil.copy(PIE, tmp_path / "pie")
    done = guest.run(
        f"""
        set -e
        cp {tmp_path}/pie /tmp/one; cp /tmp/one /tmp/two; cd /tmp
        count() {{ echo "count $({RINGSIDE} list ringside_test: 2> /dev/null | wc -l)"; }}
        {RINGSIDE} usdt add site@one 'text@./one words=%s:string' guarded@one site@two site@one
        ! {RINGSIDE} usdt add none@one 'sizes@one a=%s:nonsense' || exit 1
        ! {RINGSIDE} usdt add 'text@one other=%s' || exit 1
        count
        {RINGSIDE} usdt del two > /dev/null
        {RINGSIDE} trace --json -e 'ringside_test:*' -- sh -c './one; ./two'
        rm one
        {RINGSIDE} usdt del 'ringside_test:*@/tmp/one' > /dev/null
        count
        ! {RINGSIDE} usdt del two || exit 1""",
        check=True,
    )
    out = done.stdout.decode()
    assert out.split()[:4] == [
        f"ringside_test:{probe}" for probe in ("site@one", "text@./one", "guarded@one", "site@two")
    ]
    assert [line for line in out.split("\n") if line.startswith("count")] == ["count 3", "count 0"]
    assert hits(Lines(out)) == [("text", [TEXT]), *EXPECTED[4:7], ("guarded", [7])]
    for message in (b"the kernel refused", b"with other arguments", b"no such probe"):
        assert message in done.stderr

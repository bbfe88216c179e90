"""Runs clang-tidy on every compiled file, except those whose inputs have passed before.

Nearly all of its time goes to library headers, so the files of a target are checked as one unit.
With --deep the static analyser runs too, which doubles the time. It looks inside included files if
the unit's name contains "UnifiedSource".
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ringside" / "tidy"
ANALYSER_CHECKS = ",".join(
    f"clang-analyzer-{group}.*" for group in ("core", "cplusplus", "deadcode", "unix")
)
SHALLOW_ANALYSIS = ["-Xclang", "-analyzer-config", "-Xclang", "mode=shallow"]


@dataclass
class Unit:
    compiled: list[Path]
    sources: list[Path]
    flags: tuple[str, ...]


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def resolve(folder: Path, name: str) -> Path:
    return (folder / name).resolve()


def inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """What the compiler read for each source, from Ninja's log of the last build."""
    inputs: dict[Path, list[Path]] = {}
    for block in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        paths = [resolve(build, line.strip()) for line in block.splitlines()[1:]]
        if paths and "(VALID)" in block:
            inputs[paths[0]] = paths
    return inputs


def units(build: Path) -> list[Unit]:
    """The largest first, so that none is left to run alone at the end."""
    targets: dict[tuple[str, tuple[str, ...]], Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o")
        compiled = Path(entry["file"]).resolve()
        sources = [compiled]
        if compiled.parent.name == "Unity":
            sources = [Path(name) for name in re.findall(r'#include "(.*)"', compiled.read_text())]
        if written := [source for source in sources if build not in source.parents]:
            flags = tuple(words[1:output])
            target = words[output + 1].split(".dir/")[0]
            unit = targets.setdefault((target, flags), Unit([], [], flags))
            unit.compiled.append(compiled)
            unit.sources += written
    return sorted(targets.values(), key=lambda unit: -len(unit.sources))


def main(build: Path, deep: bool) -> int:
    inputs = inputs_by_source(build)
    tool = [output_of("clang-tidy", "--version").split("\n")[0], digest(ROOT / ".clang-tidy")]
    checks = ["--checks=" + ANALYSER_CHECKS] if deep else []
    PASSED.mkdir(parents=True, exist_ok=True)

    def check(unit: Unit) -> str:
        flags = [*unit.flags, *SHALLOW_ANALYSIS, "-Wno-unknown-warning-option"]
        paths = dict.fromkeys(path for compiled in unit.compiled for path in inputs[compiled])
        read = [digest(path) for path in paths if path.parent.name != "Unity"]
        key = "\n".join(tool + checks + flags + read).replace(str(ROOT), "")
        stamp = PASSED / hashlib.sha256(key.encode()).hexdigest()
        if stamp.exists():
            return "cached"
        unified = build / f"UnifiedSource-{stamp.name[:16]}.cc"
        unified.write_text("".join(f'#include "{source}"\n' for source in unit.sources))
        # Warnings are g++'s job.
        done = subprocess.run(
            ["clang-tidy", "--quiet", *checks, unified, "--", *flags, "-w"],
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        unified.unlink()
        if done.returncode != 0:
            print(done.stdout, flush=True)
            return "failed"
        stamp.touch()
        return "checked"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, units(build)))
    print(", ".join(f"{results.count(kind)} {kind}" for kind in ("checked", "cached", "failed")))
    return int("failed" in results)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), "--deep" in sys.argv[2:]))

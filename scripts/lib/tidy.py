"""Runs clang-tidy on every compiled file, except those whose inputs have passed before.

Nearly all of its time goes to library headers, so files are checked in the units that they are
compiled in. The static analyser looks inside included files if the unit's name contains
"UnifiedSource".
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
from typing import Iterator

ROOT = Path(__file__).resolve().parents[2]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ringside" / "tidy"
SHALLOW_ANALYSIS = ["-Xclang", "-analyzer-config", "-Xclang", "mode=shallow"]


@dataclass
class Unit:
    compiled: Path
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


def units(build: Path) -> Iterator[Unit]:
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        compiled = Path(entry["file"]).resolve()
        sources = [compiled]
        if compiled.parent.name == "Unity":
            sources = [Path(name) for name in re.findall(r'#include "(.*)"', compiled.read_text())]
        if written := [source for source in sources if build not in source.parents]:
            yield Unit(compiled, written, tuple(words[1 : words.index("-o")]))


def main(build: Path) -> int:
    inputs = inputs_by_source(build)
    tool = [output_of("clang-tidy", "--version").split("\n")[0], digest(ROOT / ".clang-tidy")]
    PASSED.mkdir(parents=True, exist_ok=True)

    def check(unit: Unit) -> str:
        flags = [*unit.flags, *SHALLOW_ANALYSIS, "-Wno-unknown-warning-option"]
        read = [digest(path) for path in inputs[unit.compiled] if path.parent.name != "Unity"]
        key = "\n".join(tool + flags + read).replace(str(ROOT), "")
        stamp = PASSED / hashlib.sha256(key.encode()).hexdigest()
        if stamp.exists():
            return "cached"
        unified = build / f"UnifiedSource-{stamp.name[:16]}.cc"
        unified.write_text("".join(f'#include "{source}"\n' for source in unit.sources))
        done = subprocess.run(
            ["clang-tidy", "--quiet", unified, "--", *flags],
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
    sys.exit(main(Path(sys.argv[1]).resolve()))

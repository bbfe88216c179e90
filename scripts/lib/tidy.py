"""Runs clang-tidy on every compiled file, except those whose inputs have passed before."""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ringside" / "tidy"


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """What the compiler read for each source, from Ninja's log of the last build."""
    inputs: dict[Path, list[Path]] = {}
    resolve = functools.cache(lambda name: (build / name).resolve())
    for block in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        paths = [resolve(line.strip()) for line in block.splitlines()[1:]]
        if paths and "(VALID)" in block:
            inputs[paths[0]] = paths
    return inputs


def main(build: Path) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): str(entry["command"]) for entry in entries}
    sources = sorted(path for path in commands if build not in path.parents)
    inputs = inputs_by_source(build)
    tool = output_of("clang-tidy", "--version").split("\n")[0]
    PASSED.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> str:
        settings = [folder / ".clang-tidy" for folder in source.parents]
        read = inputs[source] + [path for path in settings if path.exists()]
        key = [tool, commands[source].replace(str(ROOT), ""), *map(digest, read)]
        stamp = PASSED / hashlib.sha256("\n".join(key).encode()).hexdigest()
        if stamp.exists():
            return "cached"
        done = subprocess.run(["clang-tidy", "--quiet", "-p", build, source], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if done.returncode != 0:
            print(done.stdout, flush=True)
            return "failed"
        stamp.touch()
        return "checked"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, sources))
    print(", ".join(f"{results.count(kind)} {kind}" for kind in ("checked", "cached", "failed")))
    return int("failed" in results)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))

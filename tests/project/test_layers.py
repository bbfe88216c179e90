"""The rows of docs/architecture.md hold: a folder includes only itself and rows above it."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def rows():
    table = re.findall(
        r"^\| (\d) \| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.M
    )
    return {folder: int(row) for row, folder in table}


def includes():
    for path in sorted((ROOT / "src").rglob("*")):
        if path.suffix in (".h", ".cc"):
            folder = path.relative_to(ROOT / "src").parts[0]
            for included in re.findall(r'^#include "(\w+)/', path.read_text(), re.M):
                yield path.name, folder, included


def test_every_folder_has_a_row():
    assert set(rows()) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}


def test_a_folder_includes_only_rows_above_it():
    row = rows()
    assert [i for i in includes() if i[1] != i[2] and row[i[2]] >= row[i[1]]] == []


def test_commands_know_neither_the_kernel_nor_the_formats():
    assert [
        i for i in includes() if i[1] in ("analysis", "analyzers") and i[2] in ("kernel", "render")
    ] == []

"""Writing that is whole or absent, and the version stamp of everything that we store."""

import contextlib
import csv
import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError

FORMAT = 1


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A hidden place to make a file or folder, which takes the name `path` once it is complete."""
    draft = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove(draft)
    try:
        yield draft
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        replaced = path.with_name(f".{path.name}.replaced")
        if path.is_dir():  # a rename cannot replace a folder
            _remove(replaced)
            path.rename(replaced)
        draft.replace(path)
        _remove(replaced)
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def is_vacant(folder: Path) -> bool:
    """Whether writing there could overwrite nothing but hidden files."""
    if not folder.is_dir():
        return not folder.exists()
    return all(path.name.startswith(".") for path in folder.iterdir())


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **content}, indent=1) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    return parse_json(path.read_bytes(), path)


def parse_json(text: bytes, path: Path) -> dict[str, Any]:
    try:
        content = json.loads(text)
        newer = content["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; restore it from a copy.") from None
    if newer:
        raise InputError(
            f"{path} has format {content['format']}, and this tpgan reads up to {FORMAT}; "
            "upgrade tpgan."
        )
    return content


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        csv.writer(file).writerows(map(as_text, row) for row in itertools.chain([header], rows))


def as_text(cell: object) -> object:
    """A spreadsheet would run a name such as =1+1.jpg."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell

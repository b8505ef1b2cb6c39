"""Our own file formats: atomic writes, versioned JSON, arrays, and CSV for spreadsheets."""

import contextlib
import csv
import io
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import DamagedError, InputError

FORMAT = 1
LOCK = ".tpgan.lock"
Arrays = dict[str, np.ndarray]


@contextlib.contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """A hidden place beside `path` for work in progress. It is removed afterwards."""
    draft = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove(draft)
    try:
        yield draft
    finally:
        _remove(draft)


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A place to make a file or a new folder, which takes the name `path` once it is complete."""
    with scratch(path) as draft:
        yield draft
        flush_to_disk(draft)
        draft.replace(path)


def flush_to_disk(path: Path) -> None:
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def is_vacant(folder: Path) -> bool:
    """Whether the folder is absent, or holds only hidden files such as .git."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    return all(path.name.startswith(".") for path in folder.iterdir())


def encode_json(content: Mapping[str, Any]) -> bytes:
    return (json.dumps({"format": FORMAT, **content}, indent=1) + "\n").encode()


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_bytes(encode_json(content))


def parse_json(text: bytes, path: Path, schema: Mapping[str, Any], remedy: str) -> dict[str, Any]:
    """`schema` gives each required field's type, as a class, a [type] or a schema of its own."""
    try:
        content = json.loads(text)
    except ValueError:
        content = None
    if _fits(content, {"format": int}) and content["format"] > FORMAT:
        raise InputError(
            f"{path} has format {content['format']}, and this tpgan reads up to {FORMAT}; "
            "upgrade tpgan."
        )
    if not _fits(content, {"format": int, **schema}):
        raise DamagedError(path, remedy)
    return content


def _fits(value: Any, schema: Any) -> bool:
    if isinstance(schema, list):
        return isinstance(value, list) and all(_fits(item, schema[0]) for item in value)
    if isinstance(schema, dict):
        return isinstance(value, dict) and all(_fits(value.get(k), x) for k, x in schema.items())
    return isinstance(value, schema)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """An .npz file has checksums, and cannot run code when it is read."""
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def read_arrays(path: Path, remedy: str, only: Sequence[str] = ()) -> Arrays:
    try:
        with np.load(path) as file:
            return {name: file[name] for name in only or file}
    except MemoryError, PermissionError:  # the file itself may be sound
        raise
    except Exception:  # zipfile, zlib and NumPy's header parser each fail in several ways
        raise DamagedError(path, remedy) from None


def encode_csv(rows: Iterable[Sequence[object]], first: bool = True) -> bytes:
    """The `first` part of a file starts with a byte order mark, which Excel needs for UTF-8."""
    csv.writer(text := io.StringIO()).writerows(map(as_text, row) for row in rows)
    return text.getvalue().encode("utf-8-sig" if first else "utf-8", "backslashreplace")


def as_text(cell: object) -> object:
    """A spreadsheet would run a name such as =1+1.jpg."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell

"""The files of a prepared folder: reading them, and replacing ours while keeping all others."""

import contextlib
import dataclasses
import shutil
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import DamagedError, InputError
from data_pipeline.sources.listing import Pair
from data_pipeline.storage import files

DESCRIPTION, INDEX, RECORDS = "dataset.json", "index.npz", "records"
SKIPPED, CONTACT_SHEET = "skipped.csv", "contact_sheet.png"
REBUILD = "run tpgan.prepare --overwrite"
_RECORD_FILES = ("dataset_info.json", "features.json", "faces-*.tfrecord-[0-9]*")
_SCHEMA = {
    "origin": {
        **dict.fromkeys(("source", "protocol", "detector", "files"), str),
        **dict.fromkeys(("image_size", "gallery_illumination", "people"), int),
    },
    "detector": str,
    "content": str,
    "skipped": int,
    "expected": dict,
}


@dataclasses.dataclass(slots=True)
class Row:
    split: str
    person: str  # collection/subject
    name: str
    yaw: float
    gender: str
    target: int = -1  # the row of this capture's frontal
    gallery: bool = False
    digest: str = ""
    shard: str = ""
    offset: int = 0


def _table(kind: type, rows: Sequence[object]) -> np.ndarray:
    types = typing.get_type_hints(kind)
    columns = [np.array([getattr(x, name) for x in rows], type_) for name, type_ in types.items()]
    return np.rec.fromarrays(columns, formats=None, names=list(types))


def write_index(path: Path, photos: list[Row], missed: list[Row], pairs: list[Pair]) -> None:
    np.savez_compressed(
        path, photos=_table(Row, photos), missed=_table(Row, missed), pairs=_table(Pair, pairs)
    )


def read_index(folder: Path) -> files.Arrays:
    index = {"pairs": _table(Pair, [])} | files.read_arrays(folder / INDEX, REBUILD)
    for name, kind in (("photos", Row), ("missed", Row), ("pairs", Pair)):
        if name not in index or index[name].dtype.names != tuple(typing.get_type_hints(kind)):
            raise DamagedError(folder / INDEX, REBUILD)
    return index


def read_description(folder: Path) -> dict[str, Any]:
    if not (path := folder / DESCRIPTION).is_file():
        raise InputError(f"--data_dir: {folder} holds no prepared data; run tpgan.prepare first.")
    return files.parse_json(path.read_bytes(), path, _SCHEMA, REBUILD)


def is_prepared(folder: Path) -> bool:
    """Whether we made this folder. Either of two files tells, since one may be damaged."""
    for read in (read_description, read_index):
        with contextlib.suppress(InputError):
            return bool(read(folder))
    return False


def _our_files(folder: Path) -> list[Path]:
    records = [path for pattern in _RECORD_FILES for path in (folder / RECORDS).glob(pattern)]
    return [
        folder / DESCRIPTION,
        folder / SKIPPED,
        folder / CONTACT_SHEET,
        *records,
        folder / INDEX,
    ]


@contextlib.contextmanager
def rewriting(folder: Path) -> Iterator[Path]:
    """A draft folder. When it is complete, its files replace those that we wrote in `folder`."""
    if not folder.exists():
        with files.atomic(folder) as draft:
            yield draft
        return
    with files.scratch(folder / "tpgan") as draft:
        yield draft
        files.flush_to_disk(draft)
        # The index goes first and comes back last, so a mix of old and new files never opens.
        for path in reversed(_our_files(folder)):
            path.unlink(missing_ok=True)
        (folder / RECORDS).mkdir(exist_ok=True)
        for path in _our_files(draft):
            shutil.move(path, folder / path.relative_to(draft))

"""Prepared datasets as tables: which photos there are, and which of them form a sample."""

import dataclasses
import hashlib
import itertools
import typing
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.sources.listing import SPLITS
from data_pipeline.storage import files

DESCRIPTION, INDEX, RECORDS = "dataset.json", "index.npz", "records"
_SAME_ANGLE = 15  # how far a triple's left and right views may differ, in degrees


@dataclasses.dataclass(slots=True)
class Row:
    split: str
    person: str
    name: str
    yaw: float
    gender: str
    target: int = -1  # the row of this capture's frontal
    gallery: bool = False
    digest: str = ""
    shard: str = ""
    offset: int = 0


def write_index(path: Path, photos: list[Row], missed: list[Row]) -> None:
    def table(rows: list[Row]) -> np.ndarray:
        types = typing.get_type_hints(Row)
        columns = [np.array([getattr(x, name) for x in rows], kind) for name, kind in types.items()]
        return np.rec.fromarrays(columns, formats=None, names=list(types))

    np.savez_compressed(path, photos=table(photos), missed=table(missed))


class Dataset:
    """One or several prepared folders as one table, `photos`, whose columns are those of `Row`.

    `missed` has the photos that could not be used, so that evaluation can count them.
    """

    def __init__(self, *folders: str | Path) -> None:
        self.folders = list(dict.fromkeys(Path(folder).resolve() for folder in folders))
        self.descriptions: list[dict[str, Any]] = []
        self.shards: list[Path] = []
        photos: list[np.ndarray] = []
        missed, shard_numbers = [], []
        for folder in self.folders:
            description, table, lost = _open(folder)
            table["target"] += sum(map(len, photos))
            names, numbers = np.unique(table["shard"], return_inverse=True)
            shard_numbers.append(numbers + len(self.shards))
            for name, last in dict(zip(table["shard"], table["offset"], strict=True)).items():
                if not (shard := folder / RECORDS / name).is_file() or shard.stat().st_size <= last:
                    raise InputError(f"{shard} is missing or cut; run tpgan.prepare --overwrite.")
            self.shards += [folder / RECORDS / name for name in names]
            self.descriptions.append(description)
            photos.append(table)
            missed.append(lost)
        self.photos, self.missed = np.concatenate(photos), np.concatenate(missed)
        self.folder_numbers = np.repeat(range(len(photos)), list(map(len, photos)))
        self.shard_numbers = np.concatenate(shard_numbers)
        self.image_size: int = min(entry["origin"]["image_size"] for entry in self.descriptions)
        self.contents: list[str] = [entry["content"] for entry in self.descriptions]
        if both := set(self.people("train")) & {*self.people("validation"), *self.people("test")}:
            raise InputError(
                f"Person {min(both)} trains in one --data_dir and is held out in another; "
                "use datasets whose splits agree."
            )

    def require_size(self, size: int) -> None:
        if self.image_size < size:
            raise InputError(
                f"--data_dir holds {self.image_size} px faces, and the model works at {size}; "
                f"prepare them with --image_size={size}."
            )

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.photos["split"] == split)

    def people(self, split: str) -> list[str]:
        return np.unique(self.photos["person"][self.rows(split)]).tolist()

    def views(self, split: str, min_yaw: float = 0, max_yaw: float = np.inf) -> np.ndarray:
        rows = self.rows(split)
        angles = abs(self.photos["yaw"][rows])
        return rows[(min_yaw <= angles) & (angles <= max_yaw)]

    def probes(self, split: str) -> np.ndarray:
        """Every photo that is not a target."""
        rows = self.rows(split)
        return rows[self.photos["target"][rows] != rows]

    def targets(self, split: str) -> np.ndarray:
        return np.unique(self.photos["target"][self.rows(split)])

    def gallery(self, split: str) -> np.ndarray:
        """One frontal per person, in the order of `people`: the protocol's, or else the first."""
        rows = self.targets(split)
        rows = rows[np.argsort(~self.photos["gallery"][rows], stable=True)]
        return rows[np.unique(self.photos["person"][rows], return_index=True)[1]]

    def mirror_pairs(self, views: np.ndarray) -> np.ndarray:
        """Rows [left, right] of one capture at about the same angle. Left: nose to image left."""
        yaws, targets, pairs = self.photos["yaw"], self.photos["target"], []
        sides = views[targets[views] != views]
        for _, group in itertools.groupby(sides, key=lambda row: targets[row]):
            capture = np.array(list(group))
            rights = capture[yaws[capture] > 0].tolist()
            for left in capture[yaws[capture] < 0]:
                gaps = abs(yaws[rights] + yaws[left])
                if rights and gaps.min() < _SAME_ANGLE:
                    pairs.append((left, rights.pop(gaps.argmin())))
        return np.array(pairs, int).reshape(-1, 2)

    def marks(self, rows: np.ndarray) -> set[str]:
        """Hashes of the rows' people and frontal photos: they tell if a model has seen someone."""
        people = np.unique(self.photos["person"][rows]).tolist()
        names = {hashlib.sha256(ascii(person).encode()).hexdigest()[:16] for person in people}
        return names | set(self.photos["digest"][self.photos["target"][rows]].tolist())

    def shortfall(self) -> str:
        """How the counts differ from those of a whole copy, where the protocol states them."""
        counts = {
            "train": len(self.rows("train")),
            "probes": len(self.probes("test")) + int((self.missed["split"] == "test").sum()),
            "gallery": int(self.photos["gallery"][self.rows("test")].sum()),
        }
        return ", ".join(
            f"{name} {counts[name]:,} of {expected:,}"
            for description in self.descriptions
            for name, expected in description["expected"].items()
            if counts[name] < expected
        )

    def angles(self, yaws: np.ndarray) -> np.ndarray:
        """Yaws as the poses of a table: labels as they are, estimates to the nearest 15."""
        labelled = len(np.unique(self.photos["yaw"])) <= 21 and not (self.photos["yaw"] % 0.5).any()
        return (yaws if labelled else np.round(yaws / 15) * 15) + 0.0

    def summary(self) -> str:
        """Counts by split and pose."""
        poses = self.angles(self.photos["yaw"])
        columns = np.unique(poses)
        lines = [["", "people", "photos", *(f"{pose:g}" for pose in columns)]]
        for split in SPLITS:
            rows = self.rows(split)
            by_pose = [(poses[rows] == pose).sum() for pose in columns]
            lines.append([split, *map(str, [len(self.people(split)), len(rows), *by_pose])])
        text = [f"{name:<10}" + "".join(f"{n:>7}" for n in cells) for name, *cells in lines]
        if shortfall := self.shortfall():
            text.append(f"This is a partial copy: {shortfall}.")
        return "\n".join(text)


def _open(folder: Path) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"--data_dir: {folder} holds no prepared data; run tpgan.prepare first.")
    description = files.read_json(folder / DESCRIPTION)
    try:
        with np.load(folder / INDEX) as index:
            return description, index["photos"], index["missed"]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{folder / INDEX} is damaged; run tpgan.prepare --overwrite.") from None

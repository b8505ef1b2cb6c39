"""Prepared datasets as tables: which photos there are, and which of them form a sample."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.records import store
from data_pipeline.sources.listing import BENCHMARKS, OWN_SOURCES, RENDERED, SPLITS

HELD_OUT = "all"  # as a split: validation and test together
_SAME_ANGLE = 15  # how far a triple's left and right views may differ, in degrees
_MAX_LABELLED_POSES = 21  # more distinct yaws than any multi-view set has must be estimates


class Dataset:
    """One or several prepared folders as one table, `photos`, whose columns are those of `Row`.

    `missed` has the photos that could not be used, so that evaluation can count them, and
    `pairs` has any verification protocol's `Pair` rows.
    """

    def __init__(self, *folders: str | Path) -> None:
        self.folders = list(dict.fromkeys(Path(folder).resolve() for folder in folders))
        self.descriptions: list[dict[str, Any]] = []
        self.shards: list[Path] = []
        photos: list[np.ndarray] = []
        missed, pairs, shard_numbers = [], [], []
        for folder in self.folders:
            description, index = store.read_description(folder), store.read_index(folder)
            table, records = index["photos"], folder / store.RECORDS
            table["target"] += sum(map(len, photos))
            names, numbers = np.unique(table["shard"], return_inverse=True)
            shard_numbers.append(numbers + len(self.shards))
            for name, last in dict(zip(table["shard"], table["offset"], strict=True)).items():
                if not (shard := records / name).is_file() or shard.stat().st_size <= last:
                    raise InputError(f"{shard} is missing or cut; {store.REBUILD}.")
            self.shards += [records / name for name in names]
            self.descriptions.append(description)
            photos.append(table)
            missed.append(index["missed"])
            pairs.append(index["pairs"])
        self.photos, self.missed = np.concatenate(photos), np.concatenate(missed)
        self.pairs = np.concatenate(pairs)
        self.folder_numbers = np.repeat(range(len(photos)), list(map(len, photos)))
        self.shard_numbers = np.concatenate(shard_numbers)
        self.image_size: int = min(entry["origin"]["image_size"] for entry in self.descriptions)
        self.contents: list[str] = [entry["content"] for entry in self.descriptions]
        self.sources: list[str] = [entry["origin"]["source"] for entry in self.descriptions]
        self.is_rendered = (np.array(self.sources) == RENDERED)[self.folder_numbers]  # by row
        self.has_pixel_targets = not {*self.sources} & {*BENCHMARKS}
        if len(self.folders) > 1 and (both := self.known_to(self.marks("train"), HELD_OUT)):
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

    def require_heads(self) -> None:
        for folder, description in zip(self.folders, self.descriptions, strict=True):
            origin = description["origin"]
            if origin["source"] != RENDERED and not origin.get("heads"):
                raise InputError(
                    f"--data_dir: {folder} holds aligned faces only, and this method trains on "
                    "whole heads; rebuild it with tpgan.prepare --heads --overwrite."
                )

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(in_split(self.photos, split))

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

    def marks(self, split: str) -> set[str]:
        """Hashes by which `known_to` recognises the split's people, wherever the data then lies.

        They are of each person's name and frontals. For a user's own collection there is also one
        of every photo, tagged with the collection's name.
        """
        own = self.photos[np.isin(self.sources, OWN_SOURCES)[self.folder_numbers]]
        tagged = {f"{x['person'].partition('/')[0]}/{x['digest']}" for x in own}
        digests = [self.photos["digest"][self.targets(split)], own["digest"][in_split(own, split)]]
        return _hashes(self.people(split)) | {*np.concatenate(digests).tolist()} | tagged

    def known_to(self, marks: Collection[str], split: str) -> list[str]:
        """The people of `split` who are among those of `marks`.

        A collection's name comes from its path, which changes with a move. So two collections
        that share a photo count as one.
        """
        marks, known = set(marks), set()
        tagged = [mark.split("/") for mark in marks if "/" in mark]
        for number in range(len(self.folders)):
            photos = self.photos[self.folder_numbers == number]
            digests = set(photos["digest"].tolist())
            is_own = self.sources[number] in OWN_SOURCES
            aliases = {name for name, digest in tagged if is_own and digest in digests}
            photos = photos[in_split(photos, split)]
            known |= {person for person, x in photos[["person", "digest"]].tolist() if x in marks}
            for person in set(photos["person"].tolist()):
                subject = person.partition("/")[2]
                if marks & _hashes([person, *(f"{name}/{subject}" for name in aliases)]):
                    known.add(person)
        return sorted(known)

    def shortfall(self) -> str:
        """How the counts differ from those of a whole copy, where the protocol states them."""
        counts = {
            "train": len(self.rows("train")),
            "probes": len(self.probes("test")) + int((self.missed["split"] == "test").sum()),
            "held-out probes": len(self.probes(HELD_OUT))
            + int(in_split(self.missed, HELD_OUT).sum()),
            "gallery": int(self.photos["gallery"][self.rows("test")].sum()),
            **{f"{name} pairs": n for name, n in Counter(self.pairs["protocol"].tolist()).items()},
        }
        return ", ".join(
            f"{name} {counts.get(name, 0):,} of {expected:,}"
            for description in self.descriptions
            for name, expected in description["expected"].items()
            if counts.get(name, 0) < expected
        )

    def angles(self, yaws: np.ndarray) -> np.ndarray:
        """Yaws as the poses of a table: labels as they are, estimates to the nearest 15."""
        labelled = (
            len(np.unique(self.photos["yaw"])) <= _MAX_LABELLED_POSES
            and not (self.photos["yaw"] % 0.5).any()
        )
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


def in_split(table: np.ndarray, split: str) -> np.ndarray:
    return table["split"] != "train" if split == HELD_OUT else table["split"] == split


def _hashes(people: Iterable[str]) -> set[str]:
    return {hashlib.sha256(ascii(person).encode()).hexdigest()[:16] for person in people}

"""Landmarks that users already have: .5pt, 68-point .pts, and CelebA's lists."""

import collections
import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath

import numpy as np

from data_pipeline.errors import InputError, PhotoError
from data_pipeline.faces import alignment
from data_pipeline.reading import images, tables

SUFFIXES = (".5pt", ".pts")


def read_points(path: Path) -> np.ndarray:
    """The five landmarks of a .5pt or .pts file. Both count pixels from 1."""
    body = tables.read_text(path).split("{")[-1].split("}")[0]
    rows = [_cells(line) for line in body.splitlines() if line.strip()]
    points = np.array([[tables.number(cell) for cell in row] for row in rows]) - 1
    if points.shape == (68, 2):
        points = np.array([points[36:42].mean(0), points[42:48].mean(0), *points[[30, 48, 54]]])
    if points.shape != (5, 2):
        raise ValueError("it must have 5 or 68 lines of x y")
    return points


def _cells(line: str) -> list[str]:
    """Commas separate cells only where nothing else does: they may mark decimals."""
    cells = re.split(r",?[\s;]+", line.strip())
    return cells if len(cells) > 1 else line.strip().split(",")


def read_list(path: Path) -> dict[PurePath, np.ndarray]:
    """A CelebA list, as text or CSV: after any heading, a file name and ten numbers a line."""
    entries = {}
    pattern = re.compile(r"(.+?\.[a-zA-Z]\w+)[\s,;]+([-+.\d].*?)[\s,;]*")
    for line, text in enumerate(tables.read_text(path).replace('"', "").splitlines(), 1):
        match = pattern.fullmatch(text.strip())
        try:
            if match and len(cells := _cells(match[2])) == 10:
                name = PurePath(match[1].replace("\\", "/"))
                entries[name] = np.reshape([tables.number(cell) for cell in cells], (5, 2))
            elif entries and re.search(r"\d", text):
                raise ValueError("expected a file name and ten numbers")
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}.") from None
    if not entries:
        raise InputError(f"{path} is no landmark list: each line needs a file name and 10 numbers.")
    return entries


class LandmarkFiles:
    """Finds a photo's landmarks in a list or a folder, or else in a file beside the photo."""

    def __init__(self, location: Path | None = None, only_photo: Path | None = None) -> None:
        self._location = location
        self._entries: dict[PurePath, np.ndarray | Path] = {}
        if location and not location.exists():
            raise InputError(f"--landmarks: {location} does not exist; check the path.")
        if location and location.is_dir():
            found = images.walk(location, SUFFIXES)
            self._entries = {path.relative_to(location): path for path in found}
        elif location and location.suffix.lower() in SUFFIXES:
            self._entries = {PurePath((only_photo or location).name): location}
        elif location:
            self._entries = dict(read_list(location))
        self._has_photos = functools.cache(_has_photos)
        self._by_stem = collections.defaultdict(list)
        for name in self._entries:
            self._by_stem[images.stem(Path(name))].append(name)

    def require_match(self, photos: Iterable[Path]) -> None:
        """Given landmarks that fit no photo at all are a mistake, not a reason to detect."""
        if self._location and not any(images.stem(photo) in self._by_stem for photo in photos):
            raise InputError(
                f"--landmarks: nothing in {self._location} is named like one of the photos; "
                "anna.jpg needs anna.5pt, anna.pts or a line for anna.jpg."
            )

    def source(self, photo: Path) -> np.ndarray | Path | None:
        """The points or the file that belong to `photo`."""
        stem = images.stem(photo)
        if (listed := self.listed(photo, stem)) is not None:
            return listed
        beside = (photo.with_name(stem + end) for s in SUFFIXES for end in (s, s.upper()))
        return next(filter(Path.is_file, beside), None)

    def listed(self, photo: Path, stem: str) -> np.ndarray | Path | None:
        """The entry called `stem` whose folders are most like the photo's."""
        if stem not in self._by_stem:
            return None
        folders = photo.absolute().parent.parts[::-1]

        def likeness(name: PurePath) -> tuple[int, int, bool]:
            shared = len(os.path.commonprefix([name.parent.parts[::-1], folders]))
            return shared, shared - len(name.parts), name.name == photo.name

        def is_for_a_neighbour(name: PurePath) -> bool:
            """Landmarks may mirror the photos' folders, where anna/1.5pt is not for ben/1.jpg."""
            folder = name.parent.name
            neighbour = photo.absolute().parent.parent / folder
            return folder not in ("", *folders[:1]) and self._has_photos(neighbour)

        names = [name for name in self._by_stem[stem] if not is_for_a_neighbour(name)]
        if names:
            best, *others = sorted(names, key=likeness, reverse=True)
            if others and likeness(best) == likeness(others[0]):
                raise PhotoError(photo, f"both {best} and {others[0]} may be its landmarks")
            return self._entries[best]
        return None


def _has_photos(folder: Path) -> bool:
    return folder.is_dir() and any(images.walk(folder))


def load(source: object, photo: object, image: np.ndarray) -> np.ndarray:
    """The checked landmarks that `source` holds or names."""
    source = Path(source) if isinstance(source, str) else source
    origin = source.name if isinstance(source, Path) else "the given points"
    try:
        given = read_points(source) if isinstance(source, Path) else source
        points = alignment.check_landmarks(given)
    except (ValueError, OSError) as error:
        raise PhotoError(photo, f"cannot use {origin}: {error}") from None
    middle = points.mean(0)
    if (middle < 0).any() or (middle > image.shape[1::-1]).any():
        raise PhotoError(photo, f"cannot use {origin}: the landmarks lie outside the photo")
    return alignment.image_left_first(points)

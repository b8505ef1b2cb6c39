"""Landmarks that users already have: .5pt, 68-point .pts, and CelebA's lists."""

import collections
import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

import numpy as np

from data_pipeline.errors import InputError, PhotoError
from data_pipeline.faces import alignment
from data_pipeline.reading import images, tables

if TYPE_CHECKING:  # it loads TensorFlow
    from data_pipeline.faces.detection.detector import Detector

SUFFIXES = (".5pt", ".pts")
_FEATURES = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
POINT_COLUMNS = tuple(f"{feature}_{axis}" for feature in _FEATURES for axis in "xy")
_SPELLINGS = (
    "lefteye|eyeleft|leye|le",
    "righteye|eyeright|reye|re",
    "nose|nosetip|n",
    "leftmouth|mouthleft|lmouth|lm|ml",
    "rightmouth|mouthright|rmouth|rm|mr",
)


def point_column(name: str) -> str | None:
    """Which of POINT_COLUMNS a heading such as lefteye_x, mouth_left_y or x1 stands for."""
    letters = name.replace("_", "").replace("corner", "")
    for number, (feature, spellings) in enumerate(zip(_FEATURES, _SPELLINGS, strict=True), 1):
        if match := re.fullmatch(
            f"(?:{spellings}|{number})([xy])|([xy])(?:{spellings}|{number})", letters
        ):
            return f"{feature}_{match[1] or match[2]}"
    return None


def read_points(path: Path) -> np.ndarray:
    """The five landmarks of a .5pt or .pts file. Both count pixels from 1."""
    body = tables.read_text(path).split("{")[-1].split("}")[0]
    rows = [_cells(line) for line in body.splitlines() if line.strip()]
    points = np.array([[tables.number(cell) for cell in row] for row in rows]) - 1
    if points.shape == (68, 2):
        points = np.array([points[36:42].mean(0), points[42:48].mean(0), *points[[30, 48, 54]]])
    if points.shape == (39, 2):
        raise ValueError(
            "it has Menpo's 39 profile points, which we do not read; "
            "give five points, or remove the file to have them detected"
        )
    if points.shape != (5, 2):
        raise ValueError("it must have 5 or 68 lines of x y")
    return points


def _cells(line: str) -> list[str]:
    """Commas separate cells only where nothing else does: they may mark decimals."""
    cells = re.split(r",?[\s;]+", line.strip())
    return cells if len(cells) > 1 else line.strip().split(",")


def read_list(path: Path) -> dict[PurePath, np.ndarray]:
    """A CelebA list, as text or CSV: after any heading, a file name and ten numbers a line."""
    entries, order = {}, list(range(10))
    pattern = re.compile(r"(.+?\.[a-zA-Z]\w+)[\s,;]+([-+.\d].*?)[\s,;]*")
    for line, text in enumerate(tables.read_text(path).replace('"', "").splitlines(), 1):
        match = pattern.fullmatch(text.strip())
        try:
            if match and len(cells := _cells(match[2])) == 10:
                name = PurePath(match[1].replace("\\", "/"))
                entries[name] = np.reshape([tables.number(cells[n]) for n in order], (5, 2))
            elif entries and re.search(r"\d", text):
                raise ValueError("expected a file name and ten numbers")
            elif not entries:
                order = _column_order(text) or order
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}.") from None
    if not entries:
        raise InputError(f"{path} is no landmark list: each line needs a file name and 10 numbers.")
    return entries


def _column_order(heading: str) -> list[int] | None:
    """Where each of POINT_COLUMNS stands among the ten numbers, if this line names them."""
    cells = re.split(r"[,;\t]" if re.search(r"[,;\t]", heading) else r"\s", heading)
    names = [name for name in map(tables.column_name, cells) if name][-10:]
    if len(names) < 10 or not all(re.search("[xy]", name) for name in names):
        return None  # a title or a count
    if "x0" in names:  # counted from 0
        names = [re.sub(r"\d", lambda digit: str(int(digit[0]) + 1), name) for name in names]
    columns = list(map(point_column, names))
    if set(columns) != set(POINT_COLUMNS):
        raise ValueError(f"the columns' order is unclear; name them {', '.join(POINT_COLUMNS)}")
    return list(map(columns.index, POINT_COLUMNS))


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

    def source(
        self, photo: Path, known: np.ndarray | Path | None = None
    ) -> np.ndarray | Path | None:
        """The points or the file for `photo`: those listed, else `known`, else a file beside it."""
        stem = images.stem(photo)
        if (listed := self.listed(photo, stem)) is not None:
            return listed
        if known is not None:
            return known
        beside = (photo.with_name(stem + end) for s in SUFFIXES for end in (s, s.upper()))
        return next(filter(os.path.isfile, beside), None)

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


def load(
    source: object, photo: object, image: np.ndarray, detector: Detector | None = None
) -> np.ndarray:
    """The landmarks that `source` holds or names, if they can be those of a face in `image`."""
    source = Path(source) if isinstance(source, str) else source
    origin = source.name if isinstance(source, Path) else "the given points"
    try:
        given = read_points(source) if isinstance(source, Path) else source
        points = alignment.image_left_first(alignment.check_landmarks(given))
        middle = points.mean(0)
        if (middle < 0).any() or (middle > image.shape[1::-1]).any():
            raise ValueError("the landmarks lie outside the photo")
        if detector and detector.contradicts(image, points):
            raise ValueError(
                "the landmarks do not lie on the photo's face; "
                "they may be for another photo, or for a resized or cropped copy"
            )
    except (ValueError, OSError) as error:
        raise PhotoError(photo, f"cannot use {origin}: {error}") from None
    return points

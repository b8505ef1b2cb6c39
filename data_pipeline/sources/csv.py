"""A table of photos: path and subject, and optionally yaw, capture, gender, split, landmarks."""

import logging
import math
import os
import re
import unicodedata
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.reading import tables
from data_pipeline.reading.landmark_files import POINT_COLUMNS, point_column
from data_pipeline.sources.listing import SPLIT_NAMES, Listing, Photo, SourceConfig, gender_of

_COLUMNS = {"path", "subject", "yaw", "yaw_rad", "capture", "gender", "split", "landmarks"}
_SYNONYMS = {
    **dict.fromkeys(("file", "filename", "file_name", "filepath", "file_path"), "path"),
    **dict.fromkeys(("image", "image_path", "photo"), "path"),
    **dict.fromkeys(("person", "person_id", "subject_id", "identity"), "subject"),
    **dict.fromkeys(("yaw_deg", "yaw_degrees"), "yaw"),
    "yaw_radians": "yaw_rad",
    "sex": "gender",
}
# These words may stand anywhere in a heading, and count only if no column has the standard name.
_HINTS = {
    "split": re.compile(r"split|(sub)?set|partition|fold|train(ing)?|test(ing)?|val(idation)?"),
    "yaw": re.compile(r"yaw|pose|angle|pan"),
}
_OTHER_ANGLES = re.compile(r"pitch|roll|tilt")
Rows = list[tuple[int, dict[str, str]]]
_log = logging.getLogger(__name__)


def read(config: SourceConfig) -> Listing:
    table, listing = Path(config.input), Listing()
    if table.is_dir():
        raise InputError(f"--input: {table} is a folder; name the CSV file, or --source=folder.")
    rows = list(tables.read_table(table, ("path", "subject"), _meaning))
    guessed = _guess_columns(rows, table)
    subjects: dict[Path, tuple[str, str]] = {}
    for line, row in rows:
        if not (row["path"] and row["subject"]):
            listing.skipped.append((f"{table}, line {line}", "no path or no subject"))
            continue
        try:
            photo = _photo(row | {name: row[x] for name, x in guessed.items()}, table.parent)
        except ValueError as error:
            hints = (
                f" Column {x} is read as {name}; rename it if not."
                for name, x in guessed.items()
                if row[x].lower() in str(error).lower()
            )
            raise InputError(f"{table}, line {line}: {error}.{''.join(hints)}") from None
        if photo.path not in subjects or subjects[photo.path][1] != photo.split:
            listing.photos.append(photo)
        else:
            listing.skipped.append((f"{table}, line {line}", "repeats an earlier line's photo"))
        if subjects.setdefault(photo.path, (photo.subject, photo.split))[0] != photo.subject:
            raise InputError(f"{table}, line {line}: {row['path']} already has another subject.")
    if 0 < max((abs(photo.yaw or 0) for photo in listing.photos), default=0) <= math.pi:
        raise InputError(
            f"{table}: no yaw is over 3.14, so they look like radians. "
            "Give them in degrees, or name the column yaw_rad."
        )
    return listing


def _meaning(name: str) -> str:
    return point_column(name) or _SYNONYMS.get(name, name)


def _guess_columns(rows: Rows, table: Path) -> dict[str, str]:
    """The headings under which the table gives the split or the yaw, if not the standard ones."""
    columns = {*rows[0][1]} if rows else set()
    unknown, guessed = sorted(columns - _COLUMNS - {*POINT_COLUMNS}), {}
    for name, hint in _HINTS.items():
        found = [x for x in unknown if any(map(hint.fullmatch, x.split("_")))]
        found = [x for x in found if not _OTHER_ANGLES.search(x)]
        if name == "split":  # its values give it away under any heading
            by_values = [x for x in unknown if {row[x].lower() for _, row in rows} & {*SPLIT_NAMES}]
            found = by_values or found
        if not found or {name, f"{name}_rad"} & columns:
            continue
        if len(found) > 1:
            raise InputError(
                f"{table}: {' and '.join(found)} may each be the {name}; call one {name}."
            )
        guessed["yaw_rad" if re.search(r"_rad(ians)?$", found[0]) else name] = found[0]
    if unused := [x for x in unknown if x not in guessed.values()]:
        _log.info("%s: not using the columns %s.", table, ", ".join(unused))
    return guessed


def _photo(row: dict[str, str], folder: Path) -> Photo:
    given = {name: cell for name, cell in row.items() if cell.lower() not in tables.BLANKS}
    yaw = tables.number(given["yaw"]) if "yaw" in given else None
    if yaw is None and "yaw_rad" in given:
        yaw = math.degrees(tables.number(given["yaw_rad"]))
    if yaw is not None and abs(yaw) > 120:
        raise ValueError(f"yaw {yaw:g} must be in degrees from -120 to 120, 0 being frontal")
    if (split := given.get("split", "").lower()) and split not in SPLIT_NAMES:
        raise ValueError(f"split {split!r} must be train, validation or test")
    return Photo(
        _path(row["path"], folder),
        _label(row["subject"]),
        _label(given.get("capture", "")),
        yaw,
        SPLIT_NAMES.get(split, ""),
        gender_of(given.get("gender", "")),
        landmarks=_landmarks(given, folder),
    )


def _label(text: str) -> str:
    """Anna and anna are one person, who must not end up in two splits."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _path(text: str, folder: Path) -> Path:
    spellings = (text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD")))
    paths = [folder / os.path.expanduser(name.replace("\\", "/")) for name in spellings]
    return next(filter(os.path.exists, paths), paths[0])


def _landmarks(given: dict[str, str], folder: Path) -> np.ndarray | Path | None:
    if "landmarks" in given:
        cells = given["landmarks"].replace(";", " ").replace(",", " ").split()
        if len(cells) != 10:
            return _path(given["landmarks"], folder)
    else:
        cells = [given[name] for name in POINT_COLUMNS if name in given]
    if len(cells) not in (0, 10):
        missing = ", ".join(name for name in POINT_COLUMNS if name not in given)
        raise ValueError(f"the landmarks lack {missing}; give all ten numbers or none")
    grouped = [cell for cell in cells if re.fullmatch(r"[1-9]\.\d{3}", cell)]
    if grouped and not any(re.fullmatch(r"\d\d+\.\d+", cell) for cell in cells):
        raise ValueError(f"the point in {grouped[0]!r} may mark thousands; save without grouping")
    return np.reshape([tables.number(cell) for cell in cells], (5, 2)) if cells else None

"""A table of photos: path and subject, and optionally yaw, capture, gender, split, landmarks."""

import re
import unicodedata
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.reading import tables
from data_pipeline.sources.listing import Listing, Photo, SourceConfig, gender_of

_FEATURES = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
POINT_COLUMNS = tuple(f"{feature}_{axis}" for feature in _FEATURES for axis in "xy")
_SYNONYMS = {
    **dict.fromkeys(("file", "filename", "file_name", "filepath", "file_path"), "path"),
    **dict.fromkeys(("image", "image_path", "photo"), "path"),
    **dict.fromkeys(("person", "person_id", "subject_id", "identity"), "subject"),
    **dict.fromkeys(("yaw_deg", "yaw_degrees"), "yaw"),
    "sex": "gender",
    **{name.replace("_", "", 1): name for name in POINT_COLUMNS},  # CelebA's lefteye_x
    **{f"{axis}{n + 1}": f"{name}_{axis}" for n, name in enumerate(_FEATURES) for axis in "xy"},
}
_SPLITS = {
    "": "",
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read(config: SourceConfig) -> Listing:
    table, listing = Path(config.input), Listing()
    if table.is_dir():
        raise InputError(f"--input: {table} is a folder; name the CSV file, or --source=folder.")
    subjects: dict[Path, tuple[str, str]] = {}
    for line, row in tables.read_table(table, ("path", "subject"), _SYNONYMS):
        if not (row["path"] and row["subject"]):
            listing.skipped.append((f"{table}, line {line}", "no path or no subject"))
            continue
        try:
            photo = _photo(row, table.parent)
        except ValueError as error:
            raise InputError(f"{table}, line {line}: {error}.") from None
        if photo.path not in subjects or subjects[photo.path][1] != photo.split:
            listing.photos.append(photo)
        else:
            listing.skipped.append((f"{table}, line {line}", "repeats an earlier line's photo"))
        if subjects.setdefault(photo.path, (photo.subject, photo.split))[0] != photo.subject:
            raise InputError(f"{table}, line {line}: {row['path']} already has another subject.")
    return listing


def _photo(row: dict[str, str], folder: Path) -> Photo:
    given = {name: cell for name, cell in row.items() if cell.lower() not in tables.BLANKS}
    yaw = tables.number(given["yaw"]) if "yaw" in given else None
    if yaw is not None and abs(yaw) > 120:
        raise ValueError(f"yaw {given['yaw']} must be in degrees from -120 to 120, 0 being frontal")
    if (split := given.get("split", "").lower()) not in _SPLITS:
        raise ValueError(f"split {split!r} must be train, validation or test")
    return Photo(
        _path(row["path"], folder),
        _label(row["subject"]),
        _label(given.get("capture", "")),
        yaw,
        _SPLITS[split],
        gender_of(given.get("gender", "")),
        landmarks=_landmarks(given, folder),
    )


def _label(text: str) -> str:
    """Anna and anna are one person, who must not end up in two splits."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _path(text: str, folder: Path) -> Path:
    spellings = (text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD")))
    paths = [folder / Path(name.replace("\\", "/")).expanduser() for name in spellings]
    return next(filter(Path.exists, paths), paths[0])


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

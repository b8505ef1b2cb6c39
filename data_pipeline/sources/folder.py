"""A user's own photos, unlabelled: a folder per person, or names such as `anna-3.jpg`."""

import collections
import re
import unicodedata
from pathlib import Path

from data_pipeline.reading import images
from data_pipeline.sources.listing import SPLIT_NAMES, Listing, Photo, SourceConfig, Target

_NUMBERED = re.compile(r"(.+?)[ _-]+\(?(\d+)\)?")
# What cameras, phones and video tools call their files and folders: these name nobody.
_DEVICE_FILE = re.compile(
    r"(_?(img|mg|dsc[a-z]?|pxl|mvimg|dji|gopr|win|pic|pict|picture|photo|foto|image|frame|scan"
    r"|screen ?shot|whatsapp image|untitled)|(19|20)\d\d-?[01]\d-?[0-3]\d)([^a-z].*)?",
    re.IGNORECASE,
)
_DEVICE_FOLDER = re.compile(r"DCIM|Camera|[1-9]\d\d[A-Z_][A-Z\d_]{4}")
_VIEW_FOLDER = re.compile(
    r"((front|frontal|profile|side|left|right|view|pose)s?[ _-]?)+", re.IGNORECASE
)
_NO_PERSON = (
    "its name does not say who it is; give each person a folder, or name it like anna-3.jpg"
)


def read(config: SourceConfig) -> Listing:
    root, listing = Path(config.input), Listing(shares_targets=True)
    paths = list(images.walk(root))
    named = _named_people(paths)
    folders = collections.defaultdict(set)
    for path in paths:
        folders[path.parent].add(named[path])
    # In FEI's unpacked zips, each folder mixes people whom the file names tell apart.
    by_name = {folder for folder, names in folders.items() if _mixes_people(names, folders)}
    splits = _split_folders({name for folder in folders for name in folder.relative_to(root).parts})
    for path in paths:
        parents = path.relative_to(root).parts[:-1]
        split = next(filter(None, map(splits.get, parents)), "")
        parts = [x for x in parents if x not in splits and not _names_nobody(x)]
        sorted_by_view = bool(parents and _VIEW_FOLDER.fullmatch(parents[0]))
        target = Target.IF_FRONTAL
        if path.with_suffix("") in folders:  # 001.jpg is the frontal of 001/
            subject, target = "/".join([*parts, path.stem]), Target.YES
        elif parts and path.parent not in by_name:
            subject = "/".join(parts)
        elif sorted_by_view and not _DEVICE_FILE.fullmatch(path.stem):  # profile/anna.jpg
            subject = named[path] or path.stem
        elif not (subject := named[path]):
            listing.skipped.append((str(path), _NO_PERSON))
            continue
        listing.photos.append(Photo(path, subject, split=split, target=target))
    _separate_people_from_captures(listing.photos)
    return listing


def _split_folders(names: set[str]) -> dict[str, str]:
    splits = {name: SPLIT_NAMES[name.lower()] for name in names if name.lower() in SPLIT_NAMES}
    # Dev and Val are people, unless there are other splits beside them.
    return splits if {"train", "test"} & {*splits.values()} or {"val", "validation"} & names else {}


def _names_nobody(folder: str) -> bool:
    return bool(_VIEW_FOLDER.fullmatch(folder) or _DEVICE_FOLDER.fullmatch(folder))


def _named_people(paths: list[Path]) -> dict[Path, str]:
    """The person in each file's name, or an empty string."""
    matches = {path: _NUMBERED.fullmatch(images.stem(path)) for path in paths}
    names = {path: x[1] for path, x in matches.items() if x and not _DEVICE_FILE.fullmatch(x[0])}
    # One prefix for all, and a long counter: holiday_0001.jpg is an export, not a person.
    if len({*names.values()}) == 1 and all(len(x[2]) > 2 for x in matches.values() if x):
        names = {}
    return {path: names.get(path, "") for path in paths}


def _mixes_people(names: set[str], folders: dict[Path, set[str]]) -> bool:
    """Several short numbers that no other folder has. A camera's IMG_ or date prefix is none."""
    if len(names) < 2 or not all(re.fullmatch(r"\d{1,4}", name) for name in names):
        return False
    return sum(bool(names & others) for others in folders.values()) == 1


def _separate_people_from_captures(photos: list[Photo]) -> None:
    """Folders inside a person's are captures. A folder around everybody is not a person."""
    nested = [photo.subject.split("/") for photo in photos]
    while nested and all(len(parts) > 1 and parts[0] == nested[0][0] for parts in nested):
        nested = [parts[1:] for parts in nested]
    for photo, (subject, *capture) in zip(photos, nested, strict=True):
        photo.subject = unicodedata.normalize("NFC", subject).casefold()
        photo.capture = "/".join(capture)

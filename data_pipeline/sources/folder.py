"""A user's own photos, unlabelled: a folder per person, or names such as `anna-3.jpg`."""

import re
import unicodedata
from pathlib import Path

from data_pipeline.reading import images
from data_pipeline.sources.listing import Listing, Photo, SourceConfig, Target

_NUMBERED = re.compile(r"(.+?)[ _-]+\(?\d+\)?")
_SPLIT_FOLDERS = {"train": "train", "val": "validation", "validation": "validation", "test": "test"}


def read(config: SourceConfig) -> Listing:
    root, listing = Path(config.input), Listing()
    paths = list(images.walk(root))
    folders: dict[Path, set[str]] = {}
    for path in paths:
        folders.setdefault(path.parent, set()).add(_named_person(path))
    # In FEI's unpacked zips, each folder mixes people whom the file names tell apart.
    by_name = {folder for folder, names in folders.items() if _mixes_people(names, folders)}
    for path in paths:
        parts = list(path.relative_to(root).parts[:-1])
        split = _SPLIT_FOLDERS.get(parts[0].lower(), "") if parts else ""
        parts = parts[bool(split) :]
        if path.with_suffix("") in folders:  # 001.jpg is the frontal of 001/
            subject, target = "/".join([*parts, path.stem]), Target.YES
        elif parts and path.parent not in by_name:
            subject, target = "/".join(parts), Target.IF_FRONTAL
        elif subject := _named_person(path):
            target = Target.IF_FRONTAL
        else:
            listing.skipped.append((str(path), "neither in a person's folder nor named anna-3.jpg"))
            continue
        listing.photos.append(Photo(path, subject, split=split, target=target))
    _separate_people_from_captures(listing.photos)
    return listing


def _named_person(path: Path) -> str:
    match = _NUMBERED.fullmatch(images.stem(path))
    return match[1] if match else ""


def _mixes_people(names: set[str], folders: dict[Path, set[str]]) -> bool:
    """Several short numbers that no other folder has. A camera's IMG_ or date prefix is none."""
    if len(names) < 2 or not all(re.fullmatch(r"\d{1,4}", name) for name in names):
        return False
    return sum(bool(names & others) for others in folders.values()) == 1


def _separate_people_from_captures(photos: list[Photo]) -> None:
    """Folders inside a person's are captures. One folder around everybody is nobody."""
    nested = [photo.subject.split("/") for photo in photos]
    while nested and all(len(parts) > 1 and parts[0] == nested[0][0] for parts in nested):
        nested = [parts[1:] for parts in nested]
    for photo, (subject, *capture) in zip(photos, nested, strict=True):
        photo.subject = unicodedata.normalize("NFC", subject).casefold()
        photo.capture = "/".join(capture)

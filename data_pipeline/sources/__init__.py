"""One reader per layout. Each lists the same `Photo` records, and opens no image."""

import importlib
import os
from pathlib import Path

from data_pipeline.errors import InputError, PhotoError
from data_pipeline.reading.landmark_files import LandmarkFiles
from data_pipeline.sources.listing import Listing, SourceConfig, split_by_person

_WHERE_FROM = {
    "multipie": "CMU licenses Multi-PIE; put or link its tree, or a flat or cropped copy, there",
    "feret": "NIST hands out Color FERET; put or link its colorferet folder there",
    "cfp": "Unpack Celebrities in Frontal-Profile in the Wild, with Data and Protocol, there",
    "lfw": "Unpack Labeled Faces in the Wild there, and put its pairs.txt beside it",
    "london": "Unpack the zips of https://doi.org/10.6084/m9.figshare.5047666.v5 there",
}


def check_input(config: SourceConfig) -> None:
    config.require("source")
    if config.protocol and config.source != "multipie":
        raise InputError(f"--protocol is for Multi-PIE; remove it for --source={config.source}.")
    if config.source == "synthetic":
        return
    config.require("input")
    if not os.path.exists(config.input):
        remedy = _WHERE_FROM.get(config.source, "Check the path")
        raise InputError(
            f"--input: {config.input} does not exist. {remedy}, or point --input at it. "
            "Without it, try flags/demo.cfg (no data), flags/london.cfg (free photos) "
            "or --source=folder (your own)."
        )


def list_photos(config: SourceConfig) -> Listing:
    """The source's photos by subject and capture, each with its split and any given landmarks."""
    check_input(config)
    listing: Listing = importlib.import_module(f"{__name__}.{config.source}").read(config)
    if not listing.photos:
        cause = "{}: {}".format(*listing.skipped[0]) if listing.skipped else "it has no images"
        raise InputError(
            f"No {config.source} photos in {config.input} ({cause}). Check --input and --source."
        )
    if config.source not in ("multipie", "synthetic"):  # these bring their own
        _attach_landmark_files(listing, config)
    split_by_person(listing.photos)
    root = os.path.join(
        Path(config.input).parent if config.source == "csv" else Path(config.input), ""
    )
    splits: dict[str, str] = {}
    for photo in listing.photos:
        photo.name = photo.name or str(photo.path).removeprefix(root).replace(os.sep, "/")
        if splits.setdefault(photo.subject, photo.split) != photo.split:
            raise InputError(
                f"{config.input}: person {photo.subject} is in two splits, "
                f"{splits[photo.subject]} and {photo.split}; keep each person in one."
            )
    names = {photo.name for photo in listing.photos}
    listing.pairs = [pair for pair in listing.pairs if {pair.first, pair.second} <= names]
    listing.photos.sort(key=lambda photo: (photo.subject, photo.capture))
    return listing


def _attach_landmark_files(listing: Listing, config: SourceConfig) -> None:
    files = LandmarkFiles(Path(config.landmarks) if config.landmarks else None)
    files.require_match(photo.path for photo in listing.photos)
    for photo in listing.photos:
        try:
            photo.landmarks = files.source(photo.path, photo.landmarks)
        except PhotoError as error:
            raise InputError(f"{error}; remove one from {config.landmarks}.") from None

"""Hashes of a listing, which tell whether prepared data still matches its photos."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_pipeline.errors import PhotoError
from data_pipeline.parallel import ordered_map
from data_pipeline.records.crops import digest_of
from data_pipeline.records.dataset import Dataset
from data_pipeline.sources.listing import Listing, Photo


def by_time(listing: Listing) -> str:
    """Quick, since it opens no file. A copy of the photos has another."""

    def stamp(path: Path) -> object:
        status = path.stat()
        return status.st_size, status.st_mtime_ns

    return _hash(listing, stamp)


def by_content(listing: Listing) -> str:
    def digest(path: Path) -> object:
        try:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:  # the photo is skipped, with its reason
            return None

    return _hash(listing, digest)


def _hash(listing: Listing, describe: Callable[[Path], object]) -> str:
    def plain(value: object) -> object:
        if isinstance(value, Path):
            exists = listing.protocol != "synthetic" and os.path.exists(value)
            return value.name, describe(value) if exists else None
        return value.tolist() if isinstance(value, np.ndarray) else value

    digest = hashlib.sha256()
    for p in tqdm(listing.photos, "Checking", unit="photo", delay=5, mininterval=1):
        labels = p.subject, p.capture, p.yaw, p.split, p.gender, int(p.target), p.gallery
        digest.update(ascii((plain(p.path), plain(p.landmarks), labels)).encode())
    for pair in listing.pairs:
        digest.update(ascii(pair).encode())
    return digest.hexdigest()[:16]


def is_source_of(listing: Listing, dataset: Dataset) -> bool:
    """Whether there are as many files as were prepared, and each face's photo is among them."""

    def identity(photo: Photo) -> tuple[str, str, str] | None:
        with contextlib.suppress(PhotoError):
            return photo.subject, photo.split, digest_of(photo.read(photo.path))
        return None

    count = len(listing.photos) + len(listing.skipped)
    if count != len(dataset.photos) + dataset.descriptions[0]["skipped"]:
        return False
    identities = ordered_map(identity, listing.photos)
    listed = set(tqdm(identities, "Checking", len(listing.photos), unit="photo", delay=5))
    rows = dataset.photos[["person", "split", "digest"]].tolist()
    return all((person.partition("/")[2], *rest) in listed for person, *rest in rows)

"""Hashes of a listing, which tell whether prepared data still matches its photos."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_pipeline.sources.listing import Listing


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

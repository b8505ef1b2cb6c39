"""Builds a prepared dataset from a source: detect, align, write, and account for every file."""

import collections
import hashlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from data_pipeline.errors import InputError, PhotoError
from data_pipeline.faces import sheets
from data_pipeline.faces.detection import load_detector
from data_pipeline.parallel import ordered_map
from data_pipeline.portraits import poses
from data_pipeline.reading import images
from data_pipeline.records.crops import MAX_FRONTAL_YAW, Crop, Cropper, choose_target
from data_pipeline.records.store import CONTACT_SHEET, INDEX, RECORDS, SKIPPED, Row, write_index
from data_pipeline.sources.listing import (
    OWN_SOURCES,
    RENDERED,
    Listing,
    Photo,
    SourceConfig,
    Target,
)
from data_pipeline.storage import files

_SHEET_FACES, _SHEET_COLUMNS = 126, 14
_MAX_WRONG_YAWS = 0.75  # the share of side views whose label may contradict their landmarks


class Builder:
    def __init__(self, config: SourceConfig, listing: Listing, folder: Path) -> None:
        self._config, self._listing, self._folder = config, listing, folder
        # Given landmarks are checked against the detector's, except those of drawn heads.
        self._detector = None if config.source == "synthetic" else load_detector(config.detector)
        self._namespace = config.source
        if config.source in OWN_SOURCES:  # person 1 of one collection is not another's
            place = ascii(Path(config.input).resolve()).encode()
            self._namespace += "-" + hashlib.sha256(place).hexdigest()[:8]
        self._rendered = config.source == RENDERED
        self._portraits: dict[str, str] = {}  # each one's name, by its digest
        self._rows: list[Row] = []
        self._missed: list[Photo] = []
        order = np.random.default_rng(0).permutation(len(listing.photos))
        shown = _SHEET_FACES // (1 + len(poses.YAWS) * self._rendered)
        self._shown = {listing.photos[number].path for number in order[:shown]}
        self._tiles: list[np.ndarray] = []
        self._agreement = collections.Counter[bool]()
        self._content = hashlib.sha256()

    def run(self) -> dict[str, Any]:
        from data_pipeline.records.writer import RecordWriter  # loads TensorFlow

        size, heads = self._config.image_size, self._config.heads
        writer = RecordWriter(self._folder / RECORDS, size, self._rendered, heads)
        for capture in self._captures():
            target = choose_target(capture)
            for crop in sorted(capture, key=lambda crop: crop is not target):
                if target is None:
                    self._skip(crop.photo, "its person or capture has no usable frontal photo")
                else:
                    writer.add(crop, crop is target)
                    self._keep(crop, crop is target)
            self._check_yaw_sign(enough=200)
        self._check_yaw_sign(enough=2)
        self._check_usable()
        locations = writer.close()
        for row in self._rows:
            row.shard, row.offset = next(locations[row.split])
        missed = [
            Row(p.split, self._person(p), p.name, np.nan if p.yaw is None else p.yaw, p.gender)
            for p in self._missed
        ]
        write_index(self._folder / INDEX, self._rows, missed, self._listing.pairs)
        (self._folder / SKIPPED).write_bytes(
            files.encode_csv([("file", "reason"), *self._listing.skipped])
        )
        sheet = sheets.grid(self._tiles, _SHEET_COLUMNS)
        (self._folder / CONTACT_SHEET).write_bytes(images.encode_png(sheet))
        detected = any(photo.landmarks is None for photo in self._listing.photos)
        return {
            "detector": self._detector.name if self._detector and detected else "none",
            "content": self._content.hexdigest()[:16],
            "skipped": len(self._listing.skipped),
            "expected": self._listing.expected,
        }

    def _captures(self) -> Iterator[list[Crop]]:
        photos = self._listing.photos
        results = ordered_map(self._cropper(), photos)
        progress = tqdm(results, "Preparing", len(photos), unit="photo", mininterval=1)
        pairs = zip(progress, photos, strict=True)
        for _, group in itertools.groupby(pairs, lambda pair: pair[1].subject):
            captures = collections.defaultdict[str, list[Crop]](list)
            for result, photo in group:
                if isinstance(result, PhotoError):
                    self._skip(photo, result.reason)
                elif original := self._rendered and self._first_copy(result[0]):
                    self._skip(photo, f"the same photo as {original}")
                else:
                    captures[photo.capture] += result
            if self._listing.shares_targets:
                complete = [name for name, crops in captures.items() if choose_target(crops)]
                for name in sorted(captures.keys() - complete) if complete else ():
                    captures[complete[0]] += captures.pop(name)
            yield from captures.values()

    def _cropper(self) -> Callable[[Photo], list[Crop] | PhotoError]:
        if self._rendered and self._detector:
            from data_pipeline.records.turning import Turner  # loads Numba

            return Turner(self._detector, self._config.image_size)
        return Cropper(self._detector, self._config.image_size, self._config.heads)

    def _first_copy(self, portrait: Crop) -> str | None:
        """The name under which this portrait has already come, if it has."""
        name = self._portraits.setdefault(portrait.digest, portrait.photo.name)
        return None if name == portrait.photo.name else name

    def _person(self, photo: Photo) -> str:
        return f"{self._namespace}/{photo.subject}"

    def _skip(self, photo: Photo, reason: str) -> None:
        self._listing.skipped.append((str(photo.path), reason))
        if photo.target != Target.YES:
            self._missed.append(photo)

    def _keep(self, crop: Crop, is_target: bool) -> None:
        photo, number = crop.photo, len(self._rows)
        if not self._rows:  # so that the sheet is never empty
            self._shown.add(photo.path)
        if len(self._tiles) < _SHEET_FACES and photo.path in self._shown:
            face = images.decode_png(crop.png)
            self._tiles.append(sheets.with_landmarks(face, crop.landmarks, f"{crop.yaw:.0f}"))
        if photo.yaw is not None and min(abs(photo.yaw), abs(crop.seen_yaw)) > MAX_FRONTAL_YAW:
            self._agreement[photo.yaw * crop.seen_yaw > 0] += 1
        row = Row(photo.split, self._person(photo), photo.name, crop.yaw, photo.gender)
        row.target = number if is_target else self._rows[-1].target
        row.gallery, row.digest = photo.gallery, crop.digest
        self._content.update(ascii((photo.subject, photo.split, crop.yaw, row.target)).encode())
        self._content.update(photo.gender.encode() + crop.png)
        self._rows.append(row)

    def _check_yaw_sign(self, enough: int) -> None:
        wrong, total = self._agreement[False], self._agreement.total()
        if total >= enough and wrong > _MAX_WRONG_YAWS * total:
            raise InputError(
                f"{self._config.input}: the yaw of {wrong} of {total} side views contradicts their "
                "landmarks. Yaw is positive with the nose to the image's right; flip its sign, "
                "or check that the photos are not mirrored."
            )

    def _check_usable(self) -> None:
        if all(row.target == number for number, row in enumerate(self._rows)):
            reasons = collections.Counter(reason for _, reason in self._listing.skipped)
            causes = "".join(f"; {count} x {reason}" for reason, count in reasons.most_common(3))
            need = "a clear frontal photo" if self._rendered else "a frontal photo and another view"
            raise InputError(
                f"Nothing usable in {self._config.input}: a person needs {need}{causes}."
            )
        splits: dict[str, Row] = {}
        for row in self._rows:
            first = splits.setdefault(row.digest, row)
            if first.split != row.split and self._config.source in OWN_SOURCES:
                raise InputError(
                    f"{first.name} of {first.person.partition('/')[2]} ({first.split}) and "
                    f"{row.name} of {row.person.partition('/')[2]} ({row.split}) are the same "
                    "photo, so one person is in two splits; give them one name."
                )

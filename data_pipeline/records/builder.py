"""Builds a prepared dataset from a source: detect, align, write, and account for every file."""

import collections
import dataclasses
import hashlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from tqdm import tqdm

from data_pipeline import sources
from data_pipeline.errors import InputError
from data_pipeline.faces import sheets
from data_pipeline.faces.detection import load_detector
from data_pipeline.parallel import ordered_map
from data_pipeline.reading import images
from data_pipeline.records.crops import Crop, Cropper, choose_target
from data_pipeline.records.dataset import DESCRIPTION, INDEX, RECORDS, Dataset, Row, write_index
from data_pipeline.sources.listing import Listing, Photo, SourceConfig, Target
from data_pipeline.storage import files

SKIPPED, CONTACT_SHEET = "skipped.csv", "contact_sheet.png"
_OURS = {DESCRIPTION, INDEX, RECORDS, SKIPPED, CONTACT_SHEET}
_SHEET_FACES = 120


def prepare(config: SourceConfig, data_dir: Path, overwrite: bool = False) -> bool:
    """Makes `data_dir` hold the source's photos as they are now. False if it already did."""
    listing = sources.list_photos(config)
    options = {f.name: getattr(config, f.name) for f in dataclasses.fields(SourceConfig)}
    del options["input"], options["landmarks"]  # the fingerprint covers what they hold
    origin = {**options, "protocol": listing.protocol, "files": _fingerprint(listing, config)}
    data_dir = data_dir.resolve()
    if _is_current(data_dir, origin, overwrite):  # needs no lock, so the folder may be read-only
        return False
    data_dir.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(data_dir.with_name(f".{data_dir.name}.lock")):
        if _is_current(data_dir, origin, overwrite):  # another process has just made it
            return False
        with files.atomic(data_dir) as draft:
            description = _Build(config, listing, draft).run()
            files.write_json(draft / DESCRIPTION, {"origin": origin, **description})
    return True


def report(data_dir: Path) -> str:
    dataset = Dataset(data_dir)
    detector, skipped = (dataset.descriptions[0][name] for name in ("detector", "skipped"))
    return (
        f"{dataset.summary()}\n"
        f"Detector: {detector}. Check the landmarks in {data_dir / CONTACT_SHEET}\n"
        f"Skipped: {skipped}" + f". The reasons are in {data_dir / SKIPPED}" * bool(skipped)
    )


def _fingerprint(listing: Listing, config: SourceConfig) -> str:
    def stamp(value: object) -> object:
        if isinstance(value, Path):
            status = value.stat() if config.input and value.exists() else None
            return value.name, status and (status.st_size, status.st_mtime_ns)
        return value.tolist() if isinstance(value, np.ndarray) else value

    digest = hashlib.sha256()
    for p in listing.photos:
        labels = p.subject, p.capture, p.yaw, p.split, p.gender, int(p.target), p.gallery
        digest.update(ascii((stamp(p.path), stamp(p.landmarks), labels)).encode())
    return digest.hexdigest()[:16]


def _is_current(data_dir: Path, origin: dict[str, Any], overwrite: bool) -> bool:
    if not data_dir.exists() or (data_dir.is_dir() and not any(data_dir.iterdir())):
        return False
    if not (data_dir / DESCRIPTION).is_file():
        raise InputError(f"--data_dir: {data_dir} holds other files; name a new or empty folder.")
    if overwrite:
        if others := [x.name for x in data_dir.glob("[!.]*") if x.name not in _OURS]:
            raise InputError(f"--overwrite would delete {data_dir / others[0]}; move it away.")
        return False
    before = files.read_json(data_dir / DESCRIPTION)["origin"]
    changes = [
        "other photos or labels" if name == "files" else f"--{name}={before[name]}"
        for name in before
        if before[name] != origin[name]
    ]
    if changes:
        raise InputError(
            f"{data_dir} was prepared with {' and '.join(changes)}. "
            "Name another --data_dir, or rebuild it with tpgan.prepare --overwrite."
        )
    return True


class _Build:
    def __init__(self, config: SourceConfig, listing: Listing, folder: Path) -> None:
        self._config, self._listing, self._folder = config, listing, folder
        needs_detector = any(photo.landmarks is None for photo in listing.photos)
        self._detector = load_detector(config.detector) if needs_detector else None
        self._namespace = config.source
        if config.source in ("folder", "csv"):  # person 1 of one collection is not another's
            place = ascii(Path(config.input).resolve()).encode()
            self._namespace += "-" + hashlib.sha256(place).hexdigest()[:8]
        self._rows: list[Row] = []
        self._missed: list[Photo] = []
        order = np.random.default_rng(0).permutation(len(listing.photos))
        self._shown = {id(listing.photos[number]) for number in order[:_SHEET_FACES]}
        self._tiles: list[np.ndarray] = []
        self._agreement = collections.Counter[bool]()
        self._content = hashlib.sha256()

    def run(self) -> dict[str, Any]:
        from data_pipeline.records.writer import RecordWriter  # loads TensorFlow

        writer = RecordWriter(self._folder / RECORDS, self._config.image_size)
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
            Row(p.split, self._person(p), p.path.name, np.nan if p.yaw is None else p.yaw, p.gender)
            for p in self._missed
        ]
        write_index(self._folder / INDEX, self._rows, missed)
        files.write_csv(self._folder / SKIPPED, ("file", "reason"), self._listing.skipped)
        (self._folder / CONTACT_SHEET).write_bytes(images.encode_png(sheets.grid(self._tiles, 10)))
        return {
            "detector": self._detector.name if self._detector else "none",
            "content": self._content.hexdigest()[:16],
            "skipped": len(self._listing.skipped),
            "expected": self._listing.expected,
        }

    def _captures(self) -> Iterator[list[Crop]]:
        photos = self._listing.photos
        results = ordered_map(Cropper(self._detector, self._config.image_size), photos)
        progress = tqdm(results, "Preparing", len(photos), unit="photo", mininterval=1)
        pairs = zip(progress, photos, strict=True)
        for _, group in itertools.groupby(pairs, lambda pair: (pair[1].subject, pair[1].capture)):
            capture = []
            for result, photo in group:
                if isinstance(result, Crop):
                    capture.append(result)
                else:
                    self._skip(photo, result.reason)
            yield capture

    def _person(self, photo: Photo) -> str:
        return f"{self._namespace}/{photo.subject}"

    def _skip(self, photo: Photo, reason: str) -> None:
        self._listing.skipped.append((str(photo.path), reason))
        if photo.target != Target.YES:
            self._missed.append(photo)

    def _keep(self, crop: Crop, is_target: bool) -> None:
        photo, number = crop.photo, len(self._rows)
        if len(self._tiles) < _SHEET_FACES and (not self._tiles or id(photo) in self._shown):
            face = images.decode_png(crop.png)
            self._tiles.append(sheets.with_landmarks(face, crop.landmarks, f"{crop.yaw:.0f}"))
        if photo.yaw is not None and min(abs(photo.yaw), abs(crop.seen_yaw)) > 15:
            self._agreement[photo.yaw * crop.seen_yaw > 0] += 1
        row = Row(photo.split, self._person(photo), photo.path.name, crop.yaw, photo.gender)
        row.target = number if is_target else self._rows[-1].target
        row.gallery, row.digest = photo.gallery, crop.digest
        self._content.update(ascii((photo.subject, photo.split, crop.yaw, row.target)).encode())
        self._content.update(photo.gender.encode() + crop.png)
        self._rows.append(row)

    def _check_yaw_sign(self, enough: int) -> None:
        wrong, total = self._agreement[False], self._agreement.total()
        if total >= enough and wrong > 0.75 * total:
            raise InputError(
                f"{self._config.input}: the yaw of {wrong} of {total} side views contradicts their "
                "landmarks. Yaw is positive with the nose to the image's right; flip its sign, "
                "or check that the photos are not mirrored."
            )

    def _check_usable(self) -> None:
        if all(row.target == number for number, row in enumerate(self._rows)):
            reasons = collections.Counter(reason for _, reason in self._listing.skipped)
            causes = "".join(f"; {count} x {reason}" for reason, count in reasons.most_common(3))
            raise InputError(
                f"Nothing usable in {self._config.input}: a person needs a frontal photo and "
                f"another view{causes}."
            )
        splits: dict[str, Row] = {}
        for row in self._rows:
            first = splits.setdefault(row.digest, row)
            if first.split != row.split and self._config.source in ("folder", "csv"):
                raise InputError(
                    f"{first.name} of {first.person.partition('/')[2]} ({first.split}) and "
                    f"{row.name} of {row.person.partition('/')[2]} ({row.split}) are the same "
                    "photo, so one person is in two splits; give them one name."
                )

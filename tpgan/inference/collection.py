"""Frontalizes files and folders into one output folder, and accounts for every photo."""

import dataclasses
import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from data_pipeline.errors import InputError, NoFaceError, PhotoError
from data_pipeline.faces import sheets
from data_pipeline.parallel import ordered_map
from data_pipeline.reading import images
from data_pipeline.reading.landmark_files import LandmarkFiles
from data_pipeline.storage import files
from tpgan.inference.faces import Face, align_faces

if TYPE_CHECKING:
    from tpgan.inference.frontalizer import Frontalizer

SHEET_FACES = 200
_COLUMNS = ("photo", "face", "output", "left", "top", "width", "height", "skipped")


@dataclasses.dataclass
class Outcome:
    written: int = 0
    skipped: list[PhotoError] = dataclasses.field(default_factory=list)
    reports: list[Path] = dataclasses.field(default_factory=list)


def find_photos(paths: Sequence[str], output: Path) -> dict[Path, Path]:
    """Each photo, and the subfolder of `output` that mirrors its place."""
    photos: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path.")
        if not path.is_dir():
            photos.setdefault(path, Path())
            continue
        if path.resolve() == output.resolve():
            raise InputError(f"--output: {output} is the folder of the photos; name another.")
        earlier_results = (
            output.resolve() if output.resolve().is_relative_to(path.resolve()) else None
        )
        for photo in images.walk(path):
            if earlier_results not in photo.resolve().parents:
                photos.setdefault(photo, photo.parent.relative_to(path))
    if not photos:
        raise InputError(f"No photos in {', '.join(paths)}; name JPEG, PNG, HEIC or similar files.")
    return photos


class OutputFolder:
    """Hands out names that nothing else has: anna.png, then anna-2.png."""

    def __init__(self, folder: Path, overwrite: bool, protected: Sequence[Path]) -> None:
        self._folder, self._overwrite = folder, overwrite
        self._taken = {_key(path) for path in protected}

    def claim(self, name: Path) -> Path:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        stem = name.stem.encode(errors="surrogateescape")[:230].decode(errors="ignore")
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        paths = (self._folder / name.with_name(stem + end + name.suffix) for end in endings)
        path = next(filter(self._is_free, paths))
        self._taken.add(_key(path))
        return path

    def _is_free(self, path: Path) -> bool:
        return _key(path) not in self._taken and (self._overwrite or not path.exists())


def _key(path: Path) -> str:
    """Some file systems ignore case and the form of accents."""
    return unicodedata.normalize("NFC", str(path.resolve())).casefold()


def frontalize_all(
    model: "Frontalizer",
    photos: dict[Path, Path],
    output: OutputFolder,
    landmarks: LandmarkFiles,
    largest_only: bool = False,
    sheet: bool = False,
) -> Outcome:
    def work(photo: Path) -> list[tuple[Face, np.ndarray]] | PhotoError:
        try:
            faces = align_faces(
                photo,
                model.image_size,
                landmarks=landmarks.source(photo),
                detector=model.detector,
                largest_only=largest_only,
            )
        except PhotoError as error:
            return PhotoError(photo, error.reason)
        frontals = (model.frontalize_aligned([x.aligned], [x.aligned_landmarks])[0] for x in faces)
        return list(zip(faces, frontals, strict=True)) or NoFaceError(photo)

    outcome, tiles = Outcome(), list[np.ndarray]()

    def rows() -> Iterator[tuple]:
        results = tqdm(
            ordered_map(work, photos), "Frontalizing", len(photos), unit="photo", delay=5
        )
        for result, (photo, subfolder) in zip(results, photos.items(), strict=True):
            if isinstance(result, PhotoError):
                outcome.skipped.append(result)
                yield str(photo), *[""] * 6, result.reason
                continue
            for number, (face, frontal) in enumerate(result, 1):
                ending = f"_face{number}" if number > 1 else ""
                path = output.claim(subfolder / f"{images.stem(photo)}{ending}.png")
                path.write_bytes(images.encode_png(frontal))
                outcome.written += 1
                if sheet and outcome.written <= SHEET_FACES:
                    tiles.append(np.hstack([face.aligned, frontal]))
                yield str(photo), number, str(path), *map(round, face.box), ""

    outcome.reports.append(output.claim(Path("results.csv")))
    files.write_csv(outcome.reports[0], _COLUMNS, rows())
    if tiles:
        outcome.reports.append(output.claim(Path("sheet.png")))
        outcome.reports[1].write_bytes(images.encode_png(sheets.grid(tiles, min(len(tiles), 4), 8)))
    return outcome

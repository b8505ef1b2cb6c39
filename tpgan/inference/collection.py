"""Frontalizes files and folders into one output folder, and accounts for every photo."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from tqdm import tqdm

from data_pipeline.errors import InputError, NoFaceError, PhotoError
from data_pipeline.faces import sheets
from data_pipeline.options import Options, option
from data_pipeline.parallel import ordered_map
from data_pipeline.reading import images
from data_pipeline.reading.landmark_files import LandmarkFiles
from data_pipeline.storage import files
from data_pipeline.storage.outputs import Outputs
from tpgan import signals
from tpgan.inference.framing import Framing

if TYPE_CHECKING:  # these load TensorFlow
    from data_pipeline.faces.detection.detector import Detection
    from tpgan.inference.faces import Found
    from tpgan.inference.frontalizer import Frontalizer

# A face and its framing, with the model's input and output unless it is left out.
Turned = tuple["Detection", str, list[np.ndarray]]
Result = list[Turned] | PhotoError
SHEET_FACES = 200
_COLUMNS = (
    *("photo", "face", "output", "left", "top", "width", "height", "skipped"),
    *("size", "score", "yaw", "pitch", "changed", "framing"),
)
_UNCHANGED = 2  # levels, on average


@dataclasses.dataclass(frozen=True, kw_only=True)
class CollectionOptions(Options):
    sheet: bool = option(False, f"Also draw the first {SHEET_FACES} faces before and after.")
    largest_only: bool = option(False, "Take only the main face of each photo.")
    min_size: int = option(0, "Leave out faces that are fewer pixels high.")
    min_score: float = option(0.0, "Leave out faces with a lower score.", within=(0, 1))

    def reason_to_leave_out(self, face: Detection) -> str:
        if face.size < self.min_size:
            return f"below --min_size={self.min_size}"
        return f"below --min_score={self.min_score}" * (face.score < self.min_score)


@dataclasses.dataclass
class Outcome:
    written: int = 0
    left_out: int = 0
    skipped: list[PhotoError] = dataclasses.field(default_factory=list)
    reports: list[Path] = dataclasses.field(default_factory=list)
    stopped: bool = False


def find_photos(paths: Sequence[str], output: Path) -> dict[Path, Path]:
    """Each photo, and the folder within `output` that mirrors its place."""
    photos: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not os.path.exists(path):
            raise InputError(f"{path} does not exist; check the path.")
        if path.resolve() == output.resolve():
            raise InputError(f"--output: {output} is the folder of the photos; name another.")
        for photo in images.walk(path) if path.is_dir() else ():
            photos.setdefault(photo, output / photo.parent.relative_to(path))
        if not path.is_dir():
            photos.setdefault(path, output)
    if not photos:
        raise InputError(
            f"No photos in {', '.join(paths)}; name JPEG, PNG, HEIC or similar files. "
            "A picture that tpgan wrote is read only if you name the file itself."
        )
    return photos


def frontalize_all(
    model: Frontalizer,
    photos: dict[Path, Path],
    folder: Path,
    outputs: Outputs,
    landmarks: LandmarkFiles,
    options: CollectionOptions,
    framings: Sequence[Framing],
) -> Outcome:
    from tpgan.inference.faces import find_faces

    graphs = {framing: model.photo_graph(framing) for framing in framings}
    detail = max(framing.detail for framing in framings)

    def work(photo: Path) -> Result:
        try:
            found = find_faces(
                photo, detail, landmarks.source(photo), model.detector, options.largest_only
            )
        except PhotoError as error:
            return PhotoError(photo, error.reason)
        return list(map(turn, found)) or NoFaceError(photo)

    def turn(found: Found) -> Turned:
        face, *photo = found
        framing = next((x for x in framings if x.suits(*photo)), framings[-1])
        pictures = () if options.reason_to_leave_out(face) else graphs[framing](*photo)
        return face, framing.name, [x.numpy() for x in pictures]

    outcome, tiles = Outcome(), list[np.ndarray]()

    def save(photo: Path, result: Result) -> Iterator[dict[str, object]]:
        """Writes one photo's faces, and gives their rows."""
        if isinstance(result, PhotoError):
            outcome.skipped.append(result)
            yield {"photo": str(photo), "skipped": result.reason}
            return
        for number, (face, framing, pictures) in enumerate(result, 1):
            row = {"photo": str(photo), "face": number} | _measures(face)
            if not pictures:
                outcome.left_out += 1
                yield row | {"skipped": options.reason_to_leave_out(face)}
                continue
            _, frontal = pictures
            ending = f"_face{number}" if number > 1 else ""
            path = outputs.free_name(photos[photo] / f"{images.stem(photo)}{ending}.png")
            outputs.write(path, images.encode_png(frontal))
            outcome.written += 1
            before, after = (
                cv2.resize(x, (framings[0].window,) * 2, interpolation=cv2.INTER_AREA)
                for x in pictures
            )
            if options.sheet and outcome.written <= SHEET_FACES:
                tiles.append(np.hstack([before, after]))
            changed = cv2.absdiff(before, after).mean() > _UNCHANGED
            yield row | {
                "output": str(path),
                "changed": "yes" if changed else "no",
                "framing": framing,
            }

    outcome.reports.append(outputs.free_name(folder / "results.csv"))
    with signals.stop_requests() as stop, outputs.open(outcome.reports[0]) as table:
        table.write(files.encode_csv([_COLUMNS]))
        results = tqdm(
            ordered_map(work, photos), "Frontalizing", len(photos), unit="photo", delay=5
        )
        for photo, result in zip(photos, results, strict=True):
            for row in save(photo, result):
                table.write(files.encode_csv([[row.get(x, "") for x in _COLUMNS]], first=False))
                table.flush()  # so that even a kill leaves a row for each face
            if stop.is_set():
                outcome.stopped = True
                break
    if tiles:
        picture = images.encode_png(sheets.grid(tiles, min(len(tiles), 4), 8))
        outcome.reports.append(outputs.write(outputs.free_name(folder / "sheet.png"), picture))
    return outcome


def _measures(face: Detection) -> dict[str, object]:
    names = "left", "top", "width", "height", "size", "yaw", "pitch"
    values = map(round, (*face.box, face.size, face.yaw, face.pitch))
    return {**dict(zip(names, values, strict=True)), "score": round(face.score, 3)}

"""Turns the faces in photos to the front. Writes a PNG per face, and results.csv.

python -m tpgan.frontalize PHOTO_OR_FOLDER...
"""

import dataclasses
import sys
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.faces.detection import DETECTORS, load_detector
from data_pipeline.options import Options, option
from data_pipeline.reading.landmark_files import LandmarkFiles
from data_pipeline.storage.outputs import Outputs
from tpgan import cli, flag_parsing, model_file, signals
from tpgan.config import PRECISIONS
from tpgan.inference import collection

_REASONS_SHOWN = 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class FrontalizeConfig(Options):
    model: str = option(model_file.BUNDLED, "A run folder or an export.")
    output: str = option("frontal", "The folder to write to.")
    overwrite: bool = option(
        False, "Replace our earlier results instead of numbering the new ones."
    )
    sheet: bool = option(False, f"Also draw the first {collection.SHEET_FACES} before and after.")
    largest_only: bool = option(False, "Take only the largest face of each photo.")
    landmarks: str = option("", "A .5pt or .pts file, a folder of them, or a CelebA list.")
    detector: str = option("auto", "auto is YuNet, or MTCNN without its file.", choices=DETECTORS)
    precision: str = option("float32", "auto is faster, and a few levels off.", choices=PRECISIONS)


def main(argv: list[str]) -> int:
    values, paths = flag_parsing.read_flags(argv, {"": FrontalizeConfig}, __doc__, takes_paths=True)
    config = FrontalizeConfig.of(**values)
    if not paths:
        raise InputError("Name at least one photo or folder. See --help.")
    config.require("output")
    photos = collection.find_photos(paths, Path(config.output))
    model_file.find(config.model)
    only_photo = next(iter(photos)) if len(photos) == 1 else None
    landmarks = LandmarkFiles(Path(config.landmarks) if config.landmarks else None, only_photo)
    landmarks.require_match(photos)
    cli.load_tensorflow()
    from tpgan.inference.frontalizer import Frontalizer

    load_detector(config.detector)  # once, before the threads
    outcome = collection.frontalize_all(
        Frontalizer.load(config.model, config.precision, config.detector),
        photos,
        Path(config.output),
        Outputs(config.overwrite, photos),
        landmarks,
        config.largest_only,
        config.sheet,
    )
    for error in outcome.skipped[:_REASONS_SHOWN]:
        print(f"Skipped {error}", file=sys.stderr)
    print(
        f"Faces written to {config.output}: {outcome.written}. Photos skipped: "
        f"{len(outcome.skipped)}. See {' and '.join(map(str, outcome.reports))}"
    )
    if outcome.stopped:
        print("Stopped early: the photos that it does not list were not done.", file=sys.stderr)
        return signals.EXIT_CODE
    return 0 if outcome.written else 1


if __name__ == "__main__":
    cli.run(main)

"""Turns the faces in photos to the front. Writes a PNG per face, and results.csv.

python -m tpgan.frontalize PHOTO_OR_FOLDER...
"""

import dataclasses
import sys
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.faces.alignment import FRAMINGS
from data_pipeline.faces.detection import BUNDLED_DETECTOR, DETECTOR_HELP, load_detector
from data_pipeline.options import option
from data_pipeline.reading.landmark_files import LandmarkFiles
from data_pipeline.storage.outputs import Outputs
from tpgan import cli, flag_parsing, model_file, signals
from tpgan.config import PRECISIONS
from tpgan.inference import collection
from tpgan.inference.framing import FRAMING_HELP, SIZE_HELP, choices
from tpgan.methods.gan import Gan

_REASONS_SHOWN = 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class FrontalizeConfig(collection.CollectionOptions):
    model: str = option(model_file.BUNDLED, model_file.MODEL_HELP)
    output: str = option("frontal", "The folder to write to.")
    framing: str = option(
        "auto",
        f"{FRAMING_HELP} auto is head if the model has it and the photo shows the hair.",
        choices=("auto", *FRAMINGS),
    )
    size: int = option(0, SIZE_HELP)
    overwrite: bool = option(
        False, "Replace our earlier results instead of numbering the new ones."
    )
    landmarks: str = option("", "A .5pt or .pts file, a folder of them, or a CelebA list.")
    detector: str = option(BUNDLED_DETECTOR, DETECTOR_HELP)
    precision: str = option("float32", "auto is faster, and a few levels off.", choices=PRECISIONS)


def main(argv: list[str]) -> int:
    values, paths = flag_parsing.read_flags(argv, {"": FrontalizeConfig}, __doc__, takes_paths=True)
    config = FrontalizeConfig.of(**values)
    if not paths:
        raise InputError("Name at least one photo or folder. See --help.")
    config.require("output")
    photos = collection.find_photos(paths, Path(config.output))
    gan = model_file.find(config.model).require("model", Gan).method()
    assert isinstance(gan, Gan)
    framings = choices(gan, config.framing, config.size)
    only_photo = next(iter(photos)) if len(photos) == 1 else None
    landmarks = LandmarkFiles(Path(config.landmarks) if config.landmarks else None, only_photo)
    landmarks.require_match(photos)
    cli.load_tensorflow()
    from tpgan import hardware
    from tpgan.inference.frontalizer import Frontalizer

    hardware.share_cores(len(photos))
    load_detector(config.detector)  # once, before the threads
    outcome = collection.frontalize_all(
        Frontalizer.load(config.model, config.precision, config.detector),
        photos,
        Path(config.output),
        Outputs(config.overwrite, photos),
        landmarks,
        config,
        framings,
    )
    for error in outcome.skipped[:_REASONS_SHOWN]:
        print(f"Skipped {error}", file=sys.stderr)
    left_out = f"Faces left out: {outcome.left_out}. " * bool(config.min_size or config.min_score)
    print(
        f"Faces written to {config.output}: {outcome.written}. {left_out}Photos skipped: "
        f"{len(outcome.skipped)}. See {' and '.join(map(str, outcome.reports))}"
    )
    if outcome.stopped:
        print("Stopped early: the photos that it does not list were not done.", file=sys.stderr)
        return signals.EXIT_CODE
    return 0 if outcome.written else 1


if __name__ == "__main__":
    cli.run(main)

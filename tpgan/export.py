"""Writes a model as the next version of a SavedModel for TF Serving, or as a .tflite file.

python -m tpgan.export --output=exports/tpgan
"""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING

from data_pipeline.errors import InputError
from data_pipeline.faces.alignment import FRAMINGS
from data_pipeline.options import Options, option
from tpgan import cli, flag_parsing, model_file
from tpgan.inference.framing import FRAMING_HELP, SIZE_HELP, Framing

if TYPE_CHECKING:
    from tpgan.inference.frontalizer import Frontalizer


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportConfig(Options):
    model: str = option(model_file.BUNDLED, model_file.MODEL_HELP)
    output: str = option("", "The folder of versions (TF Serving's base path), or a .tflite file.")
    format: str = option(
        "saved_model", "tflite is for phones and browsers.", choices=("saved_model", "tflite")
    )
    framing: str = option("aligned", f"For from_photo. {FRAMING_HELP}", choices=(*FRAMINGS,))
    size: int = option(0, f"For from_photo. {SIZE_HELP}")
    precision: str = option(
        "float32",
        "float32 runs anywhere; the others need hardware that has them.",
        choices=("float32", "mixed_bfloat16", "mixed_float16"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format != "tflite" and self.output.endswith(".tflite"):
            raise InputError(f"--output={self.output} needs --format=tflite.")
        usual = self.framing == "aligned" and not self.size and self.precision == "float32"
        if self.format == "tflite" and not usual:
            raise InputError(
                "--format=tflite holds the generator of aligned faces in float32; "
                "remove --framing, --size and --precision."
            )


def write(config: ExportConfig, model: Frontalizer | None = None) -> Path:
    from tpgan.inference import frontalizer, lite, serving  # these load TensorFlow

    model = model or frontalizer.Frontalizer.load(config.model, config.precision)
    output = Path(os.path.expanduser(config.output))
    if config.format == "tflite":
        return lite.export(model, output)
    return serving.export(model, output, Framing.of(model.gan, config.framing, config.size, "--"))


def main(argv: list[str]) -> None:
    config = flag_parsing.parse(argv, ExportConfig, __doc__)
    model_file.find(config.model)
    config.require("output")
    cli.load_tensorflow()
    print(f"Wrote {write(config)}")


if __name__ == "__main__":
    cli.run(main)

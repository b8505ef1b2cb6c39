"""The options of the commands that read held-out people."""

import dataclasses
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.options import Options, option
from data_pipeline.records.dataset import HELD_OUT, Dataset
from data_pipeline.storage.outputs import Outputs
from tpgan import model_file

USUAL_METRICS = ("rank1", "verification", "similarity", "psnr", "ssim", "ghosting")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProbeOptions(Options):
    data_dir: tuple[str, ...] = option((), "The folder of prepared data; repeat it for several.")
    split: str = option(
        "test",
        "The held-out people to use; all is both splits.",
        choices=("test", "validation", HELD_OUT),
    )
    min_yaw: float = option(0.0, "Use views turned at least this far.", within=(0, 120))
    max_yaw: float = option(120.0, "Use views turned at most this far.", within=(0, 120))
    output: str = option("results", "The folder to write to.")
    overwrite: bool = option(False, "Replace our earlier results.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ComparisonOptions(ProbeOptions):
    model: tuple[str, ...] = option(
        (model_file.BUNDLED,), f"{model_file.MODEL_HELP} Repeat it to compare several."
    )
    images: tuple[str, ...] = option(
        (), "A folder of another method's outputs for the faces that tpgan.probes wrote."
    )

    def check(self, *outputs: Path) -> Dataset:
        """Everything that can be checked without TensorFlow."""
        self.require("model", "data_dir", "output")
        for model in self.model:
            model_file.find(model)
        for folder in self.images:
            if not Path(folder).is_dir():
                raise InputError(f"--images: {folder} is not a folder; check the path.")
        Outputs(self.overwrite).require_free(*outputs)
        dataset = Dataset(*self.data_dir)
        outputs[0].parent.mkdir(parents=True, exist_ok=True)
        return dataset


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ComparisonOptions):
    recognizer: tuple[str, ...] = option(
        ("dlib", "hse"), "dlib, hse, a Light CNN checkpoint or run; repeat it for several."
    )
    metrics: tuple[str, ...] = option(
        USUAL_METRICS,
        "What to measure, of what the data allows. fid downloads a 96 MB network.",
        choices=(*USUAL_METRICS, "fid", "gender", "all"),
    )
    gender_model: str = option("", "A run of --method=gender, for the gender table.")

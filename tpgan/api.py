"""The commands as Python functions. Each takes its command's flags as keyword arguments."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from data_pipeline import sources
from data_pipeline.records import preparation
from tpgan import export, hardware, model_file
from tpgan.evaluation.evaluation import Evaluation
from tpgan.evaluation.options import EvaluateOptions
from tpgan.inference.frontalizer import Frontalizer
from tpgan.prepare import PrepareConfig
from tpgan.train import read_method
from tpgan.training import dry_run, loop, preflight

PathLike = str | os.PathLike[str]


def prepare_data(**options: Any) -> Path:
    """Returns the folder of prepared data."""
    config = PrepareConfig.of(**options)
    sources.check_input(config)
    config.require("data_dir")
    preparation.prepare(config, Path(config.data_dir), config.overwrite)
    return Path(config.data_dir)


def train_model(
    flagfile: PathLike | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    **options: Any,
) -> Path:
    """Starts or resumes a run, and returns its folder. `options` replace the flag file's."""
    method = read_method([f"--flagfile={os.fspath(flagfile)}"] if flagfile else [], **options)
    if method.config.dry_run:
        preflight.check(method)
        print("\n".join(dry_run.dry_run(method)))
    else:
        loop.fit(method, callbacks)
    return Path(method.config.run_dir)


def evaluate_model(**options: Any) -> dict[str, Any]:
    """Writes the reports, and returns what results.json holds."""
    return Evaluation(EvaluateOptions.of(**options)).run()


def export_model(
    model: PathLike | Frontalizer, output: PathLike, precision: str = "float32", **options: Any
) -> Path:
    """Returns the folder of the new version, or the .tflite file."""
    frontalizer = model if isinstance(model, Frontalizer) else Frontalizer.load(model, precision)
    return export.write(export.ExportConfig.of(output=output, **options), frontalizer)


def load_networks(model: PathLike = model_file.BUNDLED) -> dict[str, keras.Model]:
    """A run's or an export's Keras models by name, in float32, as they were trained."""
    with hardware.layers_in("float32"):
        return dict(model_file.find(model).load().networks)

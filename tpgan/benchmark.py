"""Times training, inference and start-up beside their baselines. All of it takes 15 minutes.

python -m tpgan.benchmark --output=benchmark.json
"""

import dataclasses
import importlib.metadata
import os
import platform
import tempfile
from pathlib import Path
from typing import Any

from data_pipeline import parallel
from data_pipeline.errors import InputError
from data_pipeline.options import Options, option
from data_pipeline.storage import files
from data_pipeline.storage.outputs import Outputs
from tpgan import cli, flag_parsing, recognizers
from tpgan.benchmarks.suite import GROUPS, Result, Suite


@dataclasses.dataclass(frozen=True, kw_only=True)
class BenchmarkConfig(Options):
    output: str = option("", "A new JSON file for the results.")
    only: tuple[str, ...] = option(GROUPS, "The groups to time.", choices=GROUPS)
    photo: str = option("", "A photo of a face to time with, instead of the built-in one.")


def describe_machine() -> dict[str, Any]:
    cli.load_tensorflow(tuned=False)
    from tpgan import hardware

    return {
        "platform": platform.platform(),
        "cores": parallel.cores(),
        "devices": hardware.device_names(),
        "precision": hardware.choose_precision("auto"),
        **{name: importlib.metadata.version(name) for name in ("tensorflow", "keras")},
    }


def line(result: Result) -> str:
    text = f"{result.name:<60}{result.seconds * 1000:>10.1f} ms"
    if plain := result.baseline_seconds:
        text += f"   baseline {plain * 1000:>8.1f} ms {plain / result.seconds:>5.1f}x"
    if result.peak_gb:
        text += f"   peak {result.peak_gb:.1f} GB"
    return text + (f", baseline {result.baseline_peak_gb:.1f}" if result.baseline_peak_gb else "")


def main(argv: list[str]) -> None:
    config = flag_parsing.parse(argv, BenchmarkConfig, __doc__)
    if config.output and os.path.lexists(config.output):
        raise InputError(f"--output: {config.output} exists; name a new file.")
    recognizers.locate("dlib", "identity_network")
    machine, results = describe_machine(), []
    print(", ".join(f"{name} {value}" for name, value in machine.items()))
    if machine["precision"] == "float32":
        print("This machine has no fast half precision, so every ratio is in float32.")
    with tempfile.TemporaryDirectory() as work:
        suite = Suite(Path(work), config.photo)
        for result in (result for group in config.only for result in suite.run(group)):
            print(line(result))
            results.append(vars(result))
    if config.output:
        Outputs().write(
            Path(config.output), files.encode_json({"machine": machine, "results": results})
        )


if __name__ == "__main__":
    cli.run(main)

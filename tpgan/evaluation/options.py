"""What `evaluate` and `visualize` both need to be told."""

import dataclasses
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.options import Options, option
from data_pipeline.records.dataset import Dataset
from tpgan import model_file


@dataclasses.dataclass(frozen=True, kw_only=True)
class BenchConfig(Options):
    model: tuple[str, ...] = option(
        (model_file.BUNDLED,), "A run folder or an export; repeat it to compare several."
    )
    data_dir: tuple[str, ...] = option((), "The folder of prepared data; repeat it for several.")
    split: str = option("test", "The held-out people to use.", choices=("test", "validation"))
    min_yaw: float = option(0.0, "Use views turned at least this far.", within=(0, 120))
    max_yaw: float = option(120.0, "Use views turned at most this far.", within=(0, 120))
    output: str = option("results", "The folder to write to.")
    overwrite: bool = option(False, "Replace earlier results.")

    def check(self, *outputs: Path) -> Dataset:
        """Everything that can be checked without TensorFlow."""
        self.require("model", "data_dir", "output")
        for model in self.model:
            model_file.find(model)
        for path in outputs:
            if path.exists() and not self.overwrite:
                raise InputError(f"{path} exists; name another --output, or add --overwrite.")
        dataset = Dataset(*self.data_dir)
        outputs[0].parent.mkdir(parents=True, exist_ok=True)
        return dataset

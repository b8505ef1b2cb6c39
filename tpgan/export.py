"""Writes a model as the next version of a SavedModel for TF Serving.

python -m tpgan.export --output=exports/tpgan
"""

import dataclasses
from pathlib import Path

from data_pipeline.options import Options, option
from tpgan import cli, flag_parsing, model_file


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportConfig(Options):
    model: str = option(model_file.BUNDLED, "A run folder or an export.")
    output: str = option("", "The folder of versions, which TF Serving calls the base path.")
    precision: str = option(
        "float32",
        "float32 runs anywhere; the others need hardware that has them.",
        choices=("float32", "mixed_bfloat16", "mixed_float16"),
    )


def main(argv: list[str]) -> None:
    config = flag_parsing.parse(argv, ExportConfig, __doc__)
    model_file.find(config.model)
    config.require("output")
    cli.load_tensorflow()
    from tpgan.inference import frontalizer, serving

    folder = serving.export(
        frontalizer.Frontalizer.load(config.model, config.precision), Path(config.output)
    )
    print(f"Wrote {folder}")


if __name__ == "__main__":
    cli.run(main)

"""Detects and aligns the faces of a photo collection, and writes them as a TFDS dataset.

python -m tpgan.prepare --source=folder --input=photos --data_dir=data/mine
"""

import dataclasses
from pathlib import Path

from data_pipeline import parallel, sources
from data_pipeline.options import option
from data_pipeline.records import preparation
from data_pipeline.sources.listing import SourceConfig
from tpgan import cli, flag_parsing


@dataclasses.dataclass(frozen=True, kw_only=True)
class PrepareConfig(SourceConfig):
    data_dir: str = option("", "The folder to write the prepared data to.")
    overwrite: bool = option(False, "Replace prepared data that is already there.")


def main(argv: list[str]) -> None:
    config = flag_parsing.parse(argv, PrepareConfig, __doc__)
    sources.check_input(config)
    config.require("data_dir")
    cli.load_tensorflow()
    from tpgan import hardware

    hardware.share_cores(parallel.cores())  # each core takes a photo
    if not preparation.prepare(config, Path(config.data_dir), config.overwrite):
        print(f"{config.data_dir} is up to date.")
    print(preparation.report(Path(config.data_dir)))


if __name__ == "__main__":
    cli.run(main)

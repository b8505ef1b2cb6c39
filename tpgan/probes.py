"""Writes the aligned faces that evaluate scores, and their landmarks, for another method to read.

python -m tpgan.probes --data_dir=data/cfp_128 --output=probes
"""

import dataclasses
from pathlib import Path

import numpy as np

from data_pipeline.reading import images
from data_pipeline.reading.landmark_files import POINT_COLUMNS
from data_pipeline.records.dataset import Dataset
from data_pipeline.storage import files
from data_pipeline.storage.outputs import Outputs
from tpgan import cli, flag_parsing
from tpgan.evaluation.options import ProbeOptions
from tpgan.evaluation.protocol import Protocol


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProbesConfig(ProbeOptions):
    output: str = "probes"


def main(argv: list[str]) -> None:
    config = flag_parsing.parse(argv, ProbesConfig, __doc__)
    config.require("data_dir", "output")
    dataset, folder = Dataset(*config.data_dir), Path(config.output)
    outputs = Outputs(config.overwrite)
    names = Protocol(dataset, config).file_names()
    outputs.require_free(folder / "landmarks.csv", *(folder / name for name in names.values()))
    cli.load_tensorflow()
    from data_pipeline.records.loader import Loader

    batches = Loader(dataset, dataset.image_size).in_order(np.array(list(names)))
    faces = (face for batch in batches for face in zip(*batch, strict=True))
    table = [["path", *POINT_COLUMNS]]
    for name, (image, landmarks) in zip(names.values(), faces, strict=True):
        outputs.write(folder / name, images.encode_png(image))
        table.append([name.as_posix(), *landmarks.astype(float).round(2).flat])
    outputs.write(folder / "landmarks.csv", files.encode_csv(table))
    print(f"Wrote {len(names)} faces and landmarks.csv to {folder}.")
    print("Give outputs of the same names to evaluate as --images.")


if __name__ == "__main__":
    cli.run(main)

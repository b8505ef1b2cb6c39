"""Which photos of a split are scored, and the file names under which other methods get them."""

from pathlib import PurePath, PureWindowsPath

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.reading import images
from data_pipeline.records.dataset import Dataset, in_split
from tpgan.evaluation.options import ProbeOptions


class Protocol:
    def __init__(self, dataset: Dataset, options: ProbeOptions) -> None:
        self.dataset, self.split = dataset, (split := options.split)
        if len(dataset.folders) > 1 and not dataset.has_pixel_targets:
            raise InputError("CFP and LFW have their own protocols; give one --data_dir at a time.")
        in_range = dataset.views(split, options.min_yaw, options.max_yaw)
        self.probes = np.intersect1d(dataset.probes(split), in_range)
        missed = dataset.missed[in_split(dataset.missed, split)]
        angles = abs(missed["yaw"])  # an unknown one is in any range
        self.missed = missed[~((angles < options.min_yaw) | (angles > options.max_yaw))]
        if not len(self.probes):
            raise InputError(
                f"--data_dir has no {split} views from --min_yaw={options.min_yaw:g} to "
                f"--max_yaw={options.max_yaw:g}; choose another --split or range."
            )
        self.pairs = dataset.pairs[in_split(dataset.pairs, split)]
        names = np.union1d(self.pairs["first"], self.pairs["second"])
        self.paired = np.flatnonzero(np.isin(dataset.photos["name"], names))

    def file_names(self) -> dict[int, PurePath]:
        """For each row that a method must frontalize, a PNG's path that follows its photo's."""
        rows = np.union1d(self.probes, self.paired)
        names = {}
        for row, name in zip(rows.tolist(), self.dataset.photos["name"][rows], strict=True):
            path = PureWindowsPath(name)  # which knows both kinds of separator, and drives
            *folders, file = (x for x in path.parts if x not in (path.anchor, ".."))
            names[row] = PurePath(*folders, images.stem(PurePath(file)) + ".png")
        if len({str(name).casefold() for name in names.values()}) < len(names):
            names = {row: x.with_name(f"{row:06}_{x.name}") for row, x in names.items()}
        return names

"""Helpers that several test files share."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from data_pipeline.records.dataset import Dataset
from data_pipeline.sources.heads import Head
from tpgan import methods
from tpgan.train import read_method

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
FIXTURES = ROOT / "tests/fixtures"
_TINY = {
    "tpgan": {"width": 4, "identity_network": "none"},
    "warp": {"width": 8, "identity_network": "none"},
    "head": {"width": 2, "surround_width": 2, "perceptual_network": "none", "init_from": ""},
    "light_cnn": {"width": 3, "variant": "9"},
    "gender": {"width": 2},
}


def tiny(method, data_dir, run_dir="", **options):
    small = _TINY.get(method, {"width": 2, "image_size": 32})
    usual = {"batch_size": 2, "precision": "float32", **small}
    return methods.create(method, data_dir=data_dir, run_dir=run_dir, **usual | options).config


def method_of(config):
    return methods.METHODS[config.method](config)


def fit(config):
    from tpgan.training import loop

    return loop.fit(method_of(config))


def read_config(argv):
    return read_method(argv).config


def start(config):
    """A trainer, its first batch, and its devices."""
    from data_pipeline.records.loader import Loader
    from tpgan.training import state
    from tpgan.training.devices import Devices

    method, dataset = method_of(config), Dataset(*config.data_dir)
    devices = Devices(config, config.batch_size)
    samples = state.choose_samples(method, dataset)
    batches = devices.batches(Loader(dataset, config.image_size), samples, config, 0)
    return (
        state.build_trainer(method, len(dataset.people("train")), devices),
        next(batches),
        devices,
    )


def read_arrays(path):
    with np.load(path) as file:
        return dict(file)


def as_flags(config):
    values = {n: x[0] if isinstance(x, tuple) else x for n, x in vars(config).items() if x != ()}
    return [f"--{name}={value}" for name, value in values.items()]


def command(name, *arguments, **options):
    line = [sys.executable, "-m", f"tpgan.{name}", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


def save_head(path, number=0, yaw=0, landmarks=True):
    """A drawn head, with a .5pt file beside it so that no detector is needed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(Head(number).draw(yaw)).save(path)
    if landmarks:
        np.savetxt(path.with_suffix(".5pt"), Head(number).landmarks(yaw) + 1)
    return path


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float))

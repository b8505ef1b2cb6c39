"""Helpers that several test files share."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from data_pipeline.sources.heads import Head
from tpgan.config import CONFIGS

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
FIXTURES = ROOT / "tests/fixtures"
_TINY = {
    "tpgan": {"width": 4, "identity_network": "none"},
    "warp": {"width": 8, "identity_network": "none"},
    "light_cnn": {"width": 3, "variant": "9"},
    "gender": {"width": 2},
}


def tiny(method, data_dir, run_dir="", **options):
    small = _TINY.get(method, {"width": 2, "image_size": 32})
    usual = {"batch_size": 2, "precision": "float32", **small}
    return CONFIGS[method](data_dir=(str(data_dir),), run_dir=str(run_dir), **usual | options)


def as_flags(config):
    values = {name: x[0] if isinstance(x, tuple) else x for name, x in vars(config).items()}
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

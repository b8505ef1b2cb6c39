"""Light CNN's published checkpoints, under the names and in the layouts of our layers."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from tpgan.importers import pytorch
from tpgan.weights import Arrays

_NINE = {"features.0": "conv1", "fc1": "fc"}  # Light CNN-9 names the same layers differently
_NINE |= {f"features.{number}": f"group{stage}" for stage, number in enumerate((2, 4, 6, 7), 1)}


def is_checkpoint(path: Path) -> bool:
    return path.is_file() and path.suffix != ".npz"


def read(path: Path) -> Arrays:
    arrays = {}
    for key, value in pytorch.read_state_dict(path).items():
        layer, _, kind = key.removeprefix("module.").replace(".filter", "").rpartition(".")
        layer = re.sub(r"^(features\.\d|fc1)", lambda name: _NINE.get(name[0], name[0]), layer)
        if layer != "fc2":  # the classifier of its training people
            order = (2, 3, 1, 0) if value.ndim == 4 else None
            name = f"light_cnn/{layer.replace('.', '_')}/{'bias' if kind == 'bias' else 'kernel'}"
            arrays[name] = np.ascontiguousarray(value.transpose(order))
    if not {"light_cnn/fc/bias", "light_cnn/conv1/bias"} <= arrays.keys():
        raise InputError(f"{path} is not Light CNN-9, -29 or -29v2; name one of their checkpoints.")
    return arrays


def shape_of(arrays: Arrays) -> dict[str, Any]:
    """The options of `build_light_cnn` that fit these weights."""
    variant = "29v2" if len(arrays["light_cnn/fc/bias"]) == 256 else "29"
    is_deep = "light_cnn/block1_0_conv1/bias" in arrays
    return {
        "variant": variant if is_deep else "9",
        "width": len(arrays["light_cnn/conv1/bias"]) // 2,
    }

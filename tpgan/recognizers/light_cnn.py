"""Light CNN from its published PyTorch checkpoints, or from a run of --method=light_cnn."""

import hashlib
import re
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.faces.alignment import SIZE
from tpgan import model_file, weights
from tpgan.models import build_light_cnn
from tpgan.recognizers.base import Recognizer

# The TP-GAN authors sum the map's L1 over its 64 positions.
_LOSS_SCALES = {"map": 64.0, "embedding": 1.0}
_NINE = {"features.0": "conv1", "fc1": "fc"}  # Light CNN-9 names the same layers differently
_NINE |= {f"features.{number}": f"group{stage}" for stage, number in enumerate((2, 4, 6, 7), 1)}


def load(path: Path, flag: str) -> Recognizer:
    if is_torch_checkpoint(path):
        arrays, seen = read_torch_checkpoint(path), []
    else:
        model = model_file.find(path, flag).require(flag, "light_cnn")
        arrays, seen = model.arrays(), model.description.seen
    variant, width = shape_of(arrays)
    network = build_light_cnn(variant, width)
    weights.assign(weights.named({"light_cnn": network}), arrays, path)
    network.trainable = False

    def features(faces: tf.Tensor) -> dict[str, tf.Tensor]:
        if faces.shape[1] != SIZE:
            faces = tf.image.resize(faces, (SIZE, SIZE), antialias=True)
        return network(faces)

    fingerprint = hashlib.sha256(arrays["light_cnn/fc/kernel"].tobytes()).hexdigest()[:16]
    return Recognizer(f"Light CNN-{variant} ({path})", fingerprint, features, _LOSS_SCALES, seen)


def is_torch_checkpoint(path: Path) -> bool:
    return path.is_file() and path.suffix != ".npz"


def shape_of(arrays: weights.Arrays) -> tuple[str, int]:
    """The variant and the width."""
    variant = "29v2" if len(arrays["light_cnn/fc/bias"]) == 256 else "29"
    deep = "light_cnn/block1_0_conv1/bias" in arrays
    return variant if deep else "9", len(arrays["light_cnn/conv1/bias"]) // 2


def read_torch_checkpoint(path: Path) -> weights.Arrays:
    try:
        import torch
    except ImportError:
        raise InputError(f"Reading {path} needs PyTorch; run: pip install torch") from None
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        state = {key: x.float().numpy() for key, x in content.get("state_dict", content).items()}
    except Exception:  # a foreign or damaged file can fail in any way
        raise InputError(
            f"{path} is not a PyTorch checkpoint of plain weights; download it again."
        ) from None
    arrays = {}
    for key, value in state.items():
        layer, _, kind = key.removeprefix("module.").replace(".filter", "").rpartition(".")
        layer = re.sub(r"^(features\.\d|fc1)", lambda name: _NINE.get(name[0], name[0]), layer)
        if layer != "fc2":  # the classifier of its training people
            order = (2, 3, 1, 0) if value.ndim == 4 else None
            name = f"light_cnn/{layer.replace('.', '_')}/{'bias' if kind == 'bias' else 'kernel'}"
            arrays[name] = np.ascontiguousarray(value.transpose(order))
    if not {"light_cnn/fc/bias", "light_cnn/conv1/bias"} <= arrays.keys():
        raise InputError(f"{path} is not Light CNN-9, -29 or -29v2; name one of their checkpoints.")
    return arrays

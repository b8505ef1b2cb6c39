"""Light CNN from its published PyTorch checkpoints, or from a run of --method=light_cnn."""

import hashlib
from pathlib import Path

import tensorflow as tf

from data_pipeline.faces.alignment import SIZE
from tpgan import model_file, weights
from tpgan.importers import light_cnn as importer
from tpgan.methods.light_cnn import LightCnn
from tpgan.models import build_light_cnn
from tpgan.recognizers.base import Recognizer

# The TP-GAN authors sum the map's L1 over its 64 positions.
_LOSS_SCALES = {"map": 64.0, "embedding": 1.0}


def load(path: Path, flag: str) -> Recognizer:
    if importer.is_checkpoint(path):
        arrays, seen = importer.read(path), []
    else:
        model = model_file.find(path, flag).require(flag, LightCnn)
        arrays, seen = model.arrays(), model.description.seen
    shape = importer.shape_of(arrays)
    network = build_light_cnn(**shape)
    weights.assign(weights.named({"light_cnn": network}), arrays, path)
    network.trainable = False

    def features(faces: tf.Tensor) -> dict[str, tf.Tensor]:
        if faces.shape[1] != SIZE:
            faces = tf.image.resize(faces, (SIZE, SIZE), antialias=True)
        return network(faces)

    fingerprint = hashlib.sha256(arrays["light_cnn/fc/kernel"].tobytes()).hexdigest()[:16]
    return Recognizer(
        f"Light CNN-{shape['variant']} ({path})", fingerprint, features, _LOSS_SCALES, seen
    )

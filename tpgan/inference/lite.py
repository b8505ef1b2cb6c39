"""The generator as a LiteRT (TensorFlow Lite) file, with built-in operations only."""

import os
from pathlib import Path

import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.faces.geometry import Faces
from data_pipeline.storage import files
from tpgan.inference.frontalizer import Frontalizer
from tpgan.models import calling


def export(model: Frontalizer, path: Path) -> Path:
    """One aligned face and its landmarks in, and its frontal out, as `serving_default` has them."""
    if os.path.lexists(path):
        raise InputError(f"--output: {path} exists; name a new .tflite file.")
    specs = [tf.TensorSpec((1, *x.shape[1:]), x.dtype) for x in calling.signature(model.image_size)]

    @tf.function(input_signature=specs, autograph=False)
    def frontalize(image: tf.Tensor, landmarks: tf.Tensor) -> dict[str, tf.Tensor]:
        frontal = model.gan.frontalize(Faces(image, landmarks).in_unit_range())
        return {"frontal": calling.to_bytes(frontal)}

    holder = tf.Module()
    holder.weights = [x.value for network in model.gan.networks.values() for x in network.variables]
    function = frontalize.get_concrete_function()
    content = tf.lite.TFLiteConverter.from_concrete_functions([function], holder).convert()
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.atomic(path) as draft:
        draft.write_bytes(content)
    return path

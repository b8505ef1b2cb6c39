"""How any generator is fed: its inputs are named, and made from a batch of faces."""

import warnings
from typing import Any

import keras
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.faces import geometry
from data_pipeline.faces.geometry import Faces


def as_generator(model: keras.Model) -> keras.Model:
    """A model from one image to another gets the names `image` and `frontal` for them."""
    if not getattr(model, "inputs", None):
        raise InputError(f"{model.name} must be a functional or Sequential model with an Input.")
    inputs, outputs = model.inputs[0], model.outputs[0]
    if isinstance(model, keras.Function):
        inputs, outputs = model.input, model.output
    if isinstance(inputs, dict) and isinstance(outputs, dict):
        return model
    inputs = inputs if isinstance(inputs, dict) else {"image": model.inputs[0]}
    outputs = outputs if isinstance(outputs, dict) else {"frontal": model.outputs[0]}
    with warnings.catch_warnings(action="ignore"):  # that the Input has another name than its key
        return keras.Model(inputs, outputs, name=model.name)


def generator_inputs(generator: keras.Model, faces: Faces) -> dict[str, tf.Tensor]:
    """The image, any landmarks or patches, and zeros for any other input, such as noise."""
    known = {"image": faces.images, "landmarks": faces.landmarks}
    if geometry.PATCHES.keys() & generator.input.keys():
        known |= geometry.crop_patches(faces)
    batch = keras.ops.shape(faces.images)[0]
    return {
        name: known[name] if name in known else tf.zeros((batch, *spec.shape[1:]))
        for name, spec in generator.input.items()
    }


def infer(generator: keras.Model, faces: Faces) -> tf.Tensor:
    frontal = generator(generator_inputs(generator, faces), training=False)["frontal"]
    return tf.cast(frontal, tf.float32)


def call_on_each(network: keras.Model, batches: list[Any], joined: bool = True) -> list[Any]:
    """The network's training output for each batch, in float32.

    A small batch spends its time reading weights, so the batches are `joined` into one call,
    unless batch norm would then mix their statistics.
    """

    def call(inputs: Any) -> Any:
        outputs = network(inputs, training=True)
        return keras.tree.map_structure(lambda x: tf.cast(x, tf.float32), outputs)

    mixes = any(isinstance(x, keras.layers.BatchNormalization) for x in all_layers(network))
    if mixes or not joined or len(batches) == 1:
        return list(map(call, batches))
    outputs = call(keras.tree.map_structure(lambda *parts: tf.concat(parts, 0), *batches))
    pieces = zip(*(tf.split(x, len(batches)) for x in keras.tree.flatten(outputs)), strict=True)
    return [keras.tree.pack_sequence_as(outputs, list(piece)) for piece in pieces]


def all_layers(network: keras.Layer) -> list[keras.Layer]:
    """Those of nested models too."""
    return [x for layer in getattr(network, "layers", ()) for x in (layer, *all_layers(layer))]


def to_bytes(images: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.minimum(tf.maximum(tf.round(images * 255), 0), 255), tf.uint8)


def signature(size: int) -> list[tf.TensorSpec]:
    """Aligned uint8 faces and their landmarks."""
    return [tf.TensorSpec((None, size, size, 3), tf.uint8), tf.TensorSpec((None, 5, 2))]

"""FID's features, from torchvision's InceptionV3 weights in Keras's network."""

from collections.abc import Callable

import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf

from data_pipeline.storage.downloads import Weights

WEIGHTS = Weights(
    "inception_v3.tv_in1k.safetensors",
    "https://huggingface.co/timm/inception_v3.tv_in1k/resolve/main/model.safetensors",
    "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
)


def load() -> Callable[[tf.Tensor], tf.Tensor]:
    """Images in [0, 1] to 2048 pooled features."""
    tensors = safetensors.numpy.load_file(WEIGHTS.fetch())
    network = keras.applications.InceptionV3(include_top=False, weights=None, pooling="avg")
    blocks = [
        name.removesuffix(".conv.weight") for name in tensors if name.endswith(".conv.weight")
    ]
    # Keras makes the branches in alphabetical order, except that 5x5 comes before 3x3.
    blocks.sort(key=lambda name: name.replace("5x5", "2x2"))
    convs, norms = (
        _as_made(network, x) for x in (keras.layers.Conv2D, keras.layers.BatchNormalization)
    )
    for block, conv, norm in zip(blocks, convs, norms, strict=True):
        scale, offset, mean, variance = (
            tensors[f"{block}.bn.{name}"]
            for name in ("weight", "bias", "running_mean", "running_var")
        )
        scale = scale / np.sqrt(variance + norm.epsilon)  # Keras's has no scale of its own
        conv.set_weights([tensors[f"{block}.conv.weight"].transpose(2, 3, 1, 0) * scale])
        norm.set_weights([offset, mean * scale, np.full_like(mean, 1 - norm.epsilon)])
    return lambda images: network(tf.image.resize(images, (299, 299)) * 2 - 1)


def _as_made(network: keras.Model, kind: type) -> list[keras.Layer]:
    """Automatic names count up: conv2d, conv2d_1, ... conv2d_10."""
    layers = [layer for layer in network.layers if type(layer) is kind]
    return sorted(layers, key=lambda layer: (len(layer.name), layer.name))

"""A tensor function as one that takes any number of uint8 images."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

_BATCH = 32
OnBytes = Callable[[np.ndarray], np.ndarray]


def on_bytes(function: Callable[[tf.Tensor], tf.Tensor], size: int) -> OnBytes:
    """`function` takes a batch of images in [0, 1]."""
    compiled = tf.function(
        lambda images: function(tf.cast(images, tf.float32) / 255),
        input_signature=[tf.TensorSpec((None, size, size, 3), tf.uint8)],
        autograph=False,
    )
    return lambda x: np.concatenate(
        [compiled(x[at : at + _BATCH]) for at in range(0, len(x), _BATCH)]
    )

"""The first two networks of MTCNN (Zhang et al., 2016), with the `mtcnn` package's weights.

Each takes pixels from 0 to 255. It gives the moves of a box's four edges, and a logit for "face".
The package's own models are several times slower, mostly in PReLU and softmax.
"""

import importlib.resources
import io
from collections.abc import Callable, Iterator

import joblib
import lz4.frame
import numpy as np
import tensorflow as tf

CELL, STRIDE, RNET_SIZE = 12, 2, 24  # P-Net finds faces of CELL pixels, at every STRIDE pixels
Weights = Iterator[np.ndarray]


def load_pnet() -> Callable:
    def network(x: tf.Tensor, weights: Weights) -> tf.Tensor:
        return _heads(_conv(_conv(_conv_and_pool(x, weights), weights), weights), weights)

    return _compiled(network, "pnet", None)


def load_rnet() -> Callable:
    def network(x: tf.Tensor, weights: Weights) -> tf.Tensor:
        x = tf.nn.max_pool2d(_conv(x, weights), 3, 2, "SAME")
        x = _conv(tf.nn.max_pool2d(_conv(x, weights), 3, 2, "VALID"), weights)
        dense = next(weights).reshape(3, 3, 64, -1).swapaxes(0, 1)  # stored column by column
        return _heads(_conv(x, iter([dense, next(weights), next(weights)])), weights)[:, 0, 0]

    return _compiled(network, "rnet", RNET_SIZE)


def _conv_and_pool(x: tf.Tensor, weights: Weights) -> tf.Tensor:
    """For an even size. The pool's four places are channels of one convolution, which is faster."""
    kernel, bias, slopes = (next(weights) for _ in range(3))
    places = [np.pad(kernel, [(y, 1 - y), (x, 1 - x), (0, 0), (0, 0)]) for y, x in np.ndindex(2, 2)]
    x = _conv(x, iter([np.concatenate(places, -1), np.tile(bias, 4), np.tile(slopes, 4)]), 2)
    return tf.maximum(*tf.split(tf.maximum(*tf.split(x, 2, -1)), 2, -1))


def _conv(x: tf.Tensor, weights: Weights, stride: int = 1) -> tf.Tensor:
    """With PReLU, on whole rows, which spares a CPU from broadcasting over a few channels."""
    x = tf.nn.bias_add(tf.nn.conv2d(x, next(weights), stride, "VALID"), next(weights))
    shape, slopes = tf.shape(x), next(weights).ravel()
    rows = tf.reshape(x, (-1, shape[2] * len(slopes)))
    rows += tf.tile(slopes - 1, shape[2:3]) * tf.minimum(rows, 0)
    return tf.reshape(rows, (shape[0], shape[1], shape[2], len(slopes)))


def _heads(x: tf.Tensor, weights: Weights) -> tf.Tensor:
    box_kernel, box_bias, class_kernel, class_bias = weights
    kernel = np.concatenate([box_kernel, np.diff(class_kernel)], -1).reshape(1, 1, -1, 5)
    return tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "VALID"), np.r_[box_bias, np.diff(class_bias)])


def _compiled(network: Callable, name: str, size: int | None) -> Callable:
    # The package's own loader would first unpickle a file of that name in the working folder.
    packed = (importlib.resources.files("mtcnn") / f"assets/weights/{name}.lz4").read_bytes()
    weights = joblib.load(io.BytesIO(lz4.frame.decompress(packed)))

    def run(images: tf.Tensor) -> tf.Tensor:
        return network((images - 127.5) / 128, iter(weights))

    return tf.function(run, [tf.TensorSpec((None, size, size, 3))], autograph=False)

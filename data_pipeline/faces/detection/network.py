"""Our landmark network: from a rough window to five landmarks, the pose, and a face score."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from data_pipeline.faces.geometry import pixel_grid

SIZE, HEATMAP_SIZE = 64, 16
CELLS = ((pixel_grid(HEATMAP_SIZE) + 0.5) / HEATMAP_SIZE - 0.5).reshape(-1, 2)  # their centres
Tensor = Any


def build_landmark_network() -> keras.Model:
    """In: RGB windows, from 0 to 255.

    Out: `landmarks` from -0.5 to 0.5 and their `heatmaps`, the `pose` as yaw and pitch in degrees,
    and the `logit` that the window holds an upright human face.
    """
    image = keras.Input((SIZE, SIZE, 3), name="image")
    x = _conv(_Standardize(dtype="float32", name="standardize")(image), "stem", 16, 4, 2)
    skip16 = _conv(_conv(x, "down16", 32, 3, 2), "conv16", 32)
    skip8 = _residual(_conv(skip16, "down8", 64, 3, 2), "res8")
    x = _residual(_conv(skip8, "down4", 112, 3, 2), "res4")
    summary = layers.Flatten(name="flat")(_conv(x, "squeeze", 48, 1))
    summary = layers.Dense(160, "relu", name="summary")(summary)
    context = layers.Reshape((4, 4, 16), name="context")(layers.Dense(256, name="spread")(summary))
    x = layers.Concatenate(name="with_context")([x, context])
    x = _residual(_up(x, skip8, "up8"), "res8b")
    x = _conv(_up(x, skip16, "up16"), "conv16b", 32)
    maps = layers.Conv2D(15, 1, kernel_initializer="zeros", name="maps")(x)
    landmarks, heatmaps = _SoftArgmax(dtype="float32", name="landmarks")(maps)
    pose = layers.Dense(2, kernel_initializer="zeros", dtype="float32", name="pose")(summary)
    logit = layers.Dense(1, kernel_initializer="zeros", dtype="float32", name="logit")(summary)
    outputs = {
        "landmarks": landmarks,
        "heatmaps": heatmaps,
        "pose": 45 * pose,
        "logit": logit[:, 0],
    }
    return keras.Model(image, outputs, name="landmark_network")


class _Standardize(keras.Layer):
    """Makes dim and flat photos like any other."""

    def call(self, images: Tensor) -> Tensor:
        rows = tf.reshape(images, (-1, SIZE * SIZE * 3))
        mean, variance = tf.nn.moments(rows, [1], keepdims=True)
        return tf.reshape((rows - mean) * tf.math.rsqrt(variance + 4), (-1, SIZE, SIZE, 3))


class _SoftArgmax(keras.Layer):
    """Each cell votes for a place near it, and a heatmap weighs the votes."""

    def call(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        planes = tf.transpose(tf.reshape(maps, (-1, HEATMAP_SIZE**2, 15)), (0, 2, 1))
        heatmaps, *offsets = tf.split(planes, 3, axis=1)
        weights = tf.nn.softmax(heatmaps)
        shifts = tf.stack([tf.reduce_sum(weights * x, -1) for x in offsets], -1)
        return weights @ CELLS + shifts / HEATMAP_SIZE, heatmaps


def _conv(x: Tensor, name: str, filters: int, size: int = 3, stride: int = 1) -> Tensor:
    options = {"activation": "relu", "kernel_initializer": "he_normal", "name": name}
    return layers.Conv2D(filters, size, stride, "same", **options)(x)


def _residual(x: Tensor, name: str) -> Tensor:
    y = _conv(x, f"{name}_0", x.shape[-1])
    y = layers.Conv2D(x.shape[-1], 3, 1, "same", kernel_initializer="zeros", name=f"{name}_1")(y)
    return layers.Add(name=name)([x, y])


def _up(x: Tensor, skip: Tensor, name: str) -> Tensor:
    x = layers.UpSampling2D(name=f"{name}_up")(layers.Conv2D(skip.shape[-1], 1, name=name)(x))
    return layers.Add(name=f"{name}_skip")([x, skip])

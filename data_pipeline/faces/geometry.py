"""Mirroring and patch cropping as tensor operations, which run on the device and under XLA."""

import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipeline.faces.alignment import MIRRORED_ORDER


class Faces(NamedTuple):
    images: tf.Tensor  # [B, S, S, 3]
    landmarks: tf.Tensor  # [B, 5, 2]

    def in_unit_range(self) -> Faces:
        return Faces(tf.cast(self.images, tf.float32) / 255, self.landmarks)


class Patch(NamedTuple):
    height: int
    width: int
    top: int  # its place in the frontal template
    left: int
    landmarks: tuple[int, int]  # it is cropped around their middle


PATCHES = {
    "left_eye": Patch(40, 40, 20, 23, (0, 0)),
    "right_eye": Patch(40, 40, 20, 65, (1, 1)),
    "nose": Patch(32, 40, 48, 43, (2, 2)),
    "mouth": Patch(32, 48, 72, 40, (3, 4)),
}


@functools.lru_cache(16)
def pixel_grid(size: int) -> np.ndarray:
    """Each pixel's own (x, y), as [size, size, 2]."""
    return np.stack(np.meshgrid(*[np.arange(size, dtype=np.float32)] * 2), -1)


@functools.cache
def plain_head(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each frontal pixel's distance right of the nose, and in front of the eyes, on a plain head.

    Turned by a yaw, the pixel lies `across * cos(yaw) + depth * sin(yaw)` right of the middle.
    """
    x, y = np.moveaxis((pixel_grid(size) + 0.5) / size, -1, 0)
    across = x - 0.5
    nose = 0.11 * np.exp(-np.square(across / 0.06) - np.square((y - 0.5) / 0.1))
    half_width = 0.42 - 0.3 * np.square(y - 0.42)
    depth = 0.03 + nose - 0.44 * np.minimum(abs(across) / half_width, 1) ** 3.5
    return across * size, depth * size


def faces_left(landmarks: tf.Tensor) -> tf.Tensor:
    """Whether each aligned face's nose points to the image's left."""
    return landmarks[:, 2, 0] < (landmarks[:, 0, 0] + landmarks[:, 1, 0]) / 2


def mirror_images(images: tf.Tensor, which: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.Select(condition=which, x=tf.reverse(images, [2]), y=images)


def mirror(faces: Faces, which: tf.Tensor) -> Faces:
    swapped = tf.gather(faces.landmarks, MIRRORED_ORDER, axis=1)
    mirrored = swapped * [-1, 1] + [faces.images.shape[2] - 1, 0]
    landmarks = tf.where(which[:, None, None], mirrored, faces.landmarks)
    return Faces(mirror_images(faces.images, which), landmarks)


def crop_patches(faces: Faces) -> dict[str, tf.Tensor]:
    """The four patches, each centred on its landmark and black beyond the border."""
    padded = tf.pad(faces.images, [[0, 0], [1, 1], [1, 1], [0, 0]])
    last = padded.shape[1] - 1

    def span(middle: tf.Tensor, length: int) -> tf.Tensor:
        # Clipped, because XLA does not check a gather, and so that the padding repeats.
        start = tf.floor(middle + 0.5)[:, None] - length // 2 + 1
        return tf.cast(tf.clip_by_value(start + tf.range(float(length)), 0, last), tf.int32)

    patches = {}
    for name, patch in PATCHES.items():
        middle = tf.reduce_mean(tf.gather(faces.landmarks, patch.landmarks, axis=1), axis=1)
        rows = tf.gather(padded, span(middle[:, 1], patch.height), axis=1, batch_dims=1)
        patches[name] = tf.gather(rows, span(middle[:, 0], patch.width), axis=2, batch_dims=1)
    return patches

"""Square windows on a photo, at any size and angle, as tensors.

A point is the complex number x + iy, so one product both turns and scales it.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.faces import alignment

FACE_WINDOW = 2.8  # the side of a face's window, in eye-to-mouth distances
_LEVELS = 11  # enough to halve the largest photo down to a few pixels


def as_complex(points: tf.Tensor) -> tf.Tensor:
    return tf.bitcast(points, tf.complex64)


def as_points(numbers: tf.Tensor) -> tf.Tensor:
    return tf.bitcast(numbers, tf.float32)


def real(numbers: tf.Tensor) -> tf.Tensor:
    """Real numbers in the complex type, since TensorFlow does not mix the two."""
    return tf.cast(numbers, tf.complex64)


class Windows(NamedTuple):
    centres: tf.Tensor
    sides: tf.Tensor  # each one's top edge, from left to right

    @classmethod
    def empty(cls) -> Windows:
        return cls(*[tf.zeros(0, tf.complex64)] * 2)

    @classmethod
    def around(cls, landmarks: tf.Tensor) -> Windows:
        """Those in which the faces [N, 5, 2] are upright, and have the usual size."""
        points = tf.transpose(landmarks, (1, 2, 0))
        lengths = FACE_WINDOW * tf.norm(alignment.face_axis(points), axis=0)
        centres = as_complex(tf.reduce_mean(tf.gather(landmarks, [0, 1, 3, 4], axis=1), 1))
        return cls(centres, real(lengths) * tf.exp(1j * real(alignment.roll(points, keras.ops))))

    def to_photo(self, points: tf.Tensor) -> tf.Tensor:
        """From complex points [N, K] in the windows' own coordinates, from -0.5 to 0.5."""
        return as_points(self.centres[:, None] + self.sides[:, None] * points)


class Pyramid(NamedTuple):
    """A photo and its halvings, so that reading a large window costs no more than a small one."""

    pixels: tf.Tensor  # uint8 [P, 3]: every level's, one after another
    starts: tf.Tensor
    sizes: tf.Tensor  # each level's width and height

    @classmethod
    def of(cls, image: tf.Tensor) -> Pyramid:
        sizes = -(-tf.shape(image)[:2] // 2 ** np.arange(_LEVELS, dtype=np.int32)[:, None])
        levels, level = [image], image[None]
        for size in tf.unstack(sizes)[1:]:
            level = _resize(level, size)
            levels.append(tf.cast(level, tf.uint8))
        pixels = tf.concat([tf.reshape(x, (-1, 3)) for x in levels], 0)
        return cls(pixels, tf.cumsum(tf.reduce_prod(sizes, 1), exclusive=True), sizes[:, ::-1])

    @property
    def size(self) -> tf.Tensor:
        return tf.cast(self.sizes[0], tf.float32)

    def _level(self, reductions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The start and the size of the smallest level that has the detail for each reduction."""
        numbers = tf.cast(tf.math.log(1.1 * reductions) / np.log(2), tf.int32)
        numbers = tf.clip_by_value(numbers, 0, _LEVELS - 1)
        return tf.gather(self.starts, numbers), tf.gather(self.sizes, numbers)

    def crop(self, windows: Windows, size: int) -> tf.Tensor:
        """Bilinear, from 0 to 255, and black outside the photo."""
        starts, sizes = self._level(tf.abs(windows.sides) / size)
        steps = (np.arange(size) + 0.5) / size - 0.5
        grid = np.add.outer(1j * steps, steps).astype(np.complex64).ravel()
        places = tf.transpose(windows.to_photo(grid), (2, 0, 1))
        limits = tf.transpose(sizes)[..., None]
        zooms = tf.cast(limits, tf.float32) / self.size[:, None, None]
        places = places * zooms + (zooms - 1) / 2
        corners = tf.floor(places)
        # Two neighbours on each axis, as [neighbour, axis, window, pixel].
        shares = tf.stack([1 + corners - places, places - corners])
        indices = tf.cast(tf.stack([corners, corners + 1]), tf.int32)
        inside = tf.minimum(tf.maximum(indices, 0), limits - 1)
        shares *= tf.cast(inside == indices, tf.float32)
        rows = inside[:, 1] * limits[0] + starts[:, None]
        colours = tf.cast(tf.gather(self.pixels, rows[:, None] + inside[None, :, 0]), tf.float32)
        weights = tf.reshape(shares[:, None, 1] * shares[None, :, 0], (-1, 1)) @ tf.ones((1, 3))
        mixed = tf.reduce_sum(tf.reshape(colours, (4, -1)) * tf.reshape(weights, (4, -1)), 0)
        return tf.reshape(mixed, (-1, size, size, 3))

    def scaled(self, size: tf.Tensor) -> tf.Tensor:
        """The whole photo at that width and height."""
        start, shape = self._level(tf.reduce_max(self.size) / tf.cast(tf.reduce_max(size), "float"))
        level = tf.slice(tf.reshape(self.pixels, [-1]), [3 * start], [3 * shape[0] * shape[1]])
        return _resize(tf.reshape(level, (1, shape[1], shape[0], 3)), size[::-1])[0]


def _resize(images: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.ResizeBilinear(images=images, size=size, half_pixel_centers=True)

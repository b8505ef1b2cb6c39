"""The warping generator's layers. They work in float32, on faces whose nose points right."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_pipeline.faces.alignment import SIZE
from data_pipeline.faces.geometry import pixel_grid, plain_head
from tpgan.models.layers import Float32Layer, Tensor, register
from tpgan.models.tones import IMAGES, ROWS, as_row

MIN_YAW = np.radians(15)  # a face that is nearer to frontal looks better left as it is


def ramp(x: Tensor, zero: float, one: float) -> Tensor:
    return tf.clip_by_value((x - zero) / (one - zero), 0, 1)


def _enlarge(planes: Tensor, size: int) -> Tensor:
    """Bilinear, on [..., n, n]. Matrix products have a fast gradient on every device."""
    count = planes.shape[-1]
    places = np.clip((np.arange(size) + 0.5) * count / size - 0.5, 0, count - 1)
    weights = np.maximum(1 - abs(places[:, None] - np.arange(count)), 0).astype(np.float32)
    rows = tf.matmul(tf.reshape(planes, (-1, count)), weights, transpose_b=True)
    return tf.reshape(weights @ tf.reshape(rows, (-1, count, size)), (-1, size, size))


def for_each_colour(plane: Tensor, colours: int = 3) -> Tensor:
    """A product, which spares a CPU from broadcasting over three channels."""
    shape, column = (-1, *plane.shape[1:3], colours), tf.reshape(plane, (-1, 1))
    return tf.reshape(column @ tf.ones((1, colours)) if colours > 1 else column, shape)


def yaw_of(landmarks: Tensor) -> Tensor:
    """In radians, as [B, 1, 1]."""
    # As in `estimate_yaw`, with the mean nose depth (18 px), a frontal's eye distance (41 px)
    # and a profile's (3 px). Trained weights depend on these values: they must not change.
    left_eye, right_eye, nose, *mouth = tf.unstack(landmarks[..., 0], axis=1)
    offset = nose - (left_eye + right_eye + sum(mouth)) / 4
    return tf.atan2(offset / 18, tf.maximum(right_eye - left_eye - 3, 1e-3) / 41)[:, None, None]


@register
class Pose(Float32Layer):
    """From landmarks: the yaw, and the strengths of the warp and of the retouching, both 1."""

    def call(self, landmarks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        yaw = yaw_of(landmarks)
        return yaw, tf.ones_like(yaw), tf.ones_like(yaw)


@register
class FadingPose(Float32Layer):
    """The same for a generator with no gate: both strengths fade to 0 for a frontal."""

    def call(self, landmarks: Tensor, training: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        yaw = yaw_of(landmarks)
        if not training:
            yaw = tf.where(yaw < MIN_YAW, 0.0, yaw)
        return yaw, *(ramp(yaw, np.radians(7), np.radians(full)) for full in (17, 22))


@register
class Conditioning(Float32Layer):
    """Planes that give a convolution the pose, the skin's tone and a positional encoding."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        features, yaw, tone = inputs
        size = features.shape[1]
        places = pixel_grid(size) / (size - 1) * 2 - 1
        places = np.concatenate([places, *(np.cos(k * np.pi * places) for k in (1, 2, 4))], -1)
        values = tf.concat([yaw[:, 0] * 2 - 1.7, tone * 4 - 2], 1)  # each in about [-2, 2]
        planes = tf.tile(values[:, None, None], (1, size, size, 1))
        return tf.concat([planes, tf.tile(places[None], (tf.shape(tone)[0], 1, 1, 1))], -1)


@register
class Warp(Float32Layer):
    """Samples the photo where a plain head, turned by the yaw, shows each frontal pixel.

    A fourth input, a coarse flow in eighths of the image, corrects those places.
    """

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        image, yaw, strength, *flow = inputs
        size = image.shape[1]
        across, depth = plain_head(size)
        move = (tf.cos(yaw) - 1) * across + tf.sin(yaw) * depth
        moves = [move, tf.zeros_like(move)]
        for correction in flow:
            planes = tf.unstack(correction * (size / 8), axis=-1)
            moves = [a + _enlarge(b, size) for a, b in zip(moves, planes, strict=True)]
        columns, rows = np.moveaxis(pixel_grid(size), -1, 0)
        return sample(image, columns + strength * moves[0], rows + strength * moves[1])


def sample(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Bilinear, repeating the border. Only the places have a gradient."""
    _, size, _, count = images.shape
    x, y = (tf.clip_by_value(values, 0, size - 1.001) for values in (x, y))
    left, top = (tf.stop_gradient(tf.floor(values)) for values in (x, y))
    first = tf.range(tf.shape(images)[0])[:, None, None] * size**2
    corner, colours = first + tf.cast(top * size + left, tf.int32), tf.reshape(images, (-1, count))
    a, b, c, d = (
        tf.stop_gradient(tf.gather(colours, corner + step)) for step in (0, 1, size, size + 1)
    )
    right, down = for_each_colour(x - left, count), for_each_colour(y - top, count)
    return a + right * (b - a) + down * (c - a + right * (a - b - c + d))


@register
class Mirror(Float32Layer):
    """Fills the hidden half from the visible one, as far as the yaw and a coarse map say."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        image, yaw, strength, hidden = inputs
        size = image.shape[1]
        # Before any learning, mirroring sets in at 27 degrees, over about 10 degrees either side.
        logits = 12 * (yaw - np.radians(27)) + 4 * _enlarge(hidden[..., 0], size)
        far_side = ramp((np.arange(size, dtype=np.float32) + 0.5) / size, 0.47, 0.53)
        share = for_each_colour(tf.sigmoid(logits) * strength * far_side, image.shape[-1])
        return image + share * (tf.reverse(image, [2]) - image)


@register
class Backdrop(Float32Layer):
    """The background's colour: a mean of the photo, weighted by a coarse map of attention."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        image, attention = inputs
        size = attention.shape[1]
        # A prior for the image's right, since that side of a turned face is background.
        ahead = np.linspace(0, 8, size, dtype=np.float32)
        weights = tf.nn.softmax(tf.reshape(4 * attention[..., 0] + ahead, (-1, 1, size**2)))
        step = image.shape[1] // size
        colours = tf.nn.avg_pool2d(image, step, step, "VALID")
        return (weights @ tf.reshape(colours, (-1, size**2, 3)))[:, 0]


@register
class Retouch(Float32Layer):
    """Fades the warped photo, adds paint, and lays the background's colour around the head."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        image, strength, maps, paint, backdrop = inputs
        fade, outside = (_enlarge(x, SIZE) for x in tf.unstack(maps, axis=-1))
        across, _ = plain_head(SIZE)
        # Before any learning, the background begins 50 px from the middle.
        outside = for_each_colour(tf.sigmoid(4 * outside + np.maximum(abs(across) - 50, -25) / 4))
        head = image + paint - for_each_colour(fade) * image
        wall = tf.reshape(tf.tile(as_row(backdrop), (1, SIZE, 1)), IMAGES)
        change = tf.reshape(head + outside * (wall - head) - image, ROWS)
        return image + tf.reshape(change * strength, IMAGES)

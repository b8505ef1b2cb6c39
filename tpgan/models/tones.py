"""Colours relative to the skin's, so that dark and light faces look alike to a network."""

from collections.abc import Sequence

import tensorflow as tf

from data_pipeline.faces.alignment import SIZE
from tpgan.models.layers import Float32Layer, Tensor, register

# Arithmetic is on whole rows, which spares a CPU from broadcasting over three channels.
ROWS, IMAGES = (-1, SIZE, SIZE * 3), (-1, SIZE, SIZE, 3)


def tone_of(images: Tensor) -> Tensor:
    """The mean colour of the near cheek, as [B, 3]."""
    return tf.reduce_mean(images[:, 48:80, 36:60], (1, 2))


def as_row(colours: Tensor) -> Tensor:
    return tf.tile(colours, (1, SIZE))[:, None]


def _contrast(tone: Tensor) -> Tensor:
    """Half the skin's brightness, plus a floor that keeps a dark photo's noise from growing."""
    return tf.reduce_mean(tone, 1)[:, None, None] / 2 + 0.08


def relative(images: Tensor, tone: Tensor) -> Tensor:
    return tf.reshape((tf.reshape(images, ROWS) - as_row(tone)) / _contrast(tone), IMAGES)


def keep_grey(outputs: Tensor, photos: Tensor) -> Tensor:
    """The outputs, without their colour if their photo has none. Others are left as they are."""
    chroma = tf.reduce_mean(tf.abs(photos[..., :1] - photos[..., 1:]), (1, 2, 3), keepdims=True)
    greyness = tf.minimum(tf.maximum(1.5 - 255 * chroma, 0), 1)
    return outputs + greyness * (tf.reduce_mean(outputs, -1, keepdims=True) - outputs)


@register
class Relative(Float32Layer):
    def call(self, images: Tensor) -> tuple[Tensor, Tensor]:
        tone = tone_of(images)
        return relative(images, tone), tone


@register
class Absolute(Float32Layer):
    """Undoes `Relative`."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        images, tone = inputs
        return tf.reshape(tf.reshape(images, ROWS) * _contrast(tone) + as_row(tone), IMAGES)

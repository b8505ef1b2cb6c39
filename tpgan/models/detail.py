"""A frontal at any size. The networks stay small: finer detail is the photo's own, warped."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from data_pipeline.faces.cropping import LUMA
from tpgan.models import head_layers
from tpgan.models.layers import Tensor
from tpgan.models.warping import for_each_colour

_NEIGHBOURHOOD = 7  # pixels over which a warped photo must resemble the frontal
_NOISE = 1e-4  # a variance below which the two are taken to agree
_MAX_GAIN = 1.3


def resized(outputs: Mapping[str, Tensor], window: Tensor, luma: Tensor) -> Tensor:
    """The head generator's frontal, as large as `luma`: its input `window` again, in grey."""
    size, side = luma.shape[1], window.shape[1]
    if size <= side:
        return tf.image.resize(outputs["frontal"], (size, size), "area")
    coarse = _grey(window)
    fine = luma - _cubic(coarse, size)
    frontal = _grey(outputs["colours"])
    detail, unclaimed = 0.0, 1.0
    for number, moves in enumerate(tf.split(outputs["moves"], 2, -1)):  # its own, then its twin
        follow = head_layers.Follow(twin=bool(number))
        visible = tf.sigmoid(_linear(outputs["visible"][..., number, None], side))
        gain = _gain(follow.call([coarse, _linear(moves, side)]), frontal)
        share = visible * unclaimed
        unclaimed -= share
        warped = follow.call([fine, _linear(moves * (size / side), size)])
        detail += _linear(share * gain, size) * warped
    colours = _cubic(outputs["colours"], size) + for_each_colour(detail)
    matte = tf.sigmoid(_cubic(outputs["matte"], size))
    return head_layers.on_backdrop(colours, for_each_colour(matte))


def _gain(warped: Tensor, frontal: Tensor) -> Tensor:
    """How strongly the frontal repeats the warped photo's texture."""
    warped, frontal = (x - _mean(x, 3) for x in (warped, frontal))
    shared, own = (_mean(warped * x, _NEIGHBOURHOOD) + _NOISE for x in (frontal, warped))
    return tf.minimum(tf.maximum(shared / own, 0), _MAX_GAIN)


def _mean(images: Tensor, reach: int) -> Tensor:
    """Of grey images. Two matrix products are ten times as fast as pooling."""
    places = np.arange(images.shape[1])
    near = (abs(places[:, None] - places) <= reach // 2).astype(np.float32)
    near /= near.sum(1, keepdims=True)
    return tf.matmul(tf.matmul(near, images[..., 0]), near.T)[..., None]


def _grey(images: Tensor) -> Tensor:
    return tf.nn.conv2d(images, LUMA[None, None], 1, "VALID")


def _linear(images: Tensor, size: int) -> Tensor:
    return tf.image.resize(images, (size, size))


def _cubic(images: Tensor, size: int) -> Tensor:
    return tf.image.resize(images, (size, size), "bicubic")

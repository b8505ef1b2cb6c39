"""The fixed steps of --finish, before and after the warp generator's networks."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_pipeline.augmentation import pixels
from data_pipeline.faces.alignment import SIZE
from data_pipeline.faces.geometry import plain_head
from tpgan.models import warping
from tpgan.models.layers import Float32Layer, Tensor, register

_PLACES = np.arange(SIZE, dtype=np.float32)
_POOL = 4
_SPREADS = 3, 9, 32  # pixels; together they weigh a colour by about its inverse distance
_PROFILE = slice(20, 98), slice(66, None)  # the nose and lips, which may stand against black
_EVEN_SLOPE = 0.07  # how much lighter than the cheek the nose's side is in even light
_MAX_LIGHT = 0.25
_MIN_TILT = 1.8  # pixels


@register
class FillOutside(Float32Layer):
    """Continues the photo's edge into the black outside it, which would become a seam."""

    def call(self, image: Tensor) -> Tensor:
        lit, upper = tf.reduce_max(image, -1), np.tri(SIZE, dtype=np.float32).T
        runs = tf.minimum(lit @ upper, tf.minimum(upper @ lit, upper.T @ lit))
        fillable = np.ones((SIZE, SIZE), np.float32)
        fillable[_PROFILE] = 0
        # Black all the way to the left, the bottom or the top.
        black = tf.cast(runs <= 0, tf.float32) * fillable
        outside = _grown(black, 2)  # resampling has darkened the edge itself
        edge = (_grown(black, 6) - outside)[..., None]
        colours = _spread(tf.concat([image * edge, edge], -1))
        colours = colours[..., :3] / (colours[..., 3:] + 1e-20)
        share = outside * pixels.ramp(_PLACES, 100, 80)  # ahead, black may be the background
        return image + warping.for_each_colour(share) * (colours - image)


@register
class SideLight(Float32Layer):
    """Lets the light that grows across the visible half go on across the mirrored one."""

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        frontal, warped, yaw = inputs
        if training:
            return frontal
        nose, cheek = (tf.reduce_mean(warped[:, 14:76, x : x + 14], (1, 2, 3)) for x in (46, 32))
        light = _MAX_LIGHT * tf.tanh(4 * (nose - cheek - _EVEN_SLOPE))[:, None, None]
        gain = 1 + light * warping.ramp(yaw, np.radians(20), np.radians(35)) * _facing_right()
        return frontal * warping.for_each_colour(gain)


@register
class Gate(Float32Layer):
    """The frontal and a strength of 1, or the photo and 0 if it is neither turned nor tilted."""

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> tuple[Tensor, Tensor]:
        frontal, image, yaw, flow = inputs
        if training:
            return frontal, tf.ones_like(yaw)
        # Five landmarks cannot tell a pitch, but the flow then moves the nose up or down.
        tilt = tf.reduce_mean(flow[:, 6:10, 6:10, 1], (1, 2), keepdims=True) * (SIZE / 8)
        opened = (yaw >= warping.MIN_YAW) | (tf.abs(tilt) >= _MIN_TILT)
        return tf.where(opened[..., None], frontal, image), tf.cast(opened, tf.float32)


def _facing_right() -> np.ndarray:
    """The rightward part of a plain head's normals, softened."""
    slope = np.gradient(plain_head(SIZE)[1], axis=1)
    blur = _gaussian(_PLACES, 4) / _gaussian(_PLACES, 4).sum(1, keepdims=True)
    return (blur @ (-slope / np.hypot(1, slope)) @ blur.T).astype(np.float32)


def _grown(mask: Tensor, reach: int) -> Tensor:
    near = (abs(_PLACES[:, None] - _PLACES) <= reach).astype(np.float32)
    return tf.minimum(near @ mask @ near, 1)


def _spread(images: Tensor) -> Tensor:
    planes = tf.transpose(tf.nn.avg_pool2d(images, _POOL, _POOL, "VALID"), (0, 3, 1, 2))
    kernels = [_gaussian(_PLACES.reshape(-1, _POOL).mean(1), x) / x**1.5 for x in _SPREADS]
    return tf.transpose(tf.add_n([x @ planes @ x.T for x in kernels]), (0, 2, 3, 1))


def _gaussian(centres: np.ndarray, spread: float) -> np.ndarray:
    return np.exp(-np.square((_PLACES[:, None] - centres) / spread) / 2)

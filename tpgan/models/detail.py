"""A frontal at any size. The networks stay small: finer detail is the photo's own, warped."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from data_pipeline.faces.cropping import LUMA
from data_pipeline.faces.geometry import pixel_grid
from tpgan.models import head_layers, warping
from tpgan.models.layers import Tensor

_NEIGHBOURHOOD = 7  # pixels over which a warped photo must resemble the frontal
_NOISE = 1e-4  # a variance below which the two are taken to agree
_MAX_GAIN = 1.3
_STRETCH = 0.3, 0.65  # photo pixels per frontal pixel: detail fades in between these

Follow = Callable[
    [Tensor], Tensor
]  # warps a grey image of any size, as the generator did its input


def resized_face(outputs: Mapping[str, Tensor], face: Tensor, luma: Tensor) -> Tensor:
    """The warp generator's frontal, as large as `luma`: its input `face` again, in grey."""
    if (size := luma.shape[1]) <= face.shape[1]:
        return tf.image.resize(outputs["frontal"], (size, size), "area")
    yaw, strength, flow, hidden = (
        tf.cast(outputs[name], tf.float32) for name in ("yaw", "strength", "flow", "hidden")
    )

    def follow(grey: Tensor) -> Tensor:
        warped = warping.Warp().call([grey, yaw, strength, flow])
        return warping.Mirror().call([warped, yaw, strength, hidden])

    return _enlarged(outputs["frontal"], face, luma, [(follow, _unstretched(follow, face))])


def resized_head(outputs: Mapping[str, Tensor], window: Tensor, luma: Tensor) -> Tensor:
    """The same for the head generator. A place's own side of the head comes before its twin."""
    size, side = luma.shape[1], window.shape[1]
    if size <= side:
        return tf.image.resize(outputs["frontal"], (size, size), "area")

    def along(moves: Tensor, twin: bool) -> Follow:
        follow = head_layers.Follow(twin=twin).call
        return lambda grey: follow([grey, _linear(moves * (grey.shape[1] / side), grey.shape[1])])

    own, twin = tf.split(outputs["moves"], 2, -1)
    shown, twin_shown = tf.split(tf.sigmoid(_linear(outputs["visible"], side)), 2, -1)
    flows = [(along(own, False), shown), (along(twin, True), twin_shown * (1 - shown))]
    matte = warping.for_each_colour(tf.sigmoid(_cubic(outputs["matte"], size)))
    return head_layers.on_backdrop(_enlarged(outputs["colours"], window, luma, flows), matte)


def _enlarged(
    frontal: Tensor, window: Tensor, luma: Tensor, flows: list[tuple[Follow, Tensor]]
) -> Tensor:
    """Each flow brings its share of what `luma` shows and the network's `window` does not."""
    size, coarse, grey = luma.shape[1], _grey(window), _grey(frontal)
    fine = luma - _cubic(coarse, size)
    detail = tf.add_n(
        [
            _linear(share * _gain(follow(coarse), grey), size) * follow(fine)
            for follow, share in flows
        ]
    )
    return _cubic(frontal, size) + warping.for_each_colour(detail)


def _unstretched(follow: Follow, window: Tensor) -> Tensor:
    """0 where a flow widens the photo so much that its detail would turn into streaks."""
    side = window.shape[1]
    columns = follow(tf.zeros_like(window[..., :1]) + pixel_grid(side)[..., :1])
    steps = tf.abs(tf.matmul(columns[..., 0], np.gradient(np.eye(side, dtype=np.float32), axis=1)))
    return _mean(warping.ramp(steps[..., None], *_STRETCH), 3)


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

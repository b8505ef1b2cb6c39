"""A frontal at any size. The networks stay small: finer detail is the photo's own, warped."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from data_pipeline.faces.alignment import FACE_CORNER, HEAD_SIZE, SIZE
from data_pipeline.faces.cropping import LUMA
from data_pipeline.faces.geometry import pixel_grid
from tpgan.models import head_layers, warping
from tpgan.models.layers import Tensor

_NEIGHBOURHOOD = 7  # pixels over which a warped photo must resemble the frontal
_NOISE = 1e-4  # a variance below which the two are taken to agree
_MAX_GAIN = 1.3
_STRETCH = 0.3, 0.65  # photo pixels per frontal pixel: detail fades in between these

# Warps a grey image of any size, as the generator did its input.
Follow = Callable[[Tensor], Tensor]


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

    frontal = outputs["frontal"]
    return _cubic(frontal, size) + _detail(
        frontal, face, luma, [(follow, _unstretched(follow, face))]
    )


def resized_head(
    outputs: Mapping[str, Tensor], face: Mapping[str, Tensor], head: Tensor, luma: Tensor
) -> Tensor:
    """The same for the outputs of `surround`, and those of the warp generator for its `face`."""
    colours, size, side = outputs["colours"], luma.shape[1], outputs["colours"].shape[1]
    if size <= side:
        frontal = head_layers.on_backdrop(colours, head_layers.opacity(outputs["matte"]))
        return tf.image.resize(frontal, (size, size), "area")

    def along(moves: Tensor, twin: bool) -> Follow:
        follow = head_layers.Follow(twin).call
        return lambda grey: follow([grey, _linear(moves, grey.shape[1])])

    own, twin = tf.split(outputs["moves"], 2, -1)
    shown, twin_shown = tf.split(tf.sigmoid(_linear(outputs["visible"], side)), 2, -1)
    of_face = outputs["face_share"]
    flows = [
        (along(own, False), (1 - of_face) * shown),
        (along(twin, True), (1 - of_face) * twin_shown * (1 - shown)),
    ]
    colours = _cubic(colours, size) + _detail(colours, _halved(head), luma, flows)
    colours += warping.for_each_colour(_linear(of_face, size)) * _face_detail(face, head, luma)
    matte = head_layers.opacity(_cubic(outputs["matte"], size))
    return head_layers.on_backdrop(colours, warping.for_each_colour(matte))


def _face_detail(outputs: Mapping[str, Tensor], head: Tensor, luma: Tensor) -> Tensor:
    """What the frontal face has beyond the half size that `surround` was given, in its place."""
    size = luma.shape[1]
    zoom = size / HEAD_SIZE
    corner, face_size = zoom * np.array(FACE_CORNER[::-1]), round(zoom * SIZE)
    stretch = face_size / (zoom * SIZE)
    luma = _moved(luma, face_size, stretch, -corner * stretch)
    face = resized_face(outputs, head_layers.face_of(head), luma)
    return _moved(face - _cubic(_halved(outputs["frontal"]), face_size), size, 1 / stretch, corner)


def _detail(
    frontal: Tensor, window: Tensor, luma: Tensor, flows: list[tuple[Follow, Tensor]]
) -> Tensor:
    """Each flow brings its share of what `luma` shows and the network's `window` does not."""
    size, coarse, grey = luma.shape[1], _grey(window), _grey(frontal)
    fine = luma - _cubic(coarse, size)
    parts = [_linear(share * _gain(f(coarse), grey), size) * f(fine) for f, share in flows]
    return warping.for_each_colour(tf.add_n(parts))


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


def _halved(images: Tensor) -> Tensor:
    return tf.nn.avg_pool2d(images, 2, 2, "VALID")


def _moved(images: Tensor, size: int, scale: float, shift: np.ndarray) -> Tensor:
    """Scaled, and then shifted by rows and columns."""
    return tf.raw_ops.ScaleAndTranslate(
        images=images,
        size=(size, size),
        scale=(scale, scale),
        translation=shift.tolist(),
        kernel_type="keyscubic",
    )


def _linear(images: Tensor, size: int) -> Tensor:
    return tf.image.resize(images, (size, size))


def _cubic(images: Tensor, size: int) -> Tensor:
    return tf.image.resize(images, (size, size), "bicubic")

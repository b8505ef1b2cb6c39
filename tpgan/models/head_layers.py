"""The layers of `surround`. They work on whole heads whose nose points right."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from data_pipeline.augmentation.pixels import ramp
from data_pipeline.faces.alignment import (
    FACE_CORNER,
    HEAD_SIZE,
    SIZE,
    face_window,
    rescale_landmarks,
)
from data_pipeline.faces.geometry import pixel_grid
from tpgan.models.layers import Float32Layer, Tensor, register

BACKDROP = 0.86  # the grey behind every head
Shape = tuple[int | None, ...]
_FREQUENCIES = np.pi * np.array([0.5, 1, 2, 4])
_HEAD_CHANNELS, _SHARPNESS = 32, 8.0  # of attention: each head's size, and its largest logit


def face_of(heads: Tensor) -> Tensor:
    return heads[:, *face_window()]


def _face_places(side: int) -> np.ndarray:
    """Each pixel of a head of that size, as (x, y) from -1 to 1 within its aligned face."""
    places = rescale_landmarks(pixel_grid(side), HEAD_SIZE / side) - FACE_CORNER
    return (places - (SIZE - 1) / 2) / (SIZE / 2)


def inner_face(side: int) -> np.ndarray:
    """1 from the brows to the lips, where the frontal face is kept as it is."""
    x, y = np.split(_face_places(side), 2, -1)
    return ramp(np.hypot(x / (0.52 - 0.14 * y), y / 0.62), 1.2, 0.95).astype(np.float32)


def tone_of(heads: Tensor) -> Tensor:
    """The near cheek's mean colour as [B, 1, 1, 3], without the black outside the photo."""
    cheek = face_of(heads)[:, 48:80, 36:60]
    shown = ops.minimum(50 * ops.max(cheek, -1, keepdims=True), 1) + 1e-3
    return ops.sum(cheek * shown, (1, 2), keepdims=True) / ops.sum(shown, (1, 2), keepdims=True)


def contrast_of(tone: Tensor) -> Tensor:
    """Half the skin's brightness, plus a floor that keeps a dark photo's noise from growing."""
    return ops.mean(tone, -1, keepdims=True) / 2 + 0.08


def sample(images: Tensor, places: Tensor) -> Tensor:
    """Bilinear, at (x, y) `places` [B, H, W, 2], and zero outside the square images."""
    side, channels = images.shape[1] + 2, images.shape[-1]
    values = ops.reshape(ops.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)]), (-1, channels))
    places = ops.minimum(ops.maximum(places + 1, 0), side - 1.001)
    corner = ops.stop_gradient(ops.floor(places))
    right, down = ops.split(places - corner, 2, -1)
    first = ops.arange(ops.shape(images)[0], dtype="int32")[:, None, None] * side**2
    index = first + ops.cast(corner[..., 1] * side + corner[..., 0], "int32")
    a, b, c, d = (ops.take(values, index + step, 0) for step in (0, 1, side, side + 1))
    return a + right * (b - a) + down * (c - a + right * (a - b - c + d))


@register
class Tone(Float32Layer):
    def call(self, window: Tensor) -> Tensor:
        return tone_of(window)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape[0], 1, 1, 3


@register
class RelativeToTone(Float32Layer):
    """Colours as a departure from the skin's, so that dark and light skin look alike."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        images, tone = inputs
        return (images - tone) / contrast_of(tone)


@register
class Paste(Float32Layer):
    """An aligned face of half the size, in its place in an empty head."""

    def call(self, face: Tensor) -> Tensor:
        margins = [(x.start, HEAD_SIZE // 2 - x.stop) for x in face_window(2)]
        return ops.pad(face, [(0, 0), *margins, (0, 0)])


@register
class Placing(Float32Layer):
    """Planes that give a convolution its place, the landmarks, the tone and the frontal's style."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        features, landmarks, tone, style = inputs
        places = _face_places(features.shape[1])
        waves = np.multiply.outer(places, _FREQUENCIES).reshape(*places.shape[:2], -1)
        code = np.dstack([places, np.sin(waves), np.cos(waves)]).astype(np.float32)
        middle = np.add(FACE_CORNER, (SIZE - 1) / 2).astype(np.float32)
        points = ops.reshape((landmarks - middle) / 16, (-1, 1, 1, 10))
        values = ops.concatenate([points, 4 * tone - 2, style[:, None, None]], -1)
        return ops.pad(values, [(0, 0)] * 3 + [(18, 0)]) + np.pad(code, [(0, 0), (0, 0), (0, 16)])

    def compute_output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return *shapes[0][:3], 34


@register
class Follow(Float32Layer):
    """Samples a head of any size, or its features, along a flow in the pixels of `HEAD_SIZE`.

    A `twin` flow starts from each place's mirror image.
    """

    def __init__(self, twin: bool = False, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.twin = twin

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        images, moves = inputs
        grid, zoom = pixel_grid(images.shape[1]), images.shape[1] / HEAD_SIZE
        return sample(images, moves * zoom + (grid[:, ::-1] if self.twin else grid))

    def compute_output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return shapes[0]

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "twin": self.twin}


@register
class Flip(keras.Layer):
    def call(self, x: Tensor) -> Tensor:
        return ops.flip(x, 2)


@register
class CosineAttention(keras.Layer):
    """Self-attention on a map of queries, keys and values. Its logits cannot grow."""

    def call(self, x: Tensor) -> Tensor:
        _, rows, columns, channels = x.shape
        size = min(_HEAD_CHANNELS, channels // 3)
        tokens = ops.reshape(x, (-1, rows * columns, channels // size, size))
        queries, keys, values = ops.split(ops.transpose(tokens, (0, 2, 1, 3)), 3, 1)
        queries, keys = (
            v * ops.rsqrt(ops.sum(v * v, -1, keepdims=True) + 1e-4) for v in (queries, keys)
        )
        weights = ops.softmax(_SHARPNESS * queries @ ops.swapaxes(keys, 2, 3))
        mixed = ops.transpose(weights @ values, (0, 2, 1, 3))
        return ops.reshape(mixed, (-1, rows, columns, channels // 3))

    def compute_output_shape(self, shape: tuple[int, ...]) -> Shape:
        return *shape[:3], shape[3] // 3


@register
class Compose(Float32Layer):
    """Mixes the two warped photos, the face and paint. Gives the colours, and the face's share."""

    def call(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        own, twin, face, gates, paint, tone = inputs
        side = own.shape[1]
        inside = ramp(abs(_face_places(side)).max(-1, keepdims=True), 1, 0.8).astype(np.float32)
        own_gate, twin_gate, face_gate = ops.split(ops.sigmoid(gates), 3, -1)
        rest = (1 - inner_face(side)) * (1 - inside * face_gate)
        colours = face + rest * (own_gate * own + twin_gate * twin + paint - face)
        return colours * contrast_of(tone) + tone, 1 - rest

    def compute_output_shape(self, shapes: Sequence[Shape]) -> tuple[Shape, Shape]:
        return shapes[0], (*shapes[0][:3], 1)


def opacity(logits: Tensor) -> Tensor:
    """Sharper than the matte's probability: a guessed outline looks better than a haze."""
    return ops.sigmoid(4 * logits)


def on_backdrop(images: Tensor, matte: Tensor) -> Tensor:
    return BACKDROP + matte * (images - BACKDROP)

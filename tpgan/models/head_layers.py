"""The head generator's layers. A window is an aligned face or a whole head, nose to the right."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from data_pipeline.faces.alignment import FACE_CORNER, SIZE, rescale_landmarks
from data_pipeline.faces.geometry import pixel_grid
from tpgan.models.layers import Float32Layer, Tensor, register
from tpgan.models.tones import keep_grey

BACKDROP = 0.86  # the grey behind every head
Shape = tuple[int | None, ...]
_FREQUENCIES = np.pi * np.array([0.5, 1, 2, 4])
_HEAD_CHANNELS, _SHARPNESS = 32, 8.0  # of attention: each head's size, and its largest logit


def face_corner(size: int) -> tuple[int, int]:
    """The (x, y) of the aligned face in a window of that size."""
    return (0, 0) if size == SIZE else FACE_CORNER


def face_of(window: Tensor) -> Tensor:
    left, top = face_corner(window.shape[1])
    return window[:, top : top + SIZE, left : left + SIZE]


def tone_of(window: Tensor) -> Tensor:
    """The near cheek's mean colour as [B, 1, 1, 3], without the black outside the photo."""
    cheek = face_of(window)[:, 48:80, 36:60]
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
class Placing(Float32Layer):
    """Planes that tell a convolution where it is in the face, and where the landmarks lie."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        features, window, landmarks, tone = inputs
        size, cells = window.shape[1], features.shape[1]
        middle = np.add(face_corner(size), (SIZE - 1) / 2).astype(np.float32)
        places = (rescale_landmarks(pixel_grid(cells), size / cells) - middle) / (SIZE / 2)
        waves = np.multiply.outer(places, _FREQUENCIES).reshape(cells, cells, -1)
        code = np.dstack([places, np.sin(waves), np.cos(waves)]).astype(np.float32)
        points = ops.reshape((landmarks - middle) / 16, (-1, 1, 1, 10))
        values = ops.concatenate([points, 4 * tone - 2, 0 * tone[..., :1] + (size == SIZE)], -1)
        return ops.pad(values, [(0, 0)] * 3 + [(18, 0)]) + np.pad(code, [(0, 0), (0, 0), (0, 14)])

    def compute_output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return *shapes[0][:3], 32


@register
class Follow(Float32Layer):
    """Samples a window, or its features, along a flow of the same size in the window's pixels.

    A `twin` flow starts from each place's mirror image.
    """

    def __init__(self, stride: int = 1, twin: bool = False, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.stride, self.twin = stride, twin

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        images, moves = inputs
        grid = pixel_grid(images.shape[1])
        return sample(images, moves / self.stride + (grid[:, ::-1] if self.twin else grid))

    def compute_output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return shapes[0]

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "stride": self.stride, "twin": self.twin}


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
    """Mixes the two warped photos with paint. Gives the head's colours, and it on the backdrop."""

    def call(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        own, twin, gates, paint, matte, window, tone = inputs
        gates = ops.sigmoid(gates)
        colours = (gates[..., :1] * own + gates[..., 1:] * twin + paint) * contrast_of(tone) + tone
        colours = keep_grey(colours, face_of(window))
        return colours, on_backdrop(colours, ops.sigmoid(matte))

    def compute_output_shape(self, shapes: Sequence[Shape]) -> tuple[Shape, Shape]:
        return shapes[0], shapes[0]


def on_backdrop(images: Tensor, matte: Tensor) -> Tensor:
    return BACKDROP + matte * (images - BACKDROP)

"""Rough windows that may hold a face. MTCNN knows upright faces only, so the photo is turned."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipeline.faces.detection import mtcnn, tensors
from data_pipeline.faces.detection.mtcnn import CELL
from data_pipeline.faces.detection.windows import Pyramid, Windows, as_complex, as_points, real

QUARTER_TURNS = np.array([1, 1j, -1, -1j], np.complex64)
_GAP = 4  # between the scales in a mosaic; it lets a face that fills the photo be found
_MIN_PNET, _MIN_RNET = 0.0, -2.0  # logits; low, since our own network has the last word
_MAX_OVERLAP = 0.45
_MAX_PROPOSALS = 4000  # for each turn of one search
_BATCH = 128
_MARGIN = 1.1  # from MTCNN's box to our window


class Proposer:
    def __init__(self) -> None:
        self._pnet, self._rnet = mtcnn.load_pnet(), mtcnn.load_rnet()

    def __call__(self, photo: Pyramid, scales: tf.Tensor, turns: tf.Tensor) -> Windows:
        """The likeliest first, for faces that are `CELL` pixels high at one of `scales`."""
        mosaic = _Mosaic.of(photo, scales)

        def search(turns: tf.Tensor, found: Windows) -> tuple:
            return turns[1:], tensors.join(found, self._search(mosaic, turns[0]))

        def refine(waiting: Windows, found: tuple) -> tuple:
            (centres, sides), waiting = tensors.split(waiting, _BATCH)
            shifts, zooms, logits = _decode(self.rate(photo, Windows(centres, sides)))
            moved = Windows(centres + sides * shifts, sides * real(zooms * _MARGIN))
            return waiting, tensors.join(found, tensors.where((moved, logits), logits >= _MIN_RNET))

        def has_more(waiting: object, _: object) -> tf.Tensor:
            return tensors.has_rows(waiting)

        _, rough = tensors.repeat(search, has_more, turns, Windows.empty())
        _, (found, logits) = tensors.repeat(refine, has_more, rough, (Windows.empty(), tf.zeros(0)))
        return tensors.take(found, tf.math.top_k(logits, tensors.count(logits)).indices)

    def rate(self, photo: Pyramid, windows: Windows) -> tf.Tensor:
        """R-Net's five outputs for each window."""
        return self._rnet(photo.crop(windows, mtcnn.RNET_SIZE))

    def _search(self, mosaic: _Mosaic, turn: tf.Tensor) -> Windows:
        pixels = tf.ensure_shape(tf.image.rot90(mosaic.pixels, turn), (None, None, 3))
        outputs = self._pnet(pixels[None])[0]
        cells = tf.where(outputs[..., -1] >= _MIN_PNET)
        shifts, zooms, logits = _decode(tf.gather_nd(outputs, cells))
        places = mtcnn.STRIDE * tf.cast(cells[:, ::-1], tf.float32) + (CELL - 1) / 2
        across = tf.gather(QUARTER_TURNS, turn)  # the turned x axis
        places = as_points(as_complex(places - _middle(pixels)) * across) + _middle(mosaic.pixels)
        centres, reductions = mosaic.to_photo(places)
        centres += as_points(real(CELL * reductions) * across * shifts)
        sides = CELL * reductions * zooms
        boxes = tf.concat([centres - sides[:, None] / 2, centres + sides[:, None] / 2], 1)
        kept = tf.image.non_max_suppression(boxes, logits, _MAX_PROPOSALS, _MAX_OVERLAP)
        return tensors.take(Windows(as_complex(centres), real(sides) * across), kept)


class _Mosaic(NamedTuple):
    """A photo's scales one below another, since each call of a network has a fixed cost."""

    pixels: tf.Tensor
    tops: tf.Tensor
    zooms: tf.Tensor  # across and down, for each scale

    @classmethod
    def of(cls, photo: Pyramid, scales: tf.Tensor) -> _Mosaic:
        sizes = tf.cast(tf.maximum(tf.round(scales[:, None] * photo.size), 1), tf.int32)
        width = _rounded_up(tf.reduce_max(sizes[:, 0]) + 2 * _GAP)

        def add(sizes: tf.Tensor, values: tf.Tensor) -> tuple:
            margins = [[_GAP, 0], [_GAP, width - _GAP - sizes[0, 0]], [0, 0]]
            image = tf.pad(photo.scaled(sizes[0]), margins)
            return sizes[1:], tf.concat([values, tf.reshape(image, [-1])], 0)

        _, values = tensors.repeat(add, lambda x, _: tensors.has_rows(x), sizes, tf.zeros(0))
        bottoms = tf.cumsum(sizes[:, 1] + _GAP)
        below = _rounded_up(bottoms[-1] + _GAP) - bottoms[-1]
        pixels = tf.reshape(tf.pad(values, [[0, below * width * 3]]), (-1, width, 3))
        tops = tf.cast(bottoms - sizes[:, 1], tf.float32)
        return cls(pixels, tops, tf.cast(sizes, tf.float32) / photo.size)

    def to_photo(self, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The points in the photo, and how much it is reduced where each of them lies."""
        numbers = tf.searchsorted(self.tops[1:] - _GAP / 2, points[:, 1])
        tops, zooms = tensors.take((self.tops, self.zooms), numbers)
        corners = tf.stack([0 * tops + _GAP, tops], 1)
        return (points - corners + 0.5) / zooms - 0.5, 1 / tf.reduce_mean(zooms, 1)


def _rounded_up(length: tf.Tensor) -> tf.Tensor:
    """Few distinct shapes, because TensorFlow prepares its kernels for each."""
    return -(-length // 16) * 16


def _middle(image: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.gather(tf.shape(image), [1, 0]) - 1, tf.float32) / 2


def _decode(outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """MTCNN's moves of a box's edges, as the shift and the zoom of a square. Also its logit."""
    first, last = outputs[:, :2], outputs[:, 2:4]
    zooms = tf.maximum(1 + tf.reduce_max(last - first, 1), 0.3)
    return as_complex((first + last) / 2), zooms, outputs[:, 4]

"""Rough windows that may hold a face. MTCNN knows upright faces only, so the photo is turned."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from data_pipeline.faces.detection import mtcnn
from data_pipeline.faces.detection.mtcnn import CELL
from data_pipeline.faces.detection.windows import Pyramid, Window

_GAP = 4  # between the scales in a mosaic; it lets a face that fills the photo be found
_MIN_PNET, _MIN_RNET = 0.0, -2.0  # logits; low, since our own network has the last word
_MAX_OVERLAP = 0.45
_MAX_PROPOSALS = 8000  # for each turn of one search
_BATCH = 256
_MARGIN = 1.1  # from MTCNN's box to our window


class Proposer:
    def __init__(self) -> None:
        self._pnet, self._rnet = mtcnn.load_pnet(), mtcnn.load_rnet()

    def __call__(
        self, photo: Pyramid, scales: Sequence[float], turns: Iterable[int]
    ) -> list[Window]:
        """The likeliest first, for faces that are `CELL` pixels high at one of `scales`."""
        mosaic = _Mosaic(photo, scales)
        windows = [x for turn in turns for x in self._search(mosaic, turn)]
        shifts, zooms, logits = _decode(self.rate(photo, windows))
        return [
            Window(
                windows[n].centre + windows[n].side * shifts[n],
                windows[n].side * zooms[n] * _MARGIN,
            )
            for n in np.argsort(-logits, stable=True)[: (logits >= _MIN_RNET).sum()]
        ]

    def rate(self, photo: Pyramid, windows: Sequence[Window]) -> np.ndarray:
        """R-Net's five outputs for each window."""
        outputs = np.empty((len(windows), 5))
        for part in (slice(start, start + _BATCH) for start in range(0, len(windows), _BATCH)):
            outputs[part] = self._rnet(
                np.array([photo.crop(x, mtcnn.RNET_SIZE) for x in windows[part]])
            )
        return outputs

    def _search(self, mosaic: "_Mosaic", turn: int) -> list[Window]:
        pixels = np.rot90(mosaic.pixels, turn)
        outputs = self._pnet(pixels[None]).numpy()[0]
        rows, columns = np.nonzero(outputs[..., -1] >= _MIN_PNET)
        shifts, zooms, logits = _decode(outputs[rows, columns])
        cells = mtcnn.STRIDE * (columns + 1j * rows) + (CELL - 1) / 2 * (1 + 1j)
        across = 1j**turn  # the turned mosaic's x axis in the upright one
        cells = (cells - _middle(pixels)) * across + _middle(mosaic.pixels)
        centres, reductions = mosaic.to_photo(cells)
        centres, sides = centres + CELL * reductions * across * shifts, CELL * reductions * zooms
        boxes = np.c_[centres.real - sides / 2, centres.imag - sides / 2, sides, sides]
        kept = cv2.dnn.NMSBoxes(boxes, logits, _MIN_PNET, _MAX_OVERLAP, top_k=_MAX_PROPOSALS)
        return [Window(complex(centres[n]), complex(sides[n] * across)) for n in kept]


class _Mosaic:
    """A photo at several scales in one picture, since each call of a network has a fixed cost."""

    def __init__(self, photo: Pyramid, scales: Sequence[float]) -> None:
        images = [photo.scaled(scale) for scale in sorted(scales, reverse=True)]
        width = _GAP + sum(image.shape[1] + _GAP for image in images[:2])
        corners, x, y, bottom = [], _GAP, _GAP, 0
        for image in images:
            if x + image.shape[1] + _GAP > width:
                x, y = _GAP, bottom
            corners.append(complex(x, y))
            x, bottom = x + image.shape[1] + _GAP, max(bottom, y + len(image) + _GAP)
        # Few distinct shapes, because TensorFlow prepares its kernels for each.
        shape = [-(-length // 16) * 16 for length in (bottom, width)]
        self.pixels = np.zeros((*shape, 3), np.uint8)
        for image, corner in zip(images, corners, strict=True):
            x, y = int(corner.real), int(corner.imag)
            self.pixels[y : y + len(image), x : x + image.shape[1]] = image
        self._corners = np.array(corners) - 0.5 - 0.5j
        self._sizes = np.array([complex(*image.shape[1::-1]) for image in images])
        self._photo_size = complex(photo.width, photo.height)

    def to_photo(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points in the photo, and how much it is reduced where each of them lies."""
        offsets = points[:, None] - self._corners - self._sizes / 2
        outside = abs(offsets.real) - self._sizes.real / 2, abs(offsets.imag) - self._sizes.imag / 2
        nearest = np.maximum(*outside).argmin(1)
        reductions = abs(self._photo_size / self._sizes[nearest])
        middle = (self._photo_size - 1 - 1j) / 2
        return middle + offsets[range(len(points)), nearest] * reductions, reductions


def _middle(image: np.ndarray) -> complex:
    return complex(image.shape[1] - 1, image.shape[0] - 1) / 2


def _decode(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """MTCNN's moves of a box's edges, as the shift and the zoom of a square. Also its logit."""
    left, top, right, bottom, logit = outputs.T.astype(float)
    zoom = 1 + np.maximum(right - left, bottom - top)
    return (left + right + 1j * (top + bottom)) / 2, np.maximum(zoom, 0.3), logit

"""Square windows on a photo, at any size and angle.

A point is the complex number x + iy, so one product both turns and scales it.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from data_pipeline.faces import alignment

FACE_WINDOW = 2.8  # the side of a face's window, in eye-to-mouth distances


def as_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def as_points(numbers: np.ndarray) -> np.ndarray:
    return np.stack([numbers.real, numbers.imag], -1)


class Window(NamedTuple):
    centre: complex
    side: complex  # its top edge, from left to right

    @classmethod
    def around(cls, landmarks: np.ndarray) -> "Window":
        """The window in which a face is upright, and has the usual size."""
        length = FACE_WINDOW * np.linalg.norm(alignment.face_axis(landmarks))
        centre = as_complex(landmarks[[0, 1, 3, 4]]).mean()
        return cls(complex(centre), complex(length * np.exp(1j * alignment.roll(landmarks))))

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        """From the window's own coordinates, which run from -0.5 to 0.5."""
        return as_points(self.centre + self.side * as_complex(points))

    def from_photo(self, points: np.ndarray) -> np.ndarray:
        return as_points((as_complex(points) - self.centre) / self.side)

    def crop(self, image: np.ndarray, size: int) -> np.ndarray:
        """Black outside the image. It aliases if the window is over twice `size`."""
        step = self.side / size
        first = self.centre - step * (1 + 1j) * (size - 1) / 2
        matrix = np.array([[step.real, -step.imag, first.real], [step.imag, step.real, first.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (size, size), flags=flags)


class Pyramid:
    """A photo and its halvings, so that reading a large window costs no more than a small one."""

    def __init__(self, image: np.ndarray) -> None:
        self.height, self.width = image.shape[:2]
        self._levels = [np.ascontiguousarray(image)]

    def _level(self, reduction: float) -> tuple[np.ndarray, int]:
        """The smallest level that has the detail for that reduction, and its own reduction."""
        wanted = max(math.floor(math.log2(1.1 * reduction)), 0)
        while len(self._levels) <= wanted and min(self._levels[-1].shape[:2]) > 1:
            last = self._levels[-1]
            self._levels.append(
                cv2.resize(last, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            )
        number = min(wanted, len(self._levels) - 1)
        return self._levels[number], 2**number

    def crop(self, window: Window, size: int) -> np.ndarray:
        level, reduction = self._level(abs(window.side) / size)
        centre = (window.centre + 0.5 + 0.5j) / reduction - 0.5 - 0.5j
        return Window(centre, window.side / reduction).crop(level, size)

    def scaled(self, scale: float) -> np.ndarray:
        size = max(round(self.width * scale), 1), max(round(self.height * scale), 1)
        return cv2.resize(self._level(1 / scale)[0], size, interpolation=cv2.INTER_AREA)

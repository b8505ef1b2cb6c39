"""Square windows on an example, at any size and angle, cut by OpenCV in the loader's threads.

A point is the complex number x + iy, as in the detector.
"""

from typing import NamedTuple

import cv2
import numpy as np

from data_pipeline.faces import alignment
from data_pipeline.faces.detection.windows import FACE_WINDOW


class Window(NamedTuple):
    centre: complex
    side: complex  # its top edge, from left to right

    @classmethod
    def around(cls, landmarks: np.ndarray) -> Window:
        """The window in which a face is upright, and has the usual size."""
        length = FACE_WINDOW * np.linalg.norm(alignment.face_axis(landmarks))
        centre = complex(*landmarks[[0, 1, 3, 4]].mean(0))
        return cls(centre, complex(length * np.exp(1j * alignment.roll(landmarks))))

    def matrix(self, size: int) -> np.ndarray:
        """From the photo to a crop of that size."""
        centre, middle = np.array([self.centre.real, self.centre.imag]), np.full(2, (size - 1) / 2)
        return alignment.similarity(np.angle(self.side), size / abs(self.side), centre, middle)

    def from_photo(self, points: np.ndarray) -> np.ndarray:
        """To the window's own coordinates, which run from -0.5 to 0.5."""
        return alignment.transform(points, self.matrix(1))

    def crop(self, image: np.ndarray, size: int) -> np.ndarray:
        """Black outside the image. It aliases if the window is over twice `size`."""
        return cv2.warpAffine(image, self.matrix(size), (size, size))

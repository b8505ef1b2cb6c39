"""A face that was found, and its place in the photo."""

import dataclasses
import functools

import numpy as np

from data_pipeline.faces import alignment
from data_pipeline.faces.detection.windows import FACE_WINDOW, Window

_WIDTH, _HEIGHT = 2.0, 2.7  # of a typical face, in eye-to-mouth distances
_CHEEK = 0.55  # how far the middle of a profile lies behind its landmarks, in the same unit
_AGREEMENT = 0.5  # in the same unit; a detector's errors on profiles stay below it


@dataclasses.dataclass(frozen=True)
class Detection:
    landmarks: np.ndarray
    logit: float  # that it is a human face
    yaw: float  # degrees, positive with the nose to the right of the upright face
    pitch: float  # degrees, positive when it looks up

    @property
    def score(self) -> float:
        return float(1 + np.tanh(self.logit / 2)) / 2

    @functools.cached_property
    def window(self) -> Window:
        return Window.around(self.landmarks)

    @property
    def roll(self) -> float:
        return float(np.angle(self.window.side, deg=True))

    @property
    def size(self) -> float:
        """The face's height in pixels, from its forehead to its chin."""
        return abs(self.window.side) * _HEIGHT / FACE_WINDOW

    @functools.cached_property
    def centre(self) -> np.ndarray:
        behind = -_CHEEK / FACE_WINDOW * np.sin(np.radians(self.yaw))
        return self.window.to_photo(np.array([behind, 0]))

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, width, height."""
        sideways = np.sin(np.radians(self.roll)) ** 2
        extent = np.interp([sideways, 1 - sideways], [0, 1], [_WIDTH / _HEIGHT, 1]) * self.size
        left, top, width, height = map(float, (*self.centre - extent / 2, *extent))
        return left, top, width, height

    def prominence(self, width: int, height: int) -> float:
        """Its size, less for a face that is doubtful, cut by the frame, or far from the middle."""
        start, extent = np.reshape(self.box, (2, 2))
        inside = np.minimum(start + extent, [width, height]) - np.maximum(start, 0)
        shown = np.maximum(inside / extent, 0).prod()
        off_centre = np.linalg.norm(self.centre / [width, height] - 0.5)
        return float(self.size * self.score * shown * (1 - 0.3 * off_centre))

    def covers(self, point: complex) -> bool:
        return abs(complex(*self.centre) - point) < 0.42 * self.size

    def overlaps(self, other: "Detection") -> bool:
        return self.covers(complex(*other.centre)) or other.covers(complex(*self.centre))

    def agrees_with(self, landmarks: np.ndarray) -> bool:
        """Compares the nose and the middles of the eyes and the mouth, which any pose shows."""
        gap = self.landmarks - landmarks
        distances = np.linalg.norm([gap[:2].mean(0), gap[2], gap[3:].mean(0)], axis=1)
        return bool(distances.max() < _AGREEMENT * np.linalg.norm(alignment.face_axis(landmarks)))

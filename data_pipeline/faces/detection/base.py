"""Faces and their five landmarks: a coarse search, then a consensus of close looks."""

import dataclasses
import math
from collections.abc import Iterator

import cv2
import numpy as np

from data_pipeline.faces import alignment

_FILL = 0.875  # of a search's square; the margin lets a face that fills the photo be found
_FINEST = 0.75  # the largest scale of a search, which finds faces down to about 25 px high
_CHECK_SIZE = 96
_AGREEMENT = 0.5  # in eye-to-mouth distances; a detector's errors on profiles stay below it


@dataclasses.dataclass(frozen=True)
class Detection:
    centre: np.ndarray
    extent: np.ndarray  # width and height of the upright face
    landmarks: np.ndarray
    score: float

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, width, height."""
        left, top, width, height = map(float, (*self.centre - self.extent / 2, *self.extent))
        return left, top, width, height

    def moved(self, matrix: np.ndarray) -> "Detection":
        scale = np.sqrt(abs(np.linalg.det(matrix[:, :2])))
        order = alignment.MIRRORED_ORDER if np.linalg.det(matrix[:, :2]) < 0 else range(5)
        centre, landmarks = (alignment.transform(x, matrix) for x in (self.centre, self.landmarks))
        return Detection(centre, self.extent * scale, landmarks[list(order)], self.score)

    def agrees_with(self, landmarks: np.ndarray) -> bool:
        """Compares the nose and the middles of the eyes and the mouth, which any pose shows."""
        gap = self.landmarks - landmarks
        distances = np.linalg.norm([gap[:2].mean(0), gap[2], gap[3:].mean(0)], axis=1)
        return bool(distances.max() < _AGREEMENT * np.linalg.norm(alignment.face_axis(landmarks)))

    def overlaps(self, other: "Detection") -> bool:
        reach = np.maximum(self.extent, other.extent) / 2
        return bool((abs(self.centre - other.centre) < reach).all())


class CloseUp:
    """A face's surroundings, reduced once so that many looks at a large photo are cheap."""

    _HEIGHT, _SIZE = 96, 256

    def __init__(self, image: np.ndarray, face: Detection) -> None:
        self.face = face
        self._centre = np.full(2, (self._SIZE - 1) / 2)
        scale = self._HEIGHT / face.extent[1]
        matrix = alignment.similarity(0, scale, face.centre, self._centre)
        self._pixels = alignment.warp(image, matrix, self._SIZE, cv2.BORDER_REPLICATE)
        self._matrix = np.vstack([matrix, [0, 0, 1]])

    def crop(self, angle: float, height: int) -> tuple[np.ndarray, np.ndarray]:
        """The face turned by `angle` and `height` pixels high, and the matrix from the photo."""
        size = 96 if height <= 64 else 128
        middle = np.full(2, (size - 1) / 2)
        matrix = alignment.similarity(angle, height / self._HEIGHT, self._centre, middle)
        return alignment.warp(self._pixels, matrix, size), matrix @ self._matrix


class Detector:
    """Safe to share between threads. A subclass supplies one pass of a network."""

    name: str
    search_sizes: tuple[int, ...]  # the photo's long side in each pass, for ever smaller faces
    look_heights: tuple[int, ...]  # the face's height in the close looks
    min_score: float

    def _run(self, image: np.ndarray) -> list[Detection]:
        raise NotImplementedError

    def detect(self, image: np.ndarray, largest_only: bool = False) -> list[Detection]:
        """The faces in an RGB image, largest first."""
        faces: list[Detection] = []
        for size, angle in self._passes(image):
            if faces and (largest_only or angle):
                break
            for rough in self._search(image, size, angle):
                if any(map(rough.overlaps, faces)):
                    continue
                if (face := self._refine(image, rough)) and not any(map(face.overlaps, faces)):
                    faces.append(face)
        faces.sort(key=lambda face: -face.extent.prod())
        return faces[:1] if largest_only else faces

    def contradicts(self, image: np.ndarray, landmarks: np.ndarray) -> bool:
        """Whether the photo shows faces, and `landmarks` fit none of them.

        Where we see no face at all, the user's landmarks are trusted.
        """
        crop, points = alignment.align(image, landmarks, _CHECK_SIZE)
        if any(face.agrees_with(points) for face in self._run(crop)):  # the usual case, and quick
            return False
        faces = self.detect(image)
        return bool(faces) and not any(face.agrees_with(landmarks) for face in faces)

    def _passes(self, image: np.ndarray) -> Iterator[tuple[int, float]]:
        for size in self.search_sizes:
            yield size, 0
            if size >= max(image.shape):
                break
        for degrees in (45, -45, 90, -90):
            yield self.search_sizes[0], np.radians(degrees)

    def _search(self, image: np.ndarray, size: int, angle: float) -> list[Detection]:
        longest = max(image.shape)
        size = min(size, max(self.search_sizes[0], 32 * math.ceil(longest * _FINEST / _FILL / 32)))
        centre = (np.array(image.shape[1::-1]) - 1) / 2
        scale = _FILL * size / longest
        matrix = alignment.similarity(angle, scale, centre, np.full(2, (size - 1) / 2))
        found = self._run(alignment.warp(image, matrix, size))
        return [face.moved(cv2.invertAffineTransform(matrix)) for face in found]

    def _refine(self, image: np.ndarray, rough: Detection) -> Detection | None:
        """The median of upright looks at several sizes. Any single look is rough on a profile."""
        close_up = CloseUp(image, rough)
        angle = self._tilt(close_up)
        looks = [x for height in self.look_heights for x in self._look(close_up, angle, height)]
        if len(looks) < 4:
            return None
        fields = zip(*map(dataclasses.astuple, self._trusted(looks)), strict=True)
        centre, extent, landmarks, score = (np.median(values, axis=0) for values in fields)
        face = Detection(centre, extent, landmarks, float(score))
        return face if face.score >= self.min_score else None

    def _tilt(self, close_up: CloseUp) -> float:
        raise NotImplementedError

    def _trusted(self, looks: list[Detection]) -> list[Detection]:
        return looks

    def _look(self, close_up: CloseUp, angle: float, height: int) -> Iterator[Detection]:
        """The face found again in one crop and in its mirror image."""
        crop, matrix = close_up.crop(angle, height)
        mirror = matrix * [[-1], [1]] + [[0, 0, len(crop) - 1], [0, 0, 0]]
        for pixels, forward in ((crop, matrix), (crop[:, ::-1], mirror)):
            found = (face.moved(cv2.invertAffineTransform(forward)) for face in self._run(pixels))
            if same := [face for face in found if face.overlaps(close_up.face)]:
                yield max(same, key=lambda face: face.score)


def from_box(box: np.ndarray, landmarks: np.ndarray, score: float) -> Detection:
    return Detection(box[:2] + box[2:] / 2, box[2:], landmarks.reshape(5, 2), float(score))

"""From a photo to aligned faces."""

import dataclasses
from pathlib import Path

import numpy as np

from data_pipeline.faces import alignment
from data_pipeline.faces.detection import load_detector
from data_pipeline.reading import images, landmark_files
from data_pipeline.reading.images import PhotoLike

LandmarksLike = np.ndarray | list | str | Path


@dataclasses.dataclass(frozen=True)
class Face:
    box: tuple[float, float, float, float]  # left, top, width and height in the photo
    landmarks: np.ndarray  # [5, 2] in the photo
    aligned: np.ndarray  # RGB uint8
    aligned_landmarks: np.ndarray


def align_faces(
    photo: PhotoLike,
    size: int = alignment.SIZE,
    *,
    landmarks: LandmarksLike | None = None,
    detector: str = "auto",
    largest_only: bool = False,
) -> list[Face]:
    """The faces in a photo, largest first.

    `landmarks`, five points or a .5pt or .pts file, are used in place of detected ones.
    """
    image = images.read_image(photo)
    if landmarks is None:
        found = [(x.box, x.landmarks) for x in load_detector(detector).detect(image, largest_only)]
    else:
        points = landmark_files.load(
            landmarks, images.name_of(photo), image, load_detector(detector)
        )
        found = [(_box_around(points), points)]
    return [Face(box, points, *alignment.align(image, points, size)) for box, points in found]


def _box_around(landmarks: np.ndarray) -> tuple[float, float, float, float]:
    """A typical face's box, measured in eye-to-mouth distances."""
    extent = np.linalg.norm(alignment.face_axis(landmarks)) * np.array([2, 2.7])
    left, top, width, height = map(float, (*landmarks.mean(0) - extent * [0.5, 0.55], *extent))
    return left, top, width, height

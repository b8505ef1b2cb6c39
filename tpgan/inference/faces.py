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
    score: float  # from 0 to 1: how sure the detector is that this is a human face
    yaw: float  # degrees, positive with the nose to the right
    pitch: float  # degrees, positive when it looks up
    size: float  # from the forehead to the chin, in the photo's pixels


def align_faces(
    photo: PhotoLike,
    size: int = alignment.SIZE,
    *,
    landmarks: LandmarksLike | None = None,
    detector: str = "auto",
    largest_only: bool = False,
) -> list[Face]:
    """The faces in a photo, the most prominent first.

    `landmarks`, five points or a .5pt or .pts file, are used in place of detected ones.
    """
    image = images.read_image(photo)
    finder = load_detector(detector)
    if landmarks is None:
        found = finder.detect(image, largest_only)
    else:
        points = landmark_files.load(landmarks, images.name_of(photo), image, finder)
        found = [dataclasses.replace(finder.measure(image, points), landmarks=points, logit=np.inf)]
    return [
        Face(
            x.box,
            x.landmarks,
            *alignment.align(image, x.landmarks, size),
            x.score,
            x.yaw,
            x.pitch,
            x.size,
        )
        for x in found
    ]

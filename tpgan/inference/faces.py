"""From a photo to its faces."""

import dataclasses
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipeline.faces import alignment, cropping
from data_pipeline.faces.detection import load_detector
from data_pipeline.faces.detection.detector import LANDMARKS, PHOTO, Detection
from data_pipeline.reading import images, landmark_files
from data_pipeline.reading.images import PhotoLike
from tpgan.inference import reduction

LandmarksLike = np.ndarray | list | str | Path


@dataclasses.dataclass(frozen=True)
class Face:
    box: tuple[float, float, float, float]  # left, top, width and height in the photo
    landmarks: np.ndarray  # [5, 2] in the photo
    aligned: np.ndarray  # RGB uint8
    aligned_landmarks: np.ndarray
    score: float = 1.0  # from 0 to 1: how sure the detector is that this is a human face
    yaw: float = 0.0  # degrees, positive with the nose to the right
    pitch: float = 0.0  # degrees, positive when it looks up
    size: float = 0.0  # from the forehead to the chin, in the photo's pixels


class Found(NamedTuple):
    face: Detection  # in the photo
    pixels: np.ndarray  # the photo, perhaps reduced
    landmarks: np.ndarray  # in those pixels


def find_faces(
    photo: PhotoLike,
    detail: float,
    landmarks: LandmarksLike | None,
    detector: str,
    largest_only: bool,
) -> list[Found]:
    """Their pixels keep `detail` from the eyes to the mouth, if the photo has that much."""
    finder = load_detector(detector)
    if landmarks is not None:
        pixels = images.read_image(photo)
        points = landmark_files.load(landmarks, images.name_of(photo), pixels, finder)
        return [Found(finder.describe(pixels, points), pixels, points.astype(np.float32))]

    needed = reduction.MAIN_FACE if largest_only else reduction.EVERY_FACE
    can_reread = isinstance(photo, str | os.PathLike | bytes | bytearray)
    limit = reduction.LARGEST if can_reread else 1

    def choose(longest: int) -> int:
        return int(min(reduction.for_search(longest, needed), limit))

    while True:
        pixels, used = images.read_reduced(photo, choose)
        faces = finder.detect(pixels, largest_only)
        sizes = used * np.array([face.size for face in faces])
        if (limit := reduction.for_faces(sizes, used * max(pixels.shape), detail)) >= used:
            return [
                Found(x.enlarged(used), pixels, np.array(x.landmarks, np.float32)) for x in faces
            ]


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
    detail, faces = alignment.EYES_TO_MOUTH * size / alignment.SIZE, []
    for x, pixels, points in find_faces(photo, detail, landmarks, detector, largest_only):
        aligned, places = (values.numpy()[0] for values in _cropper(size)(pixels, points))
        box = tuple(x.box.tolist())
        faces.append(Face(box, x.landmarks, aligned, places, x.score, x.yaw, x.pitch, x.size))
    return faces


@functools.cache
def _cropper(size: int) -> Callable:
    crop = functools.partial(cropping.crop_bytes, framing="aligned", size=size)
    return tf.function(crop, [PHOTO, LANDMARKS], autograph=False)

"""Listed photos become aligned crops, and each capture gets its frontal target."""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from data_pipeline.errors import NoFaceError, PhotoError
from data_pipeline.faces import alignment
from data_pipeline.heads.cutouts import Cutout
from data_pipeline.portraits.mediapipe import MediaPipe
from data_pipeline.reading import images, landmark_files
from data_pipeline.sources.listing import Photo, Target

if TYPE_CHECKING:  # it loads TensorFlow
    from data_pipeline.faces.detection.detector import Detection, Detector

MAX_FRONTAL_YAW = 15
_BURST_TRIES = 4
_WELL_LIT = 0.7  # of the brightest frontal


@dataclasses.dataclass(frozen=True)
class Crop:
    photo: Photo
    png: bytes
    landmarks: np.ndarray
    seen_yaw: float  # what the photo shows, whatever the label says
    brightness: float
    digest: str  # of the original's pixels: recognises a training photo under another name
    extras: Mapping[str, object] = dataclasses.field(default_factory=dict)  # more to store

    @property
    def yaw(self) -> float:
        return self.seen_yaw if self.photo.yaw is None else self.photo.yaw


class Cropper:
    def __init__(self, detector: Detector | None, size: int, heads: bool = False) -> None:
        self._matting = MediaPipe() if heads else None
        self._detector, self._size = detector, size
        self._burst_face = functools.lru_cache(maxsize=256)(self._detect_burst)

    def __call__(self, photo: Photo) -> list[Crop] | PhotoError:
        try:
            image = photo.read(photo.path)
            landmarks, seen_yaw = self._locate(photo, image)
        except PhotoError as error:
            return PhotoError(photo.path, error.reason)  # a traceback would hold on to the pixels
        if photo.aligned:
            face = cv2.resize(image, (self._size, self._size), interpolation=cv2.INTER_AREA)
            points = alignment.rescale_landmarks(landmarks, self._size / len(image))
        else:
            face, points = alignment.align(image, landmarks, self._size)
        extras = {}
        if self._matting:
            extras["head"] = Cutout.of_photo(image, landmarks, self._matting).to_bytes()
        crop = Crop(
            photo,
            images.encode_png(face),
            points.astype(np.float32),
            seen_yaw,
            float(face.mean()),
            digest_of(image),
            extras,
        )
        return [crop]

    def _locate(self, photo: Photo, image: np.ndarray) -> tuple[np.ndarray, float]:
        """The landmarks and the yaw."""
        if photo.landmarks is not None:
            landmarks = landmark_files.load(photo.landmarks, photo.path, image, self._detector)
            return landmarks, alignment.estimate_yaw(landmarks)
        face = self._burst_face(photo.burst) if photo.burst else self._detect(image, photo.centred)
        if face is None:
            raise NoFaceError(photo.path)
        return face.landmarks, face.yaw

    def _detect(self, image: np.ndarray, centred: bool = False) -> Detection | None:
        assert self._detector
        faces = self._detector.detect(image, largest_only=not centred)
        if centred:
            faces.sort(key=lambda face: np.hypot(*face.centre - np.divide(image.shape[1::-1], 2)))
        return faces[0] if faces else None

    def _detect_burst(self, burst: tuple[Path, ...]) -> Detection | None:
        for path in burst[:_BURST_TRIES]:
            try:
                if face := self._detect(images.read_image(path)):
                    return face
            except PhotoError:
                continue  # reported when its own turn comes
        return None


def digest_of(image: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(image).data).hexdigest()[:16]


def choose_target(capture: Sequence[Crop]) -> Crop | None:
    """The frontal that the source names, or else the most frontal photo that is well lit."""
    candidates = [
        crop
        for crop in capture
        if crop.photo.target == Target.YES
        or (crop.photo.target == Target.IF_FRONTAL and abs(crop.yaw) <= MAX_FRONTAL_YAW)
    ]
    brightest = max((crop.brightness for crop in candidates), default=0)
    return min(
        candidates,
        key=lambda crop: (
            crop.photo.target,
            crop.brightness < _WELL_LIT * brightest,
            abs(crop.yaw),
        ),
        default=None,
    )

"""The search for faces, on NumPy photos."""

import dataclasses
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.errors import DamagedError
from data_pipeline.faces import alignment
from data_pipeline.faces.detection import network
from data_pipeline.faces.detection.detections import Detections
from data_pipeline.faces.detection.search import MIN_ROUGH_SCORE, Search
from data_pipeline.faces.detection.windows import Pyramid, Windows, as_points

MIN_SCORE = 0.5
PHOTO, LANDMARKS = tf.TensorSpec((None, None, 3), tf.uint8), tf.TensorSpec((5, 2))
_AGREEMENT = 0.5  # in eye-to-mouth distances; a detector's errors on profiles stay below it


@dataclasses.dataclass(frozen=True)
class Detection:
    landmarks: np.ndarray
    score: float  # that it is a human face, from 0 to 1
    yaw: float  # degrees, positive with the nose to the right of the upright face
    pitch: float  # degrees, positive when it looks up
    roll: float
    size: float  # from the forehead to the chin, in pixels
    centre: np.ndarray
    box: np.ndarray  # left, top, width, height

    def enlarged(self, zoom: int) -> Detection:
        """The same face in a copy of the photo that is `zoom` times as large."""
        return dataclasses.replace(self, **enlarged(vars(self), zoom))

    def agrees_with(self, landmarks: np.ndarray) -> bool:
        """Compares the nose and the middles of the eyes and the mouth, which any pose shows."""
        gap = self.landmarks - landmarks
        distances = np.linalg.norm([gap[:2].mean(0), gap[2], gap[3:].mean(0)], axis=1)
        return bool(distances.max() < _AGREEMENT * np.linalg.norm(alignment.face_axis(landmarks)))


class Detector:
    """Safe to share between threads."""

    name = "tpgan"

    def __init__(self, weights: Path) -> None:
        before = keras.config.dtype_policy()
        keras.config.set_dtype_policy("float32")
        try:
            self.model = network.build_landmark_network()
        finally:
            keras.config.set_dtype_policy(before)
        try:
            self.model.load_weights(weights)
        except OSError, ValueError:
            raise DamagedError(weights, "name another --detector") from None
        search, number = Search(self.model), tf.TensorSpec(())

        # Its operations are small, and many have no kernel for a GPU.
        def find(image: tf.Tensor, share: tf.Tensor, min_score: tf.Tensor) -> dict[str, tf.Tensor]:
            with tf.device("CPU"):
                return _fields(search(image, share, min_score))

        def measure(image: tf.Tensor, landmarks: tf.Tensor) -> list[dict[str, tf.Tensor]]:
            with tf.device("CPU"):
                seen = search.read(Pyramid.of(image), Windows.around(landmarks[None]))
                given = Detections.of(landmarks[None], tf.constant([np.inf]), seen.poses)
                return [_fields(seen), _fields(given)]

        # The fields of `Detection`, each with a row for every face.
        self.graph = tf.function(find, [PHOTO, number, number], autograph=False)
        self._measure = tf.function(measure, [PHOTO, LANDMARKS], autograph=False)

    def detect(
        self, image: np.ndarray, largest_only: bool = False, min_score: float = MIN_SCORE
    ) -> list[Detection]:
        """The faces in an RGB image, the most prominent first."""
        faces = self.detect_down_to(image, float(largest_only), min_score)
        return faces[:1] if largest_only else faces

    def detect_down_to(
        self, image: np.ndarray, share: float, min_score: float = MIN_SCORE
    ) -> list[Detection]:
        """The same, without searching for faces under a `share` of the first one's size."""
        return _rows(self.graph(image, share, min_score))

    def describe(self, image: np.ndarray, landmarks: np.ndarray) -> Detection:
        """The face that has these landmarks, with the pose that the network sees there."""
        [face] = _rows(self._measure(image, landmarks.astype(np.float32))[1])
        return dataclasses.replace(face, landmarks=landmarks)

    def contradicts(self, image: np.ndarray, landmarks: np.ndarray) -> bool:
        """Whether the photo shows faces, and `landmarks` fit none of them.

        Where we see no face at all, the user's landmarks are trusted.
        """
        [here] = _rows(self._measure(image, landmarks.astype(np.float32))[0])
        if here.score > MIN_ROUGH_SCORE and here.agrees_with(landmarks):  # usual, and quick
            return False
        faces = self.detect(image)
        return bool(faces) and not any(face.agrees_with(landmarks) for face in faces)


def enlarged(fields: dict[str, Any], zoom: Any) -> dict[str, Any]:
    """A `Detection`'s fields, as arrays or tensors, in a photo that is `zoom` times as large."""
    moved = {
        name: alignment.rescale_landmarks(fields[name], zoom) for name in ("landmarks", "centre")
    }
    box = fields["box"] * zoom + (zoom - 1) * np.array([0.5, 0.5, 0, 0], np.float32)
    return fields | moved | {"box": box, "size": fields["size"] * zoom}


def _fields(faces: Detections) -> dict[str, tf.Tensor]:
    return {
        "landmarks": faces.landmarks,
        "score": tf.sigmoid(faces.logits),
        "yaw": faces.poses[:, 0],
        "pitch": faces.poses[:, 1],
        "roll": faces.rolls,
        "size": faces.sizes,
        "centre": as_points(faces.centres),
        "box": faces.boxes,
    }


def _rows(fields: dict[str, tf.Tensor]) -> list[Detection]:
    columns = (fields[x.name].numpy().astype(float) for x in dataclasses.fields(Detection))
    rows = zip(*(list(x) if x.ndim > 1 else x.tolist() for x in columns), strict=True)
    return [Detection(*row) for row in rows]

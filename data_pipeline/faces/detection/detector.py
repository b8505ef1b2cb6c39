"""Faces and their landmarks: MTCNN proposes windows, and our network refines or rejects them."""

import cmath
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.errors import DamagedError
from data_pipeline.faces import alignment
from data_pipeline.faces.detection import network
from data_pipeline.faces.detection.detections import Detection
from data_pipeline.faces.detection.mtcnn import CELL
from data_pipeline.faces.detection.proposals import Proposer
from data_pipeline.faces.detection.windows import Pyramid, Window

MIN_SCORE = 0.5
# Each search looks for smaller faces. These are the photo's long side at each of its scales.
_SEARCHES = (12, 17, 24, 34, 48, 68), (96, 136, 192), (272, 384, 543), (768, 1086, 1536)
_MAX_SCALE = 0.7  # finds faces from about 25 px high
_QUARTER_TURNS = range(4)
_MIN_ROUGH_SCORE = 0.03
_MAX_MOVES, _SETTLED = 3, 0.2  # a window has settled once it moves by less of its side than this
_UPRIGHT_BONUS = 2.0  # added to a logit, between two readings of one face
# The final logit joins ours and R-Net's. These values separate the faces of CFP's validation people
# from what our network takes for faces in other photos.
_OPINION_WEIGHT, _MAX_OPINION, _DOUBT = 0.7, 5.0, 4.6
_SURE = 0.95  # a score that no other reading of the same pixels is expected to beat
_FIRST_BATCH, _BATCH = 2, 64


class Detector:
    """Safe to share between threads."""

    name = "tpgan"

    def __init__(self, weights: Path) -> None:
        before = keras.config.dtype_policy()
        keras.config.set_dtype_policy("float32")
        try:
            self._propose, model = Proposer(), network.build_landmark_network()
        finally:
            keras.config.set_dtype_policy(before)
        try:
            model.load_weights(weights)
        except (OSError, ValueError):
            raise DamagedError(weights, "name another --detector") from None
        self.model, constants = model, model.get_weights()

        def run(crops: tf.Tensor) -> tuple[tf.Tensor, ...]:
            # With the weights as constants, TensorFlow lays them out once and not at every call.
            outputs, _ = model.stateless_call(constants, [], tf.cast(crops, tf.float32))
            return outputs["landmarks"], outputs["logit"], outputs["pose"]

        crops = tf.TensorSpec((None, network.SIZE, network.SIZE, 3), tf.uint8)
        self._network = tf.function(run, autograph=False).get_concrete_function(crops)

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
        photo, longest = Pyramid(image), max(image.shape[:2])
        faces: list[Detection] = []
        for sides in _SEARCHES:
            is_first = sides is _SEARCHES[0]
            if not (
                scales := [x / longest for x in sides if is_first or x <= _MAX_SCALE * longest]
            ):
                break
            for windows in self._candidates(photo, scales, faces, is_first):
                count = _FIRST_BATCH  # most windows lie on a face that the likeliest ones find
                while windows := _uncovered(windows, faces):
                    found = self._faces(photo, windows[:count], min_score)
                    faces[:] = _distinct(faces + found)
                    windows, count = windows[count:], 4 * count
            faces.sort(key=lambda face: -face.prominence(photo.width, photo.height))
            if faces and share * faces[0].prominence(photo.width, photo.height) > CELL / max(
                scales
            ):
                break
        return faces

    def measure(self, image: np.ndarray, landmarks: np.ndarray) -> Detection:
        """What the network sees where `landmarks` lie."""
        return self._read(Pyramid(image), [Window.around(landmarks)])[0]

    def contradicts(self, image: np.ndarray, landmarks: np.ndarray) -> bool:
        """Whether the photo shows faces, and `landmarks` fit none of them.

        Where we see no face at all, the user's landmarks are trusted.
        """
        here = self.measure(image, landmarks)
        if here.score > _MIN_ROUGH_SCORE and here.agrees_with(landmarks):  # usual, and quick
            return False
        faces = self.detect(image)
        return bool(faces) and not any(face.agrees_with(landmarks) for face in faces)

    def _candidates(
        self, photo: Pyramid, scales: list[float], faces: list[Detection], is_first: bool
    ) -> Iterator[list[Window]]:
        """Lists of windows to try. Each depends on the `faces` that the earlier ones have given."""
        # Smaller faces lie the same way up as the sure ones.
        turns = {round(face.roll / 90) % 4 for face in faces if face.score > _SURE}
        yield self._propose(photo, scales, sorted(turns) or [0])
        if not any(face.score > _SURE for face in faces):
            yield self._propose(photo, scales, _QUARTER_TURNS[1:])
        if is_first and not any(face.score > _SURE for face in faces):
            yield _filling(photo)

    def _faces(self, photo: Pyramid, windows: list[Window], min_score: float) -> list[Detection]:
        """Moves each window onto its face, and then takes the mean of it and its mirror image."""
        settled: list[Detection] = []
        for move in range(_MAX_MOVES):
            pairs = zip(windows, self._read(photo, windows), strict=True)
            moving: list[Detection] = []
            for window, face in pairs:
                if face.score >= _MIN_ROUGH_SCORE:
                    is_done = move == _MAX_MOVES - 1 or _distance(window, face.window) < _SETTLED
                    (settled if is_done else moving).append(face)
            windows = [face.window for face in _distinct(moving, settled)]
        windows = [face.window for face in _distinct(settled)]
        faces = self._with_second_opinion(photo, self._read(photo, windows, mirror=True))
        return [face for face in faces if face.score >= min_score]

    def _with_second_opinion(self, photo: Pyramid, faces: list[Detection]) -> list[Detection]:
        """R-Net has seen far more clutter than our network has, and makes other mistakes."""
        boxes = [Window(complex(*face.centre), face.window.side) for face in faces]
        opinions = np.minimum(self._propose.rate(photo, boxes)[:, -1], _MAX_OPINION).tolist()
        return [
            dataclasses.replace(face, logit=face.logit + _OPINION_WEIGHT * opinion - _DOUBT)
            for face, opinion in zip(faces, opinions, strict=True)
        ]

    def _read(
        self, photo: Pyramid, windows: Sequence[Window], mirror: bool = False
    ) -> list[Detection]:
        found = []
        for start in range(0, len(windows), _BATCH):
            batch = windows[start : start + _BATCH]
            crops = np.array([photo.crop(window, network.SIZE) for window in batch])
            crops = np.concatenate([crops, crops[:, :, ::-1]]) if mirror else crops
            outputs = [x.numpy() for x in self._network(crops)]
            if mirror:
                (a, b), (c, d), (e, f) = (np.split(x, 2) for x in outputs)
                b, f = b[:, alignment.MIRRORED_ORDER] * [-1, 1], f * [-1, 1]
                outputs = [(a + b) / 2, (c + d) / 2, (e + f) / 2]
            for window, points, logit, pose in zip(batch, *outputs, strict=True):
                landmarks = alignment.image_left_first(window.to_photo(points.astype(float)))
                found.append(Detection(landmarks, float(logit), *pose.tolist()))
        return found


def _filling(photo: Pyramid) -> list[Window]:
    """For a face that fills the photo, which MTCNN often misses."""
    middle = complex(photo.width - 1, photo.height - 1) / 2
    side = (photo.width * photo.height) ** 0.5
    return [
        Window(middle + shift * side * 1j**turn, side * 1j**turn)
        for turn in _QUARTER_TURNS
        for shift in (-0.2, 0.2)
    ]


def _uncovered(windows: list[Window], faces: list[Detection]) -> list[Window]:
    sure = [face for face in faces if face.score > _SURE]
    return [
        window
        for window in windows
        if not any(x.covers(window.centre) and abs(window.side) < 2 * x.size for x in sure)
    ]


def _distance(a: Window, b: Window) -> float:
    return abs(a.centre - b.centre) / abs(b.side) + abs(cmath.log(a.side / b.side)) / 2


def _distinct(faces: list[Detection], known: Sequence[Detection] = ()) -> list[Detection]:
    """The best reading of each face, unless a known one is as good."""

    def merit(face: Detection) -> float:
        return face.logit + _UPRIGHT_BONUS * (abs(face.roll) < 60)

    kept: list[Detection] = []
    for face in sorted(faces, key=merit, reverse=True):
        if not any(merit(x) >= merit(face) and x.overlaps(face) for x in (*kept, *known)):
            kept.append(face)
    return kept

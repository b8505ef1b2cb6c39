"""Faces and their five landmarks: a coarse search, then a consensus of close looks."""

import dataclasses
import functools
import logging
import threading
from collections.abc import Iterator

import cv2
import numpy as np

from data_pipeline import alignment
from data_pipeline.downloads import Weights
from data_pipeline.errors import InputError

DETECTORS = ("auto", "yunet", "mtcnn")
YUNET = Weights(
    "face_detection_yunet_2023mar.onnx",
    "https://huggingface.co/opencv/face_detection_yunet/resolve/"
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310/face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)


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

    def overlaps(self, other: "Detection") -> bool:
        reach = np.maximum(self.extent, other.extent) / 2
        return bool((abs(self.centre - other.centre) < reach).all())


class _CloseUp:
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

    def _passes(self, image: np.ndarray) -> Iterator[tuple[int, float]]:
        for size in self.search_sizes:
            yield size, 0
            if size >= max(image.shape):
                break
        for degrees in (45, -45, 90, -90):
            yield self.search_sizes[0], np.radians(degrees)

    def _search(self, image: np.ndarray, size: int, angle: float) -> list[Detection]:
        longest = max(image.shape)
        size = min(size, max(self.search_sizes[0], 32 * -(-longest // 28)))
        centre = (np.array(image.shape[1::-1]) - 1) / 2
        # The margin lets a face that fills the photo be found.
        scale = 0.875 * size / longest
        matrix = alignment.similarity(angle, scale, centre, np.full(2, (size - 1) / 2))
        found = self._run(alignment.warp(image, matrix, size))
        return [face.moved(cv2.invertAffineTransform(matrix)) for face in found]

    def _refine(self, image: np.ndarray, rough: Detection) -> Detection | None:
        """The median of upright looks at several sizes. Any single look is rough on a profile."""
        close_up = _CloseUp(image, rough)
        angle = self._tilt(close_up)
        looks = [x for height in self.look_heights for x in self._look(close_up, angle, height)]
        if len(looks) < 4:
            return None
        fields = zip(*map(dataclasses.astuple, self._trusted(looks)), strict=True)
        centre, extent, landmarks, score = (np.median(values, axis=0) for values in fields)
        face = Detection(centre, extent, landmarks, float(score))
        return face if face.score >= self.min_score else None

    def _tilt(self, close_up: _CloseUp) -> float:
        raise NotImplementedError

    def _trusted(self, looks: list[Detection]) -> list[Detection]:
        return looks

    def _look(self, close_up: _CloseUp, angle: float, height: int) -> Iterator[Detection]:
        """The face found again in one crop and in its mirror image."""
        crop, matrix = close_up.crop(angle, height)
        mirror = matrix * [[-1], [1]] + [[0, 0, len(crop) - 1], [0, 0, 0]]
        for pixels, forward in ((crop, matrix), (crop[:, ::-1], mirror)):
            found = (face.moved(cv2.invertAffineTransform(forward)) for face in self._run(pixels))
            if same := [face for face in found if face.overlaps(close_up.face)]:
                yield max(same, key=lambda face: face.score)


def _detection(box: np.ndarray, landmarks: np.ndarray, score: float) -> Detection:
    return Detection(box[:2] + box[2:] / 2, box[2:], landmarks.reshape(5, 2), float(score))


class YuNet(Detector):
    name = "yunet"
    search_sizes = (256, 1024, 3072)
    look_heights = (48, 60, 72, 90)
    min_score = 0.75

    def __init__(self) -> None:
        self._model = np.fromfile(YUNET.fetch(), np.uint8)
        self._threads, self._creating = threading.local(), threading.Lock()

    def _create(self, size: int) -> cv2.FaceDetectorYN:
        with self._creating:  # OpenCV warns of a setting that it makes itself
            level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
            network = cv2.FaceDetectorYN.create(
                "onnx", self._model, np.empty(0, np.uint8), (size, size), score_threshold=0.5
            )
            cv2.utils.logging.setLogLevel(level)
        return network

    def _run(self, image: np.ndarray) -> list[Detection]:
        size = len(image)
        # A network serves one thread, and changing its input size is slow.
        networks = vars(self._threads)
        key = str(min(size, self.search_sizes[0] + 1))
        if key not in networks:
            networks[key] = self._create(size)
        networks[key].setInputSize((size, size))
        _, rows = networks[key].detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        return [] if rows is None else [_detection(r[:4], r[4:14], r[14]) for r in rows]

    def _tilt(self, close_up: _CloseUp) -> float:
        """The turn at which the network is surest. Its landmarks show only a fifth of a tilt."""

        def sureness(degrees: float) -> float:
            looks = self._look(close_up, np.radians(degrees), 64)
            return 1 + sum(np.exp(look.score / 0.02) for look in looks)

        # Most photos are upright, and a profile on its side can look nearly as good.
        best: float = max((0, 90, -90, 180), key=lambda turn: sureness(turn) * (1 if turn else 8))
        for _ in range(3):
            nearby = best + np.arange(-45, 46, 15)
            start, best = best, np.average(nearby, weights=[sureness(turn) for turn in nearby])
            if abs(best - start) < 18:
                break
        # It is surest of a profile that looks down a little.
        looks = self._look(close_up, np.radians(best), 64)
        yaws = [alignment.estimate_yaw(look.landmarks) for look in looks]
        return float(np.radians(best + 10 * np.sin(np.radians(np.mean(yaws or 0))) ** 3))

    def _refine(self, image: np.ndarray, rough: Detection) -> Detection | None:
        if not (face := super()._refine(image, rough)):
            return None
        # YuNet sets the eyes low, and the mouth high and wide. These are its mean errors against
        # the authors' templates of London's training people.
        axis = alignment.face_axis(face.landmarks)
        eyes, nose, mouth = np.split(face.landmarks, [2, 3])
        eyes = eyes + 0.03 * (eyes.mean(0) - eyes) - 0.015 * axis
        mouth = mouth + 0.1 * (mouth.mean(0) - mouth) + 0.03 * axis
        return dataclasses.replace(face, landmarks=np.vstack([eyes, nose, mouth]))


class Mtcnn(Detector):
    name = "mtcnn"
    search_sizes = (256, 1024)
    look_heights = (48, 56, 64, 72, 81, 90)
    min_score = 0.9

    def __init__(self) -> None:
        import mtcnn
        import tensorflow as tf

        self._network = mtcnn.MTCNN()
        images = [tf.TensorSpec((None, None, None, 3))]
        for stage in self._network.stages:  # the package runs them layer by layer, which is slow
            stage._model = tf.function(stage.model, input_signature=images, autograph=False)

    def _run(self, image: np.ndarray) -> list[Detection]:
        return [
            _detection(
                np.array(face["box"], float),
                np.array([face["keypoints"][name] for name in _MTCNN_POINTS], float),
                face["confidence"],
            )
            for face in self._network.detect_faces(np.ascontiguousarray(image))
        ]

    def _tilt(self, close_up: _CloseUp) -> float:
        """A slight tilt needs no correction, and on a profile is more often a mistake."""
        angle = alignment.roll(close_up.face.landmarks)
        return angle if abs(angle) > np.radians(30) else 0

    def _trusted(self, looks: list[Detection]) -> list[Detection]:
        """It often sees a frontal face in a profile's cheek, but never the reverse."""
        return sorted(looks, key=lambda look: -abs(alignment.estimate_yaw(look.landmarks)))[:3]


_MTCNN_POINTS = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")


@functools.cache
def load_detector(name: str = "auto") -> Detector:
    if name not in DETECTORS:
        raise InputError(f"Unknown detector {name!r}; choose from {', '.join(DETECTORS)}.")
    if name == "mtcnn":
        return Mtcnn()
    try:
        return YuNet()
    except InputError as error:
        if name == "yunet":
            raise
        logging.getLogger(__name__).warning("Using MTCNN, which is rougher on profiles. %s", error)
        return Mtcnn()

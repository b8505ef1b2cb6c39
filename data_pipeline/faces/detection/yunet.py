"""YuNet, through OpenCV: the default."""

import dataclasses
import threading

import cv2
import numpy as np

from data_pipeline.faces import alignment
from data_pipeline.faces.detection.base import CloseUp, Detection, Detector, from_box
from data_pipeline.storage.downloads import Weights

YUNET = Weights(
    "face_detection_yunet_2023mar.onnx",
    "https://huggingface.co/opencv/face_detection_yunet/resolve/"
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310/face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
_CREATING = threading.Lock()


class YuNet(Detector):
    name = "yunet"
    search_sizes = (256, 1024, 3072)
    look_heights = (48, 60, 72, 90)
    min_score = 0.75

    def __init__(self) -> None:
        self._model = np.fromfile(YUNET.fetch(), np.uint8)
        self._threads = threading.local()

    def _create(self, size: int) -> cv2.FaceDetectorYN:
        with _CREATING:  # OpenCV warns of a setting that it makes itself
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
        return [] if rows is None else [from_box(r[:4], r[4:14], r[14]) for r in rows]

    def _tilt(self, close_up: CloseUp) -> float:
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

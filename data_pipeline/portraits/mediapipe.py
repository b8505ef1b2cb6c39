"""Google's face mesh and selfie segmentation (Apache-2.0), through OpenCV."""

import threading

import cv2
import numpy as np

from data_pipeline.faces import alignment
from data_pipeline.portraits import space
from data_pipeline.storage.downloads import Weights

_ADDRESS = "https://storage.googleapis.com/mediapipe-assets/tasks/testdata/vision"
FACE_MESH = Weights(
    "face_landmark.tflite",
    f"{_ADDRESS}/face_landmark.tflite?generation=1782184659286057",
    "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
)
SEGMENTATION = Weights(
    "selfie_segmentation.tflite",
    f"{_ADDRESS}/selfie_segmentation.tflite?generation=1782185339780682",
    "9ee168ec7c8f2a16c56fe8e1cfbc514974cbbb7e434051b455635f1bd1462f5c",
)
# The mesh's points that stand for the usual 68 landmarks.
# fmt: off
LANDMARKS = np.array([
    127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356,
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 197, 195, 4, 240, 97, 2, 326, 460,
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,
    61, 39, 37, 0, 267, 269, 291, 321, 314, 17, 84, 91, 78, 81, 13, 311, 308, 402, 14, 178,
])
# fmt: on
_MESH_SIZE, _MATTE_SIZE = 192, 256
_MARGIN = 1.5  # the mesh's crop, in face sizes


def five_of(points: np.ndarray) -> np.ndarray:
    """Our five landmarks from the usual 68. A pupil lies between the middles of its lids."""
    eyes = points[[[37, 38, 40, 41], [43, 44, 46, 47]]].mean(1)
    return np.vstack([eyes, points[[30, 48, 54]]])


class MediaPipe:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._paths = {weights: str(weights.fetch()) for weights in (FACE_MESH, SEGMENTATION)}
        self._threads = threading.local()

    def _run(self, weights: Weights, image: np.ndarray) -> list[np.ndarray]:
        networks = vars(self._threads)  # a network serves one thread
        if weights.name not in networks:
            networks[weights.name] = cv2.dnn.readNetFromTFLite(self._paths[weights])
        network = networks[weights.name]
        network.setInput(cv2.dnn.blobFromImage(image, 1 / 255))
        return sorted(network.forward(network.getUnconnectedOutLayersNames()), key=np.size)

    def mesh(self, photo: np.ndarray, landmarks: np.ndarray) -> tuple[np.ndarray, float]:
        """468 points as (x, y, nearness) in the photo's pixels, and the logit that it is a face."""
        axis = alignment.face_axis(landmarks)
        centre, extent = landmarks[:2].mean(0) + 0.35 * axis, 2.5 * np.linalg.norm(axis)
        for _ in range(2):  # the second crop is levelled and centred by the first mesh
            scale, middle = _MESH_SIZE / (_MARGIN * extent), np.full(2, (_MESH_SIZE - 1) / 2)
            matrix = alignment.similarity(alignment.roll(landmarks), scale, centre, middle)
            crop = alignment.warp(photo, matrix, _MESH_SIZE, cv2.BORDER_REPLICATE)
            logit, found = self._run(FACE_MESH, crop)
            places, depths = np.hsplit(found.reshape(-1, 3), [2])
            points = alignment.transform(places - 0.5, cv2.invertAffineTransform(matrix))
            landmarks, extent = five_of(points[LANDMARKS]), np.ptp(places, axis=0).max() / scale
            centre = (points.min(0) + points.max(0)) / 2
        return np.hstack([points, -depths / scale]), logit.item()

    def matte(self, image: np.ndarray) -> np.ndarray:
        """From 0 to 1: how much each pixel is of a person. It is the mean of two readings."""
        small = cv2.resize(image, (_MATTE_SIZE,) * 2, interpolation=cv2.INTER_AREA)
        plain, mirrored = (
            space.smoothstep(self._run(SEGMENTATION, x)[0].reshape(small.shape[:2]), 0.25, 0.75)
            for x in (small, cv2.flip(small, 1))
        )
        return cv2.resize((plain + mirrored[:, ::-1]) / 2, image.shape[1::-1])


def sure(matte: np.ndarray) -> np.ndarray:
    """0 around any patch that a matte leaves half transparent, which is mostly background."""
    doubtful = (abs(matte - 0.5) < 0.42).astype(np.uint8)
    patches = cv2.erode(doubtful, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)))
    return 1 - cv2.dilate(patches, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (17, 17)))

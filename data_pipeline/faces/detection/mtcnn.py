"""MTCNN, which installs with its weights and so works offline."""

import numpy as np

from data_pipeline.faces import alignment
from data_pipeline.faces.detection.base import CloseUp, Detection, Detector, from_box

_POINTS = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")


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
            from_box(
                np.array(face["box"], float),
                np.array([face["keypoints"][name] for name in _POINTS], float),
                face["confidence"],
            )
            for face in self._network.detect_faces(np.ascontiguousarray(image))
        ]

    def _tilt(self, close_up: CloseUp) -> float:
        """A slight tilt needs no correction, and on a profile is more often a mistake."""
        angle = alignment.roll(close_up.face.landmarks)
        return angle if abs(angle) > np.radians(30) else 0

    def _trusted(self, looks: list[Detection]) -> list[Detection]:
        """It often sees a frontal face in a profile's cheek, but never the reverse."""
        return sorted(looks, key=lambda look: -abs(alignment.estimate_yaw(look.landmarks)))[:3]

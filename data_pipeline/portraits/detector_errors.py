"""Landmarks as a detector would find them, since those are what align a photo in use."""

import numpy as np
from numpy.random import Generator

from data_pipeline.faces import alignment

# YuNet's median error on 70 rendered heads at each yaw, in pixels of the aligned crop. On a
# profile it keeps the eyes and the mouth's corners apart, and shortens the nose.
_YAWS = (0, 20, 45, 60, 75, 90)
_BIASES = np.array(
    [
        [(1.2, -0.8), (-1.2, -0.8), (0.0, 3.4), (0.6, 0.2), (-0.6, 0.2)],
        [(2.4, -0.6), (-0.9, -0.6), (0.3, 2.7), (0.3, -0.6), (-2.4, 0.1)],
        [(2.4, -1.1), (0.1, -3.4), (-1.1, 0.7), (-1.0, 1.1), (-3.5, 0.2)],
        [(2.3, -1.7), (0.4, -3.1), (-2.6, -0.3), (-2.2, 0.2), (-4.7, 0.7)],
        [(1.6, -1.2), (3.9, -3.8), (-3.2, -1.3), (-3.5, 0.7), (-3.3, 0.6)],
        [(0.0, 0.0), (9.3, -2.0), (-2.7, -0.9), (-4.8, -0.4), (1.2, 0.0)],
    ]
)
# Around that, the eyes and the mouth each miss together, and every point a little on its own.
_EYES_SPREAD, _MOUTH_SPREAD, _POINT_SPREAD = (2.6, 2.2), (2.8, 3.4), 1.1


def as_detected(landmarks: np.ndarray, yaw: float, random: Generator) -> np.ndarray:
    """True landmarks with errors that run from none to more than YuNet's."""
    angle = abs(yaw) + random.normal(0, 5)
    bias = np.array([np.interp(angle, _YAWS, x) for x in _BIASES.reshape(len(_YAWS), -1).T])
    bias = bias.reshape(5, 2)
    if yaw < 0:
        bias = bias[list(alignment.MIRRORED_ORDER)] * [-1, 1]
    eyes, mouth = random.normal(0, [_EYES_SPREAD, _MOUTH_SPREAD])
    scatter = np.array([eyes, eyes, (eyes + mouth) / 2, mouth, mouth])
    scatter += random.normal(0, _POINT_SPREAD, (5, 2))
    errors = random.triangular(0, 1, 1.6) * bias + random.triangular(0, 1, 1.4) * scatter
    matrix = alignment.alignment_matrix(landmarks)
    return alignment.image_left_first(landmarks + errors @ np.linalg.inv(matrix[:, :2]).T)

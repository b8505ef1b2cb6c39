"""Faces that were found, and their places in the photo, as tensors."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipeline.faces.detection import tensors
from data_pipeline.faces.detection.windows import FACE_WINDOW, Windows, as_points, real

_WIDTH, _HEIGHT = 2.0, 2.7  # of a typical face, in eye-to-mouth distances
_CHEEK = 0.55  # how far the middle of a profile lies behind its landmarks, in the same unit
_REACH = 0.42  # a face covers what lies within this share of its size from its centre
_UPRIGHT_BONUS = 2.0  # added to a logit, between two readings of one face


class Detections(NamedTuple):
    landmarks: tf.Tensor
    logits: tf.Tensor  # that each is a human face
    poses: tf.Tensor  # yaw and pitch in degrees
    windows: Windows
    centres: tf.Tensor  # complex
    sizes: tf.Tensor  # from the forehead to the chin, in pixels

    @classmethod
    def empty(cls) -> Detections:
        windows, numbers = Windows.empty(), tf.zeros(0)
        return cls(tf.zeros((0, 5, 2)), numbers, tf.zeros((0, 2)), windows, windows[0], numbers)

    @classmethod
    def of(cls, landmarks: tf.Tensor, logits: tf.Tensor, poses: tf.Tensor) -> Detections:
        windows = Windows.around(landmarks)
        behind = -_CHEEK / FACE_WINDOW * tf.sin(poses[:, 0] * np.radians(1))
        centres = windows.centres + windows.sides * real(behind)
        sizes = tf.abs(windows.sides) * (_HEIGHT / FACE_WINDOW)
        return cls(landmarks, logits, poses, windows, centres, sizes)

    @property
    def rolls(self) -> tf.Tensor:
        return tf.math.angle(self.windows.sides) * np.degrees(1)

    @property
    def boxes(self) -> tf.Tensor:
        """Left, top, width, height."""
        upright = tf.square(as_points(tf.sign(self.windows.sides)))
        extents = (1 - (1 - _WIDTH / _HEIGHT) * upright) * self.sizes[:, None]
        return tf.concat([as_points(self.centres) - extents / 2, extents], 1)

    def prominences(self, photo_size: tf.Tensor) -> tf.Tensor:
        """Each size, less for a face that is doubtful, cut by the frame, or far from the middle."""
        starts, extents = tf.split(self.boxes, 2, 1)
        inside = tf.minimum(starts + extents, photo_size) - tf.maximum(starts, 0)
        shown = tf.reduce_prod(tf.maximum(inside / extents, 0), 1)
        off_centre = tf.norm(as_points(self.centres) / photo_size - 0.5, axis=1)
        return self.sizes * tf.sigmoid(self.logits) * shown * (1 - 0.3 * off_centre)

    def cover(self, points: tf.Tensor) -> tf.Tensor:
        """Whether each complex point lies on each face, as [points, faces]."""
        return tf.abs(points[:, None] - self.centres) < _REACH * self.sizes

    def distinct(self, known: Detections | None = None) -> Detections:
        """The best reading of each face, unless a known one is as good."""
        faces = self
        if known:
            beaten = self._overlap(known) & (self._merits[:, None] <= known._merits)
            faces = tensors.where(self, ~tf.reduce_any(beaten, 1))
        overlaps, count = tf.cast(faces._overlap(faces), tf.float32), tensors.count(faces)
        best = tf.image.non_max_suppression_overlaps(overlaps, faces._merits, count)
        return tensors.take(faces, best)

    @property
    def _merits(self) -> tf.Tensor:
        return self.logits + _UPRIGHT_BONUS * tf.cast(tf.abs(self.rolls) < 60, tf.float32)

    def _overlap(self, others: Detections) -> tf.Tensor:
        reaches = _REACH * tf.maximum(self.sizes[:, None], others.sizes)
        return tf.abs(self.centres[:, None] - others.centres) < reaches

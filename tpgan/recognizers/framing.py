"""Our aligned crop, framed the way that another network expects."""

import numpy as np
import tensorflow as tf

from data_pipeline.faces.alignment import EYE_CENTRE, EYES_TO_MOUTH, SIZE


def reframe(faces: tf.Tensor, size: int, eye_row: float, mouth_row: float) -> tf.Tensor:
    """Crops and resizes, repeating the border. The rows are fractions of the new height.

    Two matrix products do it, because they have a fast gradient on every device.
    """
    step, side = EYES_TO_MOUTH / ((mouth_row - eye_row) * size), faces.shape[1]
    pixels = np.arange(size)
    rows = _interpolation(EYE_CENTRE[1] + (pixels - eye_row * size) * step, side)
    columns = _interpolation((SIZE - 1) / 2 + (pixels - (size - 1) / 2) * step, side)
    planes = tf.transpose(faces, [0, 3, 1, 2])
    return tf.transpose(rows @ planes @ tf.transpose(columns), [0, 2, 3, 1])


def _interpolation(positions: np.ndarray, side: int) -> tf.Tensor:
    """Linear and anti-aliased, at `positions` given in pixels of the 128 px crop."""
    positions = (positions + 0.5) * side / SIZE - 0.5
    reach = max(positions[1] - positions[0], 1)
    distances = abs(np.clip(positions, 0, side - 1)[:, None] - np.arange(side))
    weights = np.maximum(1 - distances / reach, 0)
    return tf.constant(weights / weights.sum(1, keepdims=True), tf.float32)

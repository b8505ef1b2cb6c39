"""Noise, ramps and a plain head's turn, as NumPy images."""

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.faces.geometry import plain_head


def to_bytes(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((values - zero) / (one - zero), 0, 1)


def clouds(size: int, cells: tuple[int, ...], random: Generator) -> np.ndarray:
    """Smooth noise, with `cells` values down and across, and in each channel."""
    values = random.standard_normal(cells, np.float32)
    return cv2.resize(values, (size, size), interpolation=cv2.INTER_CUBIC)


def turn_moves(size: int, yaw: float, depth_factor: float = 1) -> np.ndarray:
    """How far right each frontal pixel moves when a plain head turns right by `yaw` radians."""
    across, depth = plain_head(size)
    return (np.cos(yaw) - 1) * across + np.sin(yaw) * depth * depth_factor


def frontal_columns(moves: np.ndarray) -> np.ndarray:
    """The frontal column that each pixel shows after `moves`. A cheek hides what is past it."""
    columns = np.arange(len(moves))
    places = np.maximum.accumulate(columns + moves, axis=1)
    return np.array([np.interp(columns, row, columns) for row in places], np.float32)

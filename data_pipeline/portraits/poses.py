"""The poses of a turned portrait's rows in the index, and those that training draws for them."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

YAWS = (-90, -60, -30, 30, 60, 90)  # of the stored views, which follow the portrait's own row
MAX_YAW, MAX_PITCH = 95, 30
_BAND = 15  # a row stands for every yaw within this of its own
_PITCH_SPREAD = 12


def draw_pitch(random: Generator, yaw: float = 90) -> float:
    """A view that is hardly turned is tilted more, or it would have little to teach."""
    pitch = np.clip(random.normal(0, _PITCH_SPREAD), -MAX_PITCH, MAX_PITCH)
    return float(pitch * (1.5 if abs(yaw) < _BAND else 1))


def draw_yaws(rows: Sequence[float], limits: tuple[float, float], random: Generator) -> list[float]:
    """Yaws near those of a sample's rows, with one angle for all, and that within `limits`."""
    angle = abs(rows[0])
    angle = random.uniform(max(angle - _BAND, limits[0]), min(angle + _BAND, limits[1], MAX_YAW))
    return [angle * (np.sign(yaw) or random.choice([-1, 1])) for yaw in rows]

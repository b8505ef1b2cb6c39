"""Other light and colour, for a side view and its frontal together."""

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation.pixels import clouds


def relight(views: list[np.ndarray], random: Generator) -> list[np.ndarray]:
    """Light from above or below falls on both views alike. The frontal has none from the side."""
    size = len(views[0])
    shared = random.uniform(0, 0.2) * clouds(size, (5, 1), random)
    across = 0.55 * random.random() ** 2 * clouds(size, (3, 4), random)
    across -= across[size // 4 : -size // 4, size // 4 : -size // 4].mean()
    lights = np.exp(shared + across), np.exp(shared)
    return [view * cv2.merge([light] * 3) for view, light in zip(views, lights, strict=True)]


def recolour(views: list[np.ndarray], random: Generator) -> list[np.ndarray]:
    saturation = 0 if random.random() < 0.04 else random.uniform(0.7, 1.4)
    cast = random.normal(0, 0.06) * np.array([1, 0, -1]) + random.normal(0, 0.02, 3)
    gain = np.exp(random.uniform(-0.35, 0.2) + cast * bool(saturation))
    matrix = gain[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    contrast, haze = np.exp(random.uniform(-0.25, 0.35)), random.uniform(-0.04, 0.06)
    lift = 0.6 ** (1 - contrast)  # keeps the middle tones where they were
    colours = np.column_stack([matrix * lift, [haze] * 3])
    return [cv2.transform(cv2.pow(np.maximum(x, 1e-4), contrast), colours) for x in views]

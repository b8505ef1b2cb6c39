"""Finds a studio's wall, and puts a drawn scene in its place."""

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation.pixels import clouds, ramp


def find_wall(image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """From 0 to 1: how much each pixel is of a light, plain wall that reaches the border."""
    red, green, blue = cv2.split(image)
    wall = ramp(red - green, 0.06, 0.03) * ramp(blue, 0.35, 0.5)
    # Eyes, teeth and highlights are pale too.
    cv2.fillConvexPoly(wall, cv2.convexHull(np.round(landmarks).astype(np.int32)), 0)
    _, parts = cv2.connectedComponents((wall > 0.5).astype(np.uint8), connectivity=4)
    outer = np.zeros(parts.max() + 1, np.uint8)
    outer[parts[:, [0, -1]]], outer[0] = 1, 0
    return cv2.GaussianBlur(cv2.dilate(outer[parts], np.ones((2, 2))).astype(np.float32), (5, 5), 0)


def replace_wall(image: np.ndarray, wall: np.ndarray, scene: np.ndarray) -> np.ndarray:
    return cv2.blendLinear(scene, image, wall, 1 - wall)


def draw_scenes(wall: np.ndarray, yaw: float, random: Generator) -> list[np.ndarray]:
    """A turned head hides much of its scene, so its frontal gets the mean colour of the rest."""
    scene = draw_scene(len(wall), random)
    plain = np.tensordot(wall + 1e-4, scene, 2) / (wall + 1e-4).sum()
    return [scene, scene + float(ramp(np.abs(yaw), 15, 35)) * (plain - scene)]


def draw_scene(size: int, random: Generator) -> np.ndarray:
    """Clouds and bars, around one colour."""

    def colour(around: float | np.ndarray, spread: float) -> np.ndarray:
        return np.clip(around + spread * (random.normal() + 0.45 * random.normal(size=3)), 0, 1)

    base, clutter = colour(0.42, 0.27), random.uniform(0, 0.3)
    scene = np.full((size, size, 3), base, np.float32)
    for _ in range(random.integers(12)):
        start, end = random.integers(-size // 4, size * 5 // 4, (2, 2)).tolist()
        thickness = int(size ** random.uniform(0, 0.8))
        cv2.line(scene, start, end, colour(base, clutter).tolist(), thickness)
    cells = int(size ** random.uniform(0.2, 0.8))
    scene += clutter * random.uniform(0, 0.4) * clouds(size, (cells, cells, 3), random)
    return np.clip(cv2.GaussianBlur(scene, (0, 0), random.uniform(0.5, 2.5)), 0, 1)

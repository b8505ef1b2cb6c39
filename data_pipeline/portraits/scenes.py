"""What an everyday photo has around the face: a background, and the edge of the picture."""

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation import backgrounds
from data_pipeline.augmentation.pixels import to_bytes
from data_pipeline.faces import alignment
from data_pipeline.portraits.bust import Bust

_DRAWN, _CLOTHES = 0.35, 0.2  # shares of the backgrounds; the rest are the portrait's own
# How far a tight crop's edges lie from the landmarks, at least and at most, in aligned pixels.
_ABOVE, _BELOW, _AHEAD, _BEHIND = (14, 55), (20, 55), (6, 45), (35, 90)


def draw_background(bust: Bust, size: int, random: Generator) -> np.ndarray:
    """RGB uint8. Its colours vary, or a network could tell people by their backgrounds."""
    kind = random.random()
    if kind < _DRAWN:
        return to_bytes(backgrounds.draw_scene(size, random))
    if kind < _DRAWN + _CLOTHES:  # out of focus, a shoulder is like a crowd
        source, middle, extent = bust.photo, random.uniform([0.2, 0.85], [0.8, 0.9]), 0.2
    else:
        source, middle, extent = bust.scenery, random.uniform(0.1, [0.9, 0.6]), 0.5
    scale = size / (len(source) * extent * random.uniform(0.6, 1.4))
    angle = random.integers(4) * np.pi / 2 + random.normal(0, 0.2)
    matrix = alignment.similarity(angle, scale, middle * len(source), np.full(2, size / 2))
    piece = cv2.warpAffine(source, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)
    piece = cv2.GaussianBlur(piece, (0, 0), random.uniform(0.004, 0.02) * size)
    gains = np.exp(random.normal(0, 0.4) + random.normal(0, 0.12, 3))
    return cv2.transform(piece, np.diag(gains))


def draw_tight_crop(
    landmarks: np.ndarray, size: int, yaw: float, random: Generator, looseness: float = 1
) -> np.ndarray:
    """Where a photo that was cropped close around the face has pixels, from 0 to 1."""
    zoom = np.linalg.norm(alignment.face_axis(landmarks)) / alignment.EYES_TO_MOUTH
    tilt = random.normal(0, np.radians(13))
    axes = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    above, below, ahead, behind = (
        random.uniform(*span) * zoom * looseness for span in (_ABOVE, _BELOW, _AHEAD, _BEHIND)
    )
    ahead += 13 * zoom * np.cos(np.radians(yaw))  # the far cheek
    before, after = (behind, ahead) if yaw > 0 else (ahead, behind)
    points = landmarks @ axes.T
    (left, top), (right, bottom) = points.min(0) - [before, above], points.max(0) + [after, below]
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) @ axes
    inside = np.zeros((size, size), np.uint8)
    cv2.fillConvexPoly(inside, np.round(corners).astype(np.int32), 255, cv2.LINE_AA)
    return inside / np.float32(255)


def mean_colour(background: np.ndarray, shown: np.ndarray) -> np.ndarray:
    weights = shown + 1e-4
    return np.round(np.tensordot(weights, background.astype(np.float32), 2) / weights.sum())

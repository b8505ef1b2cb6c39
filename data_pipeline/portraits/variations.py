"""New people from one bust, so that a network must copy a face and cannot recall it.

Each change is made to the photo and the mesh alike, so it shows in the target and in every view.
"""

import dataclasses

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation.pixels import clouds
from data_pipeline.faces.geometry import pixel_grid
from data_pipeline.portraits import accessories, space
from data_pipeline.portraits.bust import Bust

_FIELD = 64  # the side of the canvases that hold smooth changes
_MARKED, _SUNGLASSES, _MASKS = 0.5, 0.04, 0.03  # shares of the busts


def vary(bust: Bust, random: Generator) -> Bust:
    bust = reshape(bust, random)
    if random.random() < _MARKED:
        bust = mark(bust, random)
    if random.random() < _SUNGLASSES:
        return accessories.with_sunglasses(bust, random)
    return accessories.with_mask(bust, random) if random.random() < _MASKS else bust


def reshape(bust: Bust, random: Generator) -> Bust:
    """Moves the features by a few millimetres, mostly in symmetry, and gives another profile."""
    noise = clouds(_FIELD, (16, 16, 2), random)
    moves = random.uniform(0, 0.13) * (noise + 0.8 * noise[:, ::-1] * np.array([-1, 1], np.float32))
    across = np.linspace(-0.5, 0.5, _FIELD) * space.CANVAS
    moves[..., 0] += random.normal(0, 0.025) * across
    moves[..., 1] += 0.2 * clouds(_FIELD, (12, 1), random)
    depths = 0.22 * clouds(_FIELD, (14, 1), random) + 0.08 * clouds(_FIELD, (24, 24), random)
    size = len(bust.photo)
    in_pixels = moves * np.array([1, -1], np.float32) * (size / space.CANVAS)
    sources = pixel_grid(size) - cv2.resize(in_pixels, (size, size))

    def moved(points: np.ndarray) -> np.ndarray:
        rough = points[:, :2] + space.look_up(moves, points)
        bulge = space.look_up(depths, points) * space.smoothstep(points[:, 2], 4, 10)
        return np.column_stack([points[:, :2] + space.look_up(moves, rough), points[:, 2] + bulge])

    def warped(canvas: np.ndarray, kind: int = cv2.INTER_LINEAR) -> np.ndarray:
        return cv2.remap(canvas, sources, None, kind, None, cv2.BORDER_REPLICATE)

    return dataclasses.replace(
        bust,
        photo=warped(bust.photo, cv2.INTER_CUBIC),
        matte=warped(bust.matte),
        known=warped(bust.known),
        vertices=moved(bust.vertices),
        landmarks=moved(bust.landmarks),
    )


def mark(bust: Bust, random: Generator) -> Bust:
    """Stronger or fainter brows, eyes, lips and stubble, and patches of shade and colour."""
    size, photo = len(bust.photo), bust.photo.astype(np.float32)
    strength = cv2.merge([np.exp(0.2 * clouds(size, (18, 1), random)) - 1] * 3)
    patches = clouds(_FIELD, (20, 14, 3), random)
    patches = cv2.transform(patches + patches[:, ::-1], 0.33 + 0.2 * np.eye(3))
    gains = cv2.resize(np.exp(random.uniform(0, 0.045) * patches), (size, size))
    detail = photo - cv2.blur(photo, (size // 20 | 1,) * 2)
    marked = cv2.multiply(photo + strength * detail, gains, dtype=cv2.CV_8U)
    return dataclasses.replace(bust, photo=marked)

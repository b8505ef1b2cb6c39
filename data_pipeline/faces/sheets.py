"""Pictures of many faces at once."""

from collections.abc import Sequence

import cv2
import numpy as np

_COLOURS = ((255, 40, 40), (60, 120, 255), (40, 230, 40), (255, 220, 0), (255, 60, 255))


def grid(tiles: Sequence[np.ndarray], columns: int, gap: int = 2) -> np.ndarray:
    """RGB tiles of one size, row by row on white."""
    height, width = tiles[0].shape[:2]
    rows = -(-len(tiles) // columns)
    sheet = np.full((rows * (height + gap) - gap, columns * (width + gap) - gap, 3), 255, np.uint8)
    for number, tile in enumerate(tiles):
        top, left = number // columns * (height + gap), number % columns * (width + gap)
        sheet[top : top + height, left : left + width] = tile
    return sheet


def with_landmarks(image: np.ndarray, landmarks: np.ndarray, caption: str) -> np.ndarray:
    tile = image.copy()
    for (x, y), colour in zip(np.round(landmarks).astype(int), _COLOURS, strict=True):
        cv2.circle(tile, (x, y), max(len(tile) // 64, 1), colour, cv2.FILLED)
    return captioned(tile, caption)


def captioned(image: np.ndarray, caption: str) -> np.ndarray:
    tile, font = image.copy(), (cv2.FONT_HERSHEY_SIMPLEX, 0.4)
    tile[:14, : cv2.getTextSize(caption, *font, 1)[0][0] + 4] = 0
    return cv2.putText(tile, caption, (2, 11), *font, (255, 255, 255))

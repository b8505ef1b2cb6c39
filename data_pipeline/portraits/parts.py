"""Small meshes that the template lacks: the inside of the mouth, and the arms of glasses."""

from typing import NamedTuple

import cv2
import numpy as np

from data_pipeline.portraits import space
from data_pipeline.portraits.bust import Paint

_UPPER_LIP, _LOWER_LIP = [48, 61, 62, 63, 54], [48, 67, 66, 65, 54]  # their inner edges
_FRAME_CONTRAST = 6.35  # how many times stronger than the usual wrinkle a frame's line is


class Part(NamedTuple):
    vertices: np.ndarray
    triangles: np.ndarray
    paint: np.ndarray  # [8, N]


def join(parts: list[Part]) -> Part:
    starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
    return Part(
        np.vstack([part.vertices for part in parts]),
        np.vstack([part.triangles + start for part, start in zip(parts, starts, strict=True)]),
        np.hstack([part.paint for part in parts]),
    )


def teeth(points: np.ndarray) -> Part:
    """A sheet just behind the lips, which shows whatever the photo has between them."""
    upper, lower = points[_UPPER_LIP], points[_LOWER_LIP]
    rows = [
        upper + [0, 0.4, -0.7],
        upper - [0, 0, 0.4],
        lower - [0, 0, 0.45],
        lower - [0, 0.4, 0.8],
    ]
    return _sheet(np.array(rows), np.zeros(3), seen=1)


def glasses(photo: np.ndarray, points: np.ndarray) -> list[Part]:
    """Two arms, if thin lines cross the nose's root and the cheeks. The rims stay painted on."""
    bridge = _strip(photo, points[[39, 42]].mean(0) + [0, 0.3, 0], 3.4)
    rims = [_strip(photo, points[lid].mean(0) - [0, 2.5, 0], 3) for lid in ([40, 41], [46, 47])]
    skin = [_strip(photo, points[brow] + [0, 1.8, 0], 2) for brow in (21, 22)]
    lines = [_lines(strip) for strip in (bridge, *rims, *skin, _strip(photo, points[29], 1.2))]
    bar, rim = lines[0].max(), (lines[1].max() + lines[2].max()) / 2
    wrinkles = np.median(np.concatenate(lines)) + 0.012
    if min(bar, rim) < _FRAME_CONTRAST * wrinkles:
        return []
    rows = np.median(bridge, 1)
    colour = rows[np.linalg.norm(rows - np.median(rows, 0), axis=1).argmax()]
    half_height = np.interp(bar, [0.25, 1.3], [0.12, 0.38])  # a bold frame has thick arms
    return arms(points[[36, 45]], points[[0, 16]], half_height, 0.7 * colour)


def arms(
    corners: np.ndarray, temples: np.ndarray, half_height: float, colour: np.ndarray
) -> list[Part]:
    """Those of glasses, from beside the eyes' outer corners to behind the temples."""
    sheets = []
    for side, eye, temple in zip((-1, 1), corners, temples, strict=True):
        rim = [eye[0] + 1.2 * side, eye[1] + 0.6, eye[2] - 0.4]
        hinge = [temple[0] - 0.3 * side, eye[1] + 0.6, eye[2] - 0.3]
        path = np.array(
            [rim, hinge, temple + [0.45 * side, 0.2, 0], temple + [0.3 * side, 0, -4.2]]
        )
        lift = np.outer([1, 1.1, 0.8, 0.6], [0, half_height, 0])
        rows = np.array([path + lift, path + [0.1 * side, 0, 0.05], path - lift])
        sheets.append(_sheet(rows[:, ::side], colour, seen=0))
    return sheets


def _strip(photo: np.ndarray, middle: np.ndarray, height: float) -> np.ndarray:
    """The photo around a point, about a centimetre wide."""
    across, down = np.linspace(-0.55, 0.55, 9), np.arange(height / 2, -height / 2, -0.12)
    return space.look_up(photo, middle[:2] + np.dstack(np.meshgrid(across, down)))


def _lines(strip: np.ndarray) -> np.ndarray:
    """For each row, the contrast of a thin line that runs right across a strip."""
    lightness = np.log(cv2.blur(strip.mean(-1), (3, 1)) + 0.05)
    return abs(np.median(lightness[4:] + lightness[:-4] - 2 * lightness[2:-2], 1))


def _sheet(rows: np.ndarray, colour: np.ndarray, seen: float) -> Part:
    """A grid of vertices [down, right, 3]."""
    numbers = np.arange(rows[..., 0].size).reshape(rows.shape[:2])
    corners = numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]
    triangles = np.dstack(corners)[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    plain = dict.fromkeys(Paint._fields, 0.0) | {"seen": seen, "head": 1}
    paint = np.repeat(np.array([*plain.values()])[:, None], numbers.size, 1)
    paint[:3] = colour[:, None]
    return Part(rows.reshape(-1, 3), triangles, paint)

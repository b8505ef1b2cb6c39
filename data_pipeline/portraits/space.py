"""Rotations, the camera, and the canvas: a square of the levelled portrait, in centimetres."""

import cv2
import numpy as np

CANVAS = 40.0  # the side of the canvas, whose middle is the origin
EYE_HEIGHT, EYES_TO_MOUTH = 3.5, 7.0
EYE_DEPTH = 9.4  # a length keeps its size at this depth
PORTRAIT_DISTANCE = 110.0  # a photo does not tell how far away its camera was; this is usual


def rotation(yaw: float, pitch: float) -> np.ndarray:
    """In degrees. A positive yaw turns the nose to the image's right; a positive pitch lifts it."""
    turn, nod = np.radians([[0, yaw, 0], [-pitch, 0, 0]])
    return (cv2.Rodrigues(turn)[0] @ cv2.Rodrigues(nod)[0]).astype(np.float32)


def angles(matrix: np.ndarray) -> tuple[float, float]:
    """The yaw and pitch of the direction in which a rotation points the nose."""
    x, y, z = matrix[:, 2]
    return float(np.degrees(np.arctan2(x, z))), float(np.degrees(np.arctan2(y, np.hypot(x, z))))


def project(points: np.ndarray, distance: float = PORTRAIT_DISTANCE) -> np.ndarray:
    """Where a camera sees points. They keep their depth."""
    x, y, z = points.T
    zoom = distance / (distance + EYE_DEPTH - z)
    return np.column_stack([x * zoom, y * zoom, z])


def unproject(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    zoom = PORTRAIT_DISTANCE / (PORTRAIT_DISTANCE + EYE_DEPTH - z)
    return np.column_stack([x / zoom, y / zoom, z])


def to_pixels(points: np.ndarray, size: int) -> np.ndarray:
    """(column, row) in a canvas of `size` pixels. A depth stays as it is."""
    pixels = np.array(points, np.float32, order="C")
    pixels[..., 0] = (size - 1) / 2 + pixels[..., 0] * (size / CANVAS)
    pixels[..., 1] = (size - 1) / 2 - pixels[..., 1] * (size / CANVAS)
    return pixels


def look_up(canvas: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The canvas's values under points [N, 2 or 3], or under a table of them."""
    places = to_pixels(points[..., :2], len(canvas))
    table = places if places.ndim == 3 else places[None]
    values = cv2.remap(canvas, table, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values if places.ndim == 3 else values[0]


def blur(canvas: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(canvas, (0, 0), sigma * len(canvas) / CANVAS)


def shrink(mask: np.ndarray, margin: float) -> np.ndarray:
    """1 where a mask holds for `margin` all around. A negative margin grows it."""
    if margin < 0:
        return 1 - shrink(1 - mask, -margin)
    inside = cv2.distanceTransform((mask > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
    return (inside > margin * len(mask) / CANVAS).astype(np.float32)


def outline(points: np.ndarray, size: int) -> np.ndarray:
    """A canvas that is 1 within the points' convex hull."""
    hull = cv2.convexHull(np.round(to_pixels(points[:, :2], size)).astype(np.int32))
    return cv2.fillConvexPoly(np.zeros((size, size), np.float32), hull, 1)


def smoothstep(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    x = np.clip((values - zero) / (one - zero), 0, 1)
    return x * x * (3 - 2 * x)


def mix(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Rows of `first`, each moved by its share towards `second`."""
    return first + share[..., None] * (second - first)

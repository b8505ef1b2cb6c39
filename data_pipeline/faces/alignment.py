"""The one alignment that every method uses, from five landmarks.

Landmarks are 0-based (x, y): two eyes, nose tip, two mouth corners, the image's left first.
"""

import functools
import operator
from typing import Any

import cv2
import numpy as np

from data_pipeline.errors import InputError

SIZE = 128  # the size in which the geometry below is given
EYE_CENTRE = (64.0, 40.0)
EYES_TO_MOUTH = 48.0
# The whole head at the same scale, and the (x, y) at which the aligned face lies in it.
HEAD_SIZE, FACE_CORNER = 224, (48, 64)
FRAMINGS = {"aligned": (SIZE, (0, 0)), "head": (HEAD_SIZE, FACE_CORNER)}
# The mean frontal face of the TP-GAN authors.
TEMPLATE = np.array([[42.58, 40], [85.42, 40], [63.12, 63.75], [46.59, 87.86], [81.59, 88.11]])
MIRRORED_ORDER = (1, 0, 2, 4, 3)
# How far a point may lie from the middle of the five, in eye-to-mouth distances. It is 0.7 on the
# mean face, and about 1.3 on one that looks steeply down.
_MAX_SPREAD = 2
_ALIGNMENT_TOLERANCE = 12  # pixels; leaves room for crops that other tools made by the same rule


def face_axis(landmarks: Any) -> Any:
    """The vector from between the eyes to the middle of the mouth. Yaw barely changes it."""
    return (landmarks[3] + landmarks[4] - landmarks[0] - landmarks[1]) / 2


def check_landmarks(landmarks: object) -> np.ndarray:
    """Landmarks as a float array [5, 2], if a face can be aligned by them."""
    try:
        points = np.asarray(landmarks, np.float64)
    except TypeError, ValueError:
        points = np.empty(0)
    if points.shape != (5, 2) or not np.isfinite(points).all():
        raise InputError("landmarks must be five finite (x, y) points: eyes, nose, mouth corners")
    if (height := np.linalg.norm(face_axis(points))) < 2:
        raise InputError("landmarks must be in pixels, with the mouth apart from the eyes")
    if np.linalg.norm(points - points.mean(0), axis=1).max() > _MAX_SPREAD * height:
        raise InputError("landmarks must be in the order eyes, nose, mouth corners, each as x, y")
    return points


def are_aligned(landmarks: Any, size: int) -> Any:
    """Whether each set in [B, 5, 2] lies about where `align` puts it. Takes arrays or tensors."""
    x, y = (landmarks[..., axis] * (SIZE / size) for axis in (0, 1))
    eyes_x = (x[:, 0] + x[:, 1]) / 2
    eyes_y = (y[:, 0] + y[:, 1]) / 2
    mouth_y = (y[:, 3] + y[:, 4]) / 2
    errors = eyes_x - EYE_CENTRE[0], eyes_y - EYE_CENTRE[1], mouth_y - EYE_CENTRE[1] - EYES_TO_MOUTH
    checks = [abs(error) < _ALIGNMENT_TOLERANCE for error in errors]
    checks += [abs(axis[:, point] - SIZE / 2) < SIZE for axis in (x, y) for point in range(5)]
    return functools.reduce(operator.and_, checks)


def image_left_first(landmarks: np.ndarray) -> np.ndarray:
    """Orders each pair as the upright face shows it. Some tools name the person's left first."""
    down = face_axis(landmarks)
    x = landmarks @ [down[1], -down[0]]
    return landmarks[[*np.argsort(x[:2], stable=True), 2, *3 + np.argsort(x[3:], stable=True)]]


def roll(landmarks: Any, xp: Any = np) -> Any:
    """The face's clockwise tilt in radians. With `keras.ops` as `xp`, it takes tensors [5, 2, ...].

    A frontal face takes it from the eye line. As the head turns the eyes close up, until they
    coincide at 90 degrees, so the line from eyes to mouth takes over.
    """
    down, across = face_axis(landmarks), landmarks[1] - landmarks[0]
    down_x, down_y, across_x, across_y = down[0], down[1], across[0], across[1]
    spread = xp.sqrt((across_x**2 + across_y**2) / (down_x**2 + down_y**2))
    skew = xp.arctan2(across_x * down_x + across_y * down_y, across_x * down_y - across_y * down_x)
    return xp.arctan2(-down_x, down_y) + xp.clip((spread - 0.6) / 0.2, 0, 1) * skew


def tilt_and_scale(landmarks: Any, xp: Any = np) -> tuple[Any, Any]:
    """The face's `roll`, and the aligned pixels to one of the photo's."""
    angle, down = roll(landmarks, xp), face_axis(landmarks)
    return angle, EYES_TO_MOUTH / (down[1] * xp.cos(angle) - down[0] * xp.sin(angle))


def estimate_yaw(landmarks: np.ndarray) -> float:
    """Rough yaw in degrees, positive when the nose points to the image's right."""
    points = transform(landmarks, alignment_matrix(landmarks))
    nose_offset = points[2, 0] - points[[0, 1, 3, 4], 0].mean()
    eye_distance = max(points[1, 0] - points[0, 0], 0)
    # The offset grows with the sine of the yaw, and the eye distance shrinks with its cosine.
    # On the mean face the nose stands 20 px in front of those points, and the eyes are 43 px apart.
    angle = np.degrees(np.arctan2(nose_offset / 20, eye_distance / 43))
    # Most tools keep a profile's eyes a little apart, so a true 90 degrees measures about 78.
    return float(np.interp(angle, [-78, -48, 48, 78], [-90, -45, 45, 90]))


def similarity(angle: float, scale: float, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The 2x3 matrix that undoes a tilt of `angle`, scales, and takes `source` to `target`."""
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    linear = np.array([[cos, sin], [-sin, cos]])
    return np.column_stack([linear, target - linear @ source])


def alignment_matrix(landmarks: np.ndarray, size: int = SIZE) -> np.ndarray:
    (angle, scale), zoom = tilt_and_scale(np.asarray(landmarks, float)), size / SIZE
    eye_centre = rescale_landmarks(np.array(EYE_CENTRE), zoom)
    return similarity(angle, zoom * scale, landmarks[:2].mean(0), eye_centre)


def head_matrix(landmarks: np.ndarray, size: int = HEAD_SIZE) -> np.ndarray:
    """A wider framing, with the hair and the neck."""
    matrix, zoom = alignment_matrix(landmarks), size / HEAD_SIZE
    shift = rescale_landmarks(matrix[:, 2] + FACE_CORNER, zoom)
    return np.column_stack([matrix[:, :2] * zoom, shift])


def face_window(reduction: int = 1) -> tuple[slice, slice]:
    """The rows and columns of the aligned face, in a head or in a map that is smaller than one."""
    columns, rows = (slice(x // reduction, (x + SIZE) // reduction) for x in FACE_CORNER)
    return rows, columns


def rescale_landmarks(landmarks: np.ndarray, zoom: float | np.ndarray) -> np.ndarray:
    """Where points land when their image is resized: pixel centres lie at whole numbers."""
    return (landmarks + 0.5) * zoom - 0.5


def transform(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :2].T + matrix[:, 2]


def warp(
    image: np.ndarray, matrix: np.ndarray, size: int, border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    """An anti-aliased similarity warp to a square. It reads only the region that it needs."""
    scale = np.hypot(*matrix[0, :2])
    margin = 3 * max(scale, 1)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (size + 2 * margin) - margin
    reach = transform(corners, cv2.invertAffineTransform(matrix))
    last = np.array(image.shape[1::-1]) - 1
    start, end = np.clip([reach.min(0), reach.max(0)], 0, last).astype(int)
    region = image[start[1] : end[1] + 1, start[0] : end[0] + 1]
    extent = end + 1 - start
    reduced = np.maximum(np.round(extent * min(scale, 1)), 1).astype(int)
    region = cv2.resize(region, tuple(reduced), interpolation=cv2.INTER_AREA)
    step = extent / reduced
    origin = start + rescale_landmarks(np.zeros(2), step)
    from_region = np.column_stack([matrix[:, :2] * step, transform(origin, matrix)])
    return cv2.warpAffine(
        region, from_region, (size, size), flags=cv2.INTER_CUBIC, borderMode=border
    )


def align(
    image: np.ndarray, landmarks: np.ndarray, size: int = SIZE
) -> tuple[np.ndarray, np.ndarray]:
    """The aligned crop, black outside the photo, and the landmarks in its pixels."""
    matrix = alignment_matrix(landmarks, size)
    return warp(image, matrix, size), transform(landmarks, matrix).astype(np.float32)

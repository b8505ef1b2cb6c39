"""Changes a person alike in both views, so that a network must copy and cannot recall."""

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation.pixels import clouds, frontal_columns, ramp, turn_moves
from data_pipeline.faces.geometry import Faces, pixel_grid


def reshape(faces: list[Faces], random: Generator) -> list[Faces]:
    """Another width, and other heights for all but the eyes and the mouth, which align a face."""
    size, stretch = len(faces[0].images), float(np.exp(random.normal(0.01, 0.04)))
    places, middle = np.arange(size), (size - 1) / 2
    moves = 0.01 * size * clouds(size, (8, 1), random)[:, 0]
    anchors = np.round(faces[-1].landmarks[[0, 3], 1]).astype(int).clip(0, size - 1)
    rows = places + moves - np.interp(places, anchors, moves[anchors])
    sources = np.dstack(np.meshgrid((places - middle) / stretch + middle, rows)).astype(np.float32)

    def reshaped(face: Faces) -> Faces:
        image = cv2.remap(face.images, sources, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        x, y = face.landmarks.T
        landmarks = (x - middle) * stretch + middle, np.interp(y, rows, places)
        return Faces(image, np.column_stack(landmarks).astype(np.float32))

    return list(map(reshaped, faces))


def darken_skin(views: list[np.ndarray], random: Generator) -> list[np.ndarray]:
    """Darkens what is reddish, most, so that eyes and teeth stay lighter."""
    pigment = (random.uniform(0.2, 0.9) * np.array([0.85, 1.05, 1.15])).astype(np.float32)

    def darken(image: np.ndarray) -> np.ndarray:
        red, green, _ = cv2.split(image)
        skin = 0.4 + 0.6 * cv2.blur(ramp((red - green) / (red + 0.05), 0, 0.14), (3, 3))
        return image * cv2.merge([np.exp(-depth * skin) for depth in pigment])

    return list(map(darken, views))


def lighten_hair(
    views: list[np.ndarray], landmarks: list[np.ndarray], random: Generator
) -> list[np.ndarray]:
    """Grey, fair or red, for what is darker than the skin and away from the eyes, nose and lips."""
    size = len(views[0])
    skin = np.median(views[-1][size // 3 : -size // 3, size // 3 : -size // 3, 1]) + 0.01
    dye = (random.uniform(0.3, 0.8) * skin * random.uniform(0.72, 1) ** np.arange(3)).tolist()

    def lighten(image: np.ndarray, points: np.ndarray) -> np.ndarray:
        outer, hull = np.ones((size, size), np.float32), cv2.convexHull(points.astype(np.int32))
        cv2.polylines(cv2.fillConvexPoly(outer, hull, 0), [hull], True, 0, size // 5)
        darkness = ramp(cv2.blur(image[..., 1], (5, 5)) / skin, 0.75, 0.35)
        hair = darkness * cv2.blur(outer, (9, 9))
        return image + cv2.merge([hair * (level + 0.4 * image[..., 1]) for level in dye])

    return list(map(lighten, views, landmarks, strict=True))


def mark_skin(views: list[np.ndarray], yaw: float, random: Generator) -> list[np.ndarray]:
    """Stronger or fainter features, row by row, and patches of shade and colour on the head."""
    size, cells = len(views[0]), random.integers(4, 13, 2).tolist()
    patches = clouds(size, (*cells, 3), random)
    patches = cv2.transform(patches + patches[:, ::-1], 0.33 + 0.18 * np.eye(3))
    patches *= random.uniform(0, 0.13)
    rows = pixel_grid(size)[..., 1].copy()
    turned = cv2.remap(
        patches, frontal_columns(turn_moves(size, np.radians(abs(yaw)))), rows, cv2.INTER_NEAREST
    )
    shades = turned if yaw > 0 else turned[:, ::-1], patches
    strength = cv2.merge([np.exp(0.22 * clouds(size, (8, 1), random) + 0.05) - 1] * 3)
    return [
        (view + strength * (view - cv2.blur(view, (11, 11)))) * np.exp(shade)
        for view, shade in zip(views, shades, strict=True)
    ]

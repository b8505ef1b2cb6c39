"""What only the input gets: another angle, a detector's errors, and a worse camera."""

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation.pixels import clouds, frontal_columns, to_bytes, turn_moves
from data_pipeline.faces import alignment
from data_pipeline.faces.geometry import Faces, pixel_grid


def turn(frontal: Faces, random: Generator) -> Faces:
    """A frontal, warped as if turned a little: few sets have the small angles of many people."""
    size, yaw = len(frontal.images), np.radians(random.uniform(10, 32))
    moves = turn_moves(size, yaw, random.uniform(0.8, 1.2))
    moves += 0.008 * size * clouds(size, (5, 5), random)
    sources, rows = frontal_columns(moves), pixel_grid(size)[..., 1].copy()
    image = cv2.remap(frontal.images, sources, rows, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    image[sources > 0.85 * size] = 210  # the wall beyond the far cheek
    x, y = np.clip(np.round(frontal.landmarks), 0, size - 1).astype(int).T
    landmarks = frontal.landmarks + np.outer(moves[y, x], [1, 0])
    return Faces(image, landmarks.astype(np.float32))


def misalign(face: Faces, random: Generator) -> Faces:
    """Aligns again by wrong landmarks, and may cut an edge off, as a tight crop does."""
    size = len(face.images)
    errors = random.normal(size=(5, 2)) + 0.5 * random.normal(size=2)
    errors[:2, 0] += 1.5 * random.normal()  # the eyes slide together, which rolls a profile
    landmarks = face.landmarks + random.uniform(0, 0.018) * size * errors
    if random.random() < 0.25:  # some detectors see too frontal a face, with the mouth on the cheek
        sideways = np.sin(np.radians(alignment.estimate_yaw(face.landmarks))) ** 3 * size / 128
        landmarks[:, 0] += random.uniform(0, 5) * abs(sideways) * np.array([-1, 1, 0, -1, 1])
        landmarks[2:, 0] -= random.uniform(0, 12) * sideways * np.array([0.5, 1, 1])
    matrix = alignment.alignment_matrix(landmarks, size)
    image = cv2.warpAffine(
        face.images, matrix, (size, size), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    if random.random() < 0.15:
        angle = random.integers(4) * np.pi / 2 + random.normal(0, 0.15)
        reach = (pixel_grid(size) / size - 0.5) @ [np.cos(angle), np.sin(angle)]
        image[reach > random.uniform(0.33, 0.5)] = 0
    return Faces(image, alignment.transform(landmarks, matrix).astype(np.float32))


def degrade(image: np.ndarray, random: Generator) -> np.ndarray:
    if random.random() < 0.3:
        small = (int(len(image) * random.uniform(0.3, 0.9)),) * 2
        reduced = cv2.resize(image, small, interpolation=cv2.INTER_AREA)
        image = cv2.resize(reduced, image.shape[:2], interpolation=cv2.INTER_CUBIC)
    if random.random() < 0.2:
        grain = random.uniform(0, 0.025) * random.standard_normal(image.shape, np.float32)
        image = to_bytes(image / np.float32(255) + grain)
    if random.random() < 0.3:
        _, encoded = cv2.imencode(
            ".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, random.integers(30, 90)]
        )
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image

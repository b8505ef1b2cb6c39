"""A random lamp, with its shadows and highlights, on top of the light that the portrait has."""

import numpy as np
from numpy.random import Generator

from data_pipeline.portraits import rasterizer, shadows, space


def illuminate(
    vertices: np.ndarray, triangles: np.ndarray, face: np.ndarray, random: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each vertex, a gain [3, N] and a highlight. The `face` keeps its mean colour."""
    normals = rasterizer.vertex_normals(vertices, triangles)
    lamp = space.rotation(random.normal(0, 45), random.uniform(0, 55))
    facing = normals @ lamp[:, 2]
    reached = shadows.exposure(vertices @ lamp, normals @ lamp, triangles, random.uniform(0.2, 0.8))
    wrap = random.uniform(0.1, 0.6)  # a broad lamp reaches around a curve
    direct = np.maximum(facing + wrap, 0) / (1 + wrap) * (0.25 + 0.75 * reached)
    ambient = 1 + 0.15 * normals[:, 1] + 0.15 * normals[:, 2]
    strength = 1.8 * random.random() ** 2 + 0.15
    warmth = np.exp(random.normal(0.02, 0.06) * np.array([1, 0, -1]))
    gain = np.array([ambient + float(strength * tint) * direct for tint in warmth])
    visible = face * np.maximum(normals[:, 2], 0) + 1e-6
    gain /= (gain @ visible / visible.sum())[:, None]

    halfway = lamp[:, 2] + np.array([0, 0, 1], np.float32)
    aim = normals @ (halfway / np.linalg.norm(halfway))
    shine = 0.2 * random.random() ** 2 * reached * np.exp(random.uniform(10, 40) * (aim - 1))
    return gain, shine

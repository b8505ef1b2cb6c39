"""Which vertices a far light, or a far camera, reaches: a shadow map."""

import cv2
import numpy as np

from data_pipeline.portraits import rasterizer, space

_SIZE = 128
_BIAS = 0.35  # lifts each vertex off the surface, which would otherwise shade itself


def exposure(
    vertices: np.ndarray, normals: np.ndarray, triangles: np.ndarray, softness: float = 0.25
) -> np.ndarray:
    """From 0 to 1: how much of each vertex shows from along the z axis."""
    depth, _, _ = rasterizer.rasterize(space.to_pixels(vertices, _SIZE), triangles, _SIZE)
    lifted = vertices + _BIAS * normals
    places, total = space.to_pixels(lifted[None, :, :2], _SIZE), np.float32(0)
    step = softness * _SIZE / space.CANVAS
    for dx, dy in ((1, 0.4), (-1, -0.4), (0.4, -1), (-0.4, 1)):
        x, y = places[..., 0] + dx * step, places[..., 1] + dy * step
        front = cv2.remap(depth, x, y, cv2.INTER_NEAREST, borderValue=rasterizer.FAR)[0]
        total = total + np.clip(2 + (lifted[:, 2] - front) / (_BIAS + softness), 0, 1)
    return np.asarray(total / 4)

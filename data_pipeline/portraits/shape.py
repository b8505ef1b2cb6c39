"""Bends the template until its landmarks lie on the portrait's."""

import numpy as np

from data_pipeline.portraits import facekit, space
from data_pipeline.portraits.template import INNER, JAW, Template

_ROUNDS = 4
_RIDGE = 0.3  # the landmarks' squared error, against identity weights that are standard normal
# How far the landmarks of the nose, from its root down, and of the lips stand out from the face.
_NOSE, _NOSE_RELIEF = slice(27, 36), np.array([1.3, 1.7, 2.0, 2.2, 0.2, 0.5, 0.6, 0.5, 0.2])
_LIPS, _LIP_RELIEF = slice(48, 68), np.array([0, 2, 3, 3, 3, 2] * 2 + [0, 2, 3, 2] * 2) / 3
_CHIN_DROP = 0.45  # the template's chin landmarks lie this far above its outline


def fit_face(template: Template, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices on the canvas, with their depths, and the 3x4 matrix that posed them.

    `points` are the 68 landmarks on the canvas, with depths from any origin.
    """
    mean, directions = template.mean[template.landmarks], template.directions[:, template.landmarks]
    mean[JAW, 1] -= _CHIN_DROP * np.sin(np.linspace(0, np.pi, len(mean[JAW]))) ** 4
    goal = points + [0, 0, (mean - points)[INNER, 2].mean()]
    goal[27:31, 1] = np.linspace(goal[27, 1], goal[30, 1], 4)  # as even as the template's
    # The face mesh's depths give the pose. They hardly differ between people, so not the shape.
    trust = np.array([1, 1, 0])
    ridge = _RIDGE * np.eye(len(directions))
    weights, shape = np.zeros(len(directions)), mean
    for _ in range(_ROUNDS):
        pose = _procrustes(shape[INNER], space.unproject(goal)[INNER])
        misses = _misses(space.project(_posed(shape, pose)), goal) * trust
        design = (directions @ pose[:, :3].T * trust).reshape(len(directions), -1)
        wanted = misses.ravel() + weights @ design
        weights = np.linalg.solve(design @ design.T + ridge, design @ wanted)
        weights[: facekit.EXPRESSIONS] = weights[: facekit.EXPRESSIONS].clip(0, 1)
        shape = mean + np.tensordot(weights, directions, 1)
    misses = _misses(space.project(_posed(shape, pose)), goal) * trust
    misses[:, 2] = _likely_depths(goal, mean)
    vertices = template.mean + np.tensordot(weights.astype(np.float32), template.directions, 1)
    vertices = space.project(_posed(vertices, pose)) + template.spread @ misses.astype(np.float32)
    return vertices.astype(np.float32), pose


def _likely_depths(points: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Depths beyond the mean head's: a short, broad nose is flatter, and full lips stand out."""

    def ratio(a: int, b: int) -> float:
        ours, usual = (np.linalg.norm(x[a, :2] - x[b, :2]) for x in (points, mean))
        return float(ours / usual)

    depths = np.zeros(len(points))
    depths[_NOSE] = _NOSE_RELIEF * np.clip(ratio(27, 33) / ratio(31, 35) - 1, -0.5, 0.15)
    fullness = (ratio(51, 62) + ratio(57, 66)) / 2
    depths[_LIPS] = _LIP_RELIEF * np.clip(0.6 * fullness - 0.5, -0.3, 0.5)
    return depths


def _posed(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return points @ pose[:, :3].T + pose[:, 3]


def _misses(points: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """From each landmark to its goal. A jaw's landmark may lie anywhere along the outline."""
    misses = goal - points
    steps = np.linspace(0, len(goal[JAW]) - 1, 200)
    outline = np.column_stack([np.interp(steps, range(len(x)), x) for x in goal[JAW, :2].T])
    ways = outline - points[JAW, None, :2]
    misses[JAW, :2] = ways[range(len(ways)), np.square(ways).sum(-1).argmin(1)]
    return misses


def _procrustes(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The rotation, scale and shift that best take `source` to `target`."""
    a, b = source - source.mean(0), target - target.mean(0)
    left, strengths, right = np.linalg.svd(b.T @ a)
    signs = [1, 1, np.sign(np.linalg.det(left @ right))]
    linear = (left * signs) @ right * (strengths @ signs) / np.square(a).sum()
    return np.column_stack([linear, target.mean(0) - linear @ source.mean(0)])

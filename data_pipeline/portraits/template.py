"""The head that is fitted to every portrait: ICT-FaceKit's, with a chest and named regions."""

import itertools

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse import linalg
from scipy.spatial import distance

from data_pipeline.portraits import facekit, rasterizer, shadows, space

JAW, INNER = slice(0, 17), slice(17, 68)  # of the 68 landmarks
_CHEST_END, _CHEST_RINGS = -34.0, 8
_EAR_CENTRE, _EAR_RADII, _EAR_LEAN = (0.05, 0.75), (1.75, 3.0), 0.25  # seen from the side
# Where hair and clothes may lie, as (z, y) outlines seen from the side, from the forehead down.
_TEMPLE = [(14, 10.5), (8.3, 10.3), (5.8, 8.6), (5.5, 6.2)]
_AROUND_EAR = [
    (3.7, 4.4),
    (2.9, 1.6),
    (2.1, 1.4),
    (1.5, 3.5),
    (0, 4.1),
    (-2, 3),
    (-2, -1),
    (-1, -4),
]
_OVER_EAR = [(4.8, 3.5), (4.2, 0), (3.2, -3.5)]
_COLLAR = [(2, -7.5), (4.5, -11.5), (14, -13), (14, -50), (-30, -50), (-30, 30), (14, 30)]


class Template:
    """Arrays over the vertices. Masks run from 0 to 1."""

    def __init__(self) -> None:
        shapes, self.triangles = _with_chest(*_head_and_eyes(*facekit.read()))
        self.mean = shapes[0].astype(np.float32)
        self.directions = (shapes[1:] - shapes[0]).astype(np.float32)
        self.landmarks = facekit.LANDMARKS
        x, y, z = self.mean.T

        lean = z - _EAR_CENTRE[0] + _EAR_LEAN * (y - _EAR_CENTRE[1])
        from_ear = np.hypot(lean / _EAR_RADII[0], (y - _EAR_CENTRE[1]) / _EAR_RADII[1])
        self._near_ear = (from_ear < 1.4) & (abs(x) > 5)
        edges = self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).T
        laplacian = sparse.csgraph.laplacian(
            sparse.coo_array((np.ones(edges.shape[1]), edges), (len(x),) * 2), symmetrized=True
        ).tocsr()[self._near_ear]
        self._ear_rim = -laplacian[:, ~self._near_ear]
        self._ear_membrane = linalg.splu(laplacian[:, self._near_ear].tocsc())
        earless = self.without_ears(self.mean)
        sticks_out = space.smoothstep(abs(x) - abs(earless[:, 0]), 0.3, 0.6)
        self.ears = np.maximum(space.smoothstep(from_ear, 1.05, 0.85), sticks_out) * self._near_ear

        # How far each vertex lies behind the hairline, with the ears free and with them covered.
        self.behind_ears = _depth_within(_TEMPLE + _AROUND_EAR + _COLLAR, self.mean) - 3 * self.ears
        self.over_ears = _depth_within(_TEMPLE + _OVER_EAR + _COLLAR, earless)
        # Eyes, nose and lips, whose every side takes its colour from the photo.
        self.features = space.smoothstep(abs(x), 5.2, 4.2) * space.smoothstep(z, 7, 8.2)
        self.features *= space.smoothstep(abs(y - 0.5), 7, 6)
        self.features[len(facekit.SKIN) :] = (y > 0)[len(facekit.SKIN) :]
        # What turns with the head: all above a slope from under the chin to the nape.
        self.head = space.smoothstep(y + 0.38 * np.minimum(z, 7), -11, -5.5)
        self.openness = _openness(self.mean, self.triangles)
        nostrils = (abs(x) < 1.6) & (abs(y + 0.2) < 1.2)
        self.features[nostrils] *= space.smoothstep(self.openness[nostrils], 0.08, 0.25)
        # The lips must be apart here, or no smooth field could move one without the other.
        self.spread = _spread(self.mean + 0.6 * self.directions[0], self.landmarks)

    def without_ears(self, vertices: np.ndarray) -> np.ndarray:
        """Stretches a membrane where the ears were."""
        result = vertices.copy()
        result[self._near_ear] = self._ear_membrane.solve(self._ear_rim @ vertices[~self._near_ear])
        return result


def _head_and_eyes(shapes: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    depths = shapes[0, facekit.EYEBALLS, 2]
    kept = np.r_[facekit.SKIN, facekit.EYEBALLS[depths > (depths.min() + depths.max()) / 2 - 0.3]]
    numbers = np.full(shapes.shape[1], -1)
    numbers[kept] = range(len(kept))
    return shapes[:, kept], numbers[triangles][(numbers[triangles] >= 0).all(1)]


def _with_chest(shapes: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws the mesh's lower edge down, so that no framing shows where the neck ends."""
    edges = set(map(tuple, triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()))
    rim = [(a, b) for a, b in sorted(edges) if (b, a) not in edges and shapes[0, a, 1] < -10]
    ring, corners = np.unique(rim, return_inverse=True)
    start = shapes[:, ring]
    end = start * [1.1, 0, 1.35] + [0, _CHEST_END, 0]
    for share in np.linspace(0, 1, _CHEST_RINGS + 1)[1:] ** 1.5:
        below = shapes.shape[1] + np.arange(len(ring))
        (a, b), (c, d) = ring[corners].T, below[corners].T
        triangles = np.vstack([triangles, np.c_[b, a, c], np.c_[b, c, d]])
        shapes, ring = np.hstack([shapes, start + share * (end - start)]), below
    return shapes, triangles.astype(np.uint16)


def _depth_within(outline: list, vertices: np.ndarray) -> np.ndarray:
    polygon = np.array(outline, np.float32)
    depths = [cv2.pointPolygonTest(polygon, (z, y), True) for _, y, z in vertices.tolist()]
    return np.array(depths, np.float32)


def _openness(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Ambient occlusion under a sky that is brighter than the ground. About 1 on a cheek."""
    normals, light = rasterizer.vertex_normals(vertices, triangles), np.zeros(len(vertices))
    for yaw, pitch in itertools.product(range(0, 360, 20), (-40, -15, 5, 20, 35, 55)):
        turn = space.rotation(yaw + pitch, pitch)
        seen = shadows.exposure(3 * vertices @ turn / 2, normals @ turn, triangles, softness=0.1)
        light += seen * np.maximum(normals @ turn[:, 2], 0)
    return np.minimum(light / np.percentile(light, 75), 1).astype(np.float32)


def _spread(vertices: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """[N, 68]: how each vertex follows the landmarks' moves, by Gaussian process regression."""
    distances = distance.cdist(vertices, vertices[landmarks])
    broad, fine = ((1 + distances / reach) * np.exp(-distances / reach) for reach in (4, 0.8))
    kernel = broad + 0.15 * fine
    noise = 1e-3 * np.eye(len(landmarks))
    return np.linalg.solve(kernel[landmarks] + noise, kernel.T).T.astype(np.float32)

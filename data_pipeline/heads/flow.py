"""Where a view shows each place of the frontal. A render knows this exactly."""

from typing import NamedTuple

import cv2
import numpy as np

from data_pipeline.augmentation.pixels import ramp
from data_pipeline.faces import alignment
from data_pipeline.faces.geometry import pixel_grid
from data_pipeline.portraits import rasterizer, space
from data_pipeline.portraits.bust import Bust
from data_pipeline.portraits.rendering import Surface

STRIDE = 4  # pixels to a cell of a flow
CELLS = alignment.HEAD_SIZE // STRIDE
_DEPTH_TOLERANCE = 0.9  # centimetres


class Flow(NamedTuple):
    """For each cell of the frontal, two sources: its own surface, and its mirror image's."""

    # [CELLS, CELLS, 4]: (x, y) in pixels from the cell, and from the cell that mirrors it.
    moves: np.ndarray
    visible: np.ndarray  # [CELLS, CELLS, 2]: how well the view shows each source, from 0 to 1
    traced: np.ndarray  # [CELLS, CELLS, 1]: 1 where the other two are known

    @classmethod
    def still(cls, traced: np.ndarray) -> Flow:
        """That of a view which is its own frontal."""
        moves, visible = (np.zeros((CELLS, CELLS, n), np.float32) for n in (4, 2))
        return cls(moves, visible + 1, cv2.resize(traced, (CELLS, CELLS))[..., None])

    @classmethod
    def trace(cls, bust: Bust, surface: Surface) -> Flow:
        on_canvas = space.to_pixels(np.vstack([bust.vertices, bust.landmarks]), len(bust.photo))
        matrix = alignment.head_matrix(on_canvas[-5:, :2], CELLS)
        on_canvas[:, :2] = alignment.transform(on_canvas[:, :2], matrix)
        _, nearest, weights = rasterizer.rasterize(on_canvas, bust.triangles, CELLS)
        traced = (nearest >= 0)[..., None]
        u, v = np.split(np.where(traced, weights, 0), 2, -1)
        zoom, moves, visible = len(surface.depths) / alignment.HEAD_SIZE, [], []
        for points, grid, sign in zip(surface[:2], _grids(), (1, -1), strict=True):
            a, b, c = np.moveaxis(points[bust.triangles[nearest]], 2, 0)
            places, depth = np.split(a + u * (b - a) + v * (c - a), [2], -1)
            front = _look_up(
                surface.depths, alignment.rescale_landmarks(places, zoom), rasterizer.FAR
            )
            (x_down, y_down), (x_across, y_across) = np.moveaxis(
                np.gradient(places / STRIDE, axis=(0, 1)), -1, 1
            )
            area = sign * (x_across * y_down - x_down * y_across)  # small where it is seen edge-on
            visible.append((abs(front - depth[..., 0]) < _DEPTH_TOLERANCE) * ramp(area, 0.1, 0.5))
            moves.append(places - grid)
        maps = np.dstack(moves) * traced, np.dstack(visible) * traced, traced
        return cls(*(x.astype(np.float32) for x in maps))

    def within(self, shown: np.ndarray) -> Flow:
        """For a view that has only the `shown` pixels left."""
        pairs = zip(_grids(), np.split(self.moves, 2, -1), strict=True)
        kept = np.dstack([_look_up(shown, grid + moves, 0) for grid, moves in pairs])
        return self._replace(visible=self.visible * kept)

    def mirrored(self) -> Flow:
        moves, visible, traced = (x[:, ::-1] for x in self)
        return Flow(moves * np.array([-1, 1, -1, 1], np.float32), visible, traced)


def _grids() -> tuple[np.ndarray, np.ndarray]:
    grid = alignment.rescale_landmarks(pixel_grid(CELLS), STRIDE)
    return grid, grid[:, ::-1]


def _look_up(image: np.ndarray, places: np.ndarray, outside: float) -> np.ndarray:
    places = np.ascontiguousarray(places, np.float32)
    return cv2.remap(image, places, None, cv2.INTER_NEAREST, borderValue=outside)

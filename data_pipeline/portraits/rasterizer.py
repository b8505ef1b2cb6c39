"""A z-buffered triangle rasteriser. Numba compiles it, and it releases the interpreter's lock.

Points are float32 (column, row, depth), with pixel centres at whole numbers. Larger is nearer.
"""

import numba
import numpy as np

FAR = -1e9
_SLACK = 1e-5  # rounding must not open a crack along an edge
compiled = numba.njit(nogil=True, error_model="numpy")


@compiled
def rasterize(
    points: np.ndarray, triangles: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's depth, its nearest triangle or -1, and two of its barycentric weights."""
    depth = np.full((size, size), FAR, np.float32)
    nearest = np.full((size, size), -1, np.int32)
    weights = np.empty((size, size, 2), np.float32)
    for number in range(len(triangles)):
        a, b, c = triangles[number, 0], triangles[number, 1], triangles[number, 2]
        ax, bx, cx = points[a, 0], points[b, 0], points[c, 0]
        ay, by, cy = points[a, 1], points[b, 1], points[c, 1]
        left, right = _span(ax, bx, cx, size)
        top, bottom = _span(ay, by, cy, size)
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if (left >= right) | (top >= bottom) | (area == 0):
            continue
        ux, uy, vx, vy = (cy - ay) / area, (ax - cx) / area, (ay - by) / area, (bx - ax) / area
        az, bz, cz = points[a, 2], points[b, 2], points[c, 2]
        for row in range(top, bottom):
            for column in range(left, right):
                x, y = np.float32(column) - ax, np.float32(row) - ay
                u, v = x * ux + y * uy, x * vx + y * vy
                z = az + u * (bz - az) + v * (cz - az)
                inside = (u >= -_SLACK) & (v >= -_SLACK) & (u + v <= 1 + _SLACK)
                if inside & (z > depth[row, column]):
                    depth[row, column], nearest[row, column] = z, number
                    weights[row, column, 0], weights[row, column, 1] = u, v
    return depth, nearest, weights


@compiled
def _span(a: float, b: float, c: float, size: int) -> tuple[np.uint32, np.uint32]:
    """The pixels between three coordinates. Unsigned indices spare Numba a test for each use."""
    start, stop = np.ceil(min(a, b, c)), np.floor(max(a, b, c)) + 1
    return np.uint32(min(max(start, 0), size)), np.uint32(min(max(stop, 0), size))


@compiled
def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Unit normals, weighted by area. They point to the side from which corners run leftwards."""
    normals = np.zeros_like(vertices)
    for number in range(len(triangles)):
        a, b, c = triangles[number, 0], triangles[number, 1], triangles[number, 2]
        for k in range(3):
            i, j = (k + 1) % 3, (k + 2) % 3
            cross = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            cross -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            normals[a, k] += cross
            normals[b, k] += cross
            normals[c, k] += cross
    for n in range(len(normals)):
        length = np.sqrt(normals[n, 0] ** 2 + normals[n, 1] ** 2 + normals[n, 2] ** 2) + 1e-12
        for k in range(3):
            normals[n, k] /= length
    return normals

"""The colour of each pixel of a rasterised bust."""

from typing import Any

import numpy as np

from data_pipeline.portraits.rasterizer import compiled

# The columns of the table of vertices, with how many each takes.
PHOTO_PLACE = 0  # 2: in the photo's pixels
GRAIN_PLACE = 2  # 2: in the tiles' pixels
PHOTO_GAIN = 4  # 3: what the photo's colour is multiplied by
PAINT = 7  # 3: the colour that is added to it, with grain
GRAINS = 10  # 3: the share of each tile, of which the last is the hair's
SHINE, HEAD = 13, 14
COLUMNS = 16  # one spare, to fill the processor's vectors


@compiled
def shade(
    table: np.ndarray,
    triangles: np.ndarray,
    nearest: np.ndarray,
    weights: np.ndarray,
    photo: np.ndarray,
    tiles: np.ndarray,
    samples: int,
) -> np.ndarray:
    """Planes of red, green, blue, cover, head, hair and its grain, all multiplied by the cover.

    Each pixel is the mean of `samples` by `samples` of the raster's.
    """
    size, share = len(nearest) // samples, np.float32(1 / samples**2)
    planes = np.zeros((7, size, size), np.float32)
    period = np.float32(len(tiles) - 1)  # the last row and column repeat the first
    here = np.empty(COLUMNS, np.float32)
    for row in range(len(nearest)):
        for column in range(len(nearest)):
            number = nearest[row, column]
            if number < 0:
                continue
            a, b, c = triangles[number, 0], triangles[number, 1], triangles[number, 2]
            u, v = weights[row, column, 0], weights[row, column, 1]
            w = np.float32(1) - u - v
            for k in range(COLUMNS):
                here[k] = w * table[a, k] + u * table[b, k] + v * table[c, k]
            colour = _bilinear(photo, here[PHOTO_PLACE], here[PHOTO_PLACE + 1])
            x, y = here[GRAIN_PLACE], here[GRAIN_PLACE + 1]
            x, y = x - period * np.floor(x / period), y - period * np.floor(y / period)
            grains = _bilinear(tiles, x, y)
            grain = np.float32(1)
            for k in range(3):
                grain += grains[k] * here[GRAINS + k]
            i, j = np.uint32(row) // np.uint32(samples), np.uint32(column) // np.uint32(samples)
            for k in range(3):
                value = colour[k] * here[PHOTO_GAIN + k] + grain * here[PAINT + k] + here[SHINE]
                planes[k, i, j] += share * value
            planes[3, i, j] += share
            planes[4, i, j] += share * here[HEAD]
            planes[5, i, j] += share * here[GRAINS + 2]
            planes[6, i, j] += share * grains[2]
    return planes


@compiled
def _bilinear(image: np.ndarray, x: Any, y: Any) -> tuple[Any, Any, Any]:
    """A square image's three channels at a point. Its edge goes on for ever."""
    first, last = np.float32(0), np.float32(len(image) - 1.001)
    x, y = min(last, max(first, x)), min(last, max(first, y))
    left, top, one = np.uint32(x), np.uint32(y), np.uint32(1)
    across, down = x - np.float32(left), y - np.float32(top)

    def channel(k: int) -> Any:
        a, b = np.float32(image[top, left, k]), np.float32(image[top, left + one, k])
        c, d = np.float32(image[top + one, left, k]), np.float32(image[top + one, left + one, k])
        upper, lower = a + across * (b - a), c + across * (d - c)
        return upper + down * (lower - upper)

    return channel(0), channel(1), channel(2)

"""Swells the bald template until its outline is the person's, with hair, a hat and clothes.

The result is still one surface, so a collar cannot come through a cheek.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from data_pipeline.portraits import rasterizer, space
from data_pipeline.portraits.template import Template

# The outline is measured along rays. They fan out over the skull, from a bearing of -pi/2 on the
# left to pi/2 on the right. Below that they are level, and the bearing goes on counting downwards.
_BEARINGS = np.linspace(-4.4, 4.4, 221)
_RADIUS = 9.0  # centimetres down for each unit of bearing
_REACHES = np.arange(0, 19, 0.15)
_BESIDE_EAR, _BELOW_EAR = (1.6, 2.1), (2.2, 2.5)  # bearings
_NAPE = (-14, -8, -4, 3), (0, 2.2, 2.8, 0)  # heights, and how hollow the neck is at each
_MIN_GAP, _MAX_GAP = -1.2, 9.0


class Hair(NamedTuple):
    vertices: np.ndarray
    behind: np.ndarray  # how far each vertex lies behind the hairline
    ears: np.ndarray  # the template's mask, less any ear that is covered
    gap: np.ndarray  # between the bald outline and the person's, along each vertex's ray
    rim: np.ndarray  # a place on that ray, just inside the person's outline
    temple: np.ndarray  # the same, but never lower than the temple


def grow_hair(
    template: Template, vertices: np.ndarray, matte: np.ndarray, skin: np.ndarray
) -> Hair:
    """`matte` and `skin` are canvases: where the person is, and what has the colour of skin."""
    earless = template.without_ears(vertices)
    skull = earless[(template.mean[:, 1] > 0) & (template.mean[:, 1] < 6)]
    centre = np.array([(skull[:, 0].min() + skull[:, 0].max()) / 2, space.EYE_HEIGHT])
    person, bald = _extents(matte, centre), _extents(_shadow(earless, template, matte), centre)

    covered = np.zeros(len(vertices))
    for side in (-1, 1):
        half = side * template.mean[:, 0] >= 0
        beside, below = (
            np.interp(side * np.linspace(*span), _BEARINGS, person - bald).mean()
            for span in (_BESIDE_EAR, _BELOW_EAR)
        )
        ear = vertices[half & (template.ears > 0.9) & (abs(template.mean[:, 0]) > 7.8)]
        covered[half] = beside > 1.2 and below > 1 and space.look_up(skin, ear).mean() < 0.8
    vertices = space.mix(vertices, earless, covered)
    behind = np.where(covered, template.over_ears, template.behind_ears)
    bald = np.maximum(_extents(_shadow(vertices, template, matte), centre), 1)
    gaps = ndimage.median_filter(np.clip(person - bald, _MIN_GAP, _MAX_GAP), 5)
    gaps = ndimage.gaussian_filter1d(gaps, 2)
    bald = ndimage.gaussian_filter1d(bald, 2)

    across, up = (vertices[:, :2] - centre).T
    bearings = np.arctan2(across, np.maximum(up, 0)) - np.sign(across) * np.minimum(up, 0) / _RADIUS
    gap, extent = (np.interp(bearings, _BEARINGS, values) for values in (gaps, bald))
    share = space.smoothstep(behind, -0.7, 3)
    swell = np.column_stack([across, np.maximum(up, 0)]) * (share * gap / extent)[:, None]
    # No photo shows how far hair stands out in front and behind: about as far as at the sides.
    broad = ndimage.gaussian_filter1d((gaps + gaps[::-1]).clip(0, 8) / 2, 6)
    level = np.pi / 2 - np.where(up > 0, np.arcsin(np.clip(up / 11, 0, 1)), up / _RADIUS)
    depth = share * np.interp(level, _BEARINGS, broad) * template.mean[:, 2] / 12
    depth *= np.where(depth > 0, space.smoothstep(up, -6, 2), 1)  # a chest is not a fringe
    # Long hair hangs straight down from the back of the skull, past the hollow of the nape.
    length = np.interp(level, _BEARINGS, np.minimum(gaps, gaps[::-1]))
    hollow = np.interp(template.mean[:, 1], *_NAPE) * space.smoothstep(template.mean[:, 2], 0, -5)
    depth -= hollow * space.smoothstep(length, 1.2, 3)

    def rim(bearings: np.ndarray) -> np.ndarray:
        reach = np.interp(bearings, _BEARINGS, bald + gaps - np.clip(gaps / 2, 0.5, 2.5))
        return _along(bearings, reach[:, None], centre)[:, 0]

    grown = (vertices + np.column_stack([swell, depth])).astype(np.float32)
    ears = template.ears * (1 - covered)
    return Hair(grown, behind, ears, gap, rim(bearings), rim(bearings.clip(-1.25, 1.25)))


def _shadow(vertices: np.ndarray, template: Template, like: np.ndarray) -> np.ndarray:
    points = space.to_pixels(vertices, len(like))
    return (rasterizer.rasterize(points, template.triangles, len(like))[1] >= 0).astype(np.float32)


def _along(bearings: np.ndarray, reaches: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The places [bearings, reaches, 2] on the rays."""
    angles = bearings.clip(-np.pi / 2, np.pi / 2)[:, None]
    drops = _RADIUS * abs(bearings[:, None] - angles)
    return centre + np.dstack([reaches * np.sin(angles), reaches * np.cos(angles) - drops])


def _extents(mask: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """How much of each ray lies within the mask."""
    return space.look_up(mask, _along(_BEARINGS, _REACHES, centre)).sum(1) * _REACHES[1]

"""Colours what the portrait does not show, or shows only edge-on.

Stretching the photo there would streak. So each vertex gets a smooth colour from the part of the
photo that it continues, and fine detail comes from tiles of noise with that part's own spectrum.
"""

import cv2
import numpy as np

from data_pipeline.portraits import rasterizer, shadows, space
from data_pipeline.portraits.bust import GRAIN_SCALE, Paint
from data_pipeline.portraits.hair import Hair
from data_pipeline.portraits.template import Template

SIZE = round(space.CANVAS * GRAIN_SCALE)  # of the canvases that are painted from
_TILE = 96
_EAR_TINT = np.array([1.0, 0.92, 0.9])
_HOLLOW_TINT = np.array([0.75, 1.05, 1.15])  # light that has bounced off skin is redder


class Regions:
    """Masks on the canvas, from the face mesh's 468 points and its 68 landmarks."""

    def __init__(self, photo: np.ndarray, mesh: np.ndarray, points: np.ndarray) -> None:
        self.face = space.outline(mesh, SIZE)
        parts = [np.r_[17:22, 36:42], np.r_[22:27, 42:48], np.r_[30:36], np.r_[48:60]]
        features = np.max([space.outline(points[part], SIZE) for part in parts], 0)
        self.bare = space.shrink(self.face, 0.6) * space.shrink(1 - features, 0.5)
        heights = np.linspace(1, -1, SIZE, dtype=np.float32)[:, None] * space.CANVAS / 2
        self.jaw = self.bare * (heights < points[33, 1] - 1)
        self.cheeks = self.bare * (abs(heights - points[30, 1] - 0.3) < 1.2)
        self.crown = (heights > points[8, 1]) * (1 - space.shrink(self.face, -0.5))
        self.tone = np.median(photo[self.cheeks > 0], 0)
        ratios = np.log((space.blur(photo, 0.15) + 0.03) / (self.tone + 0.03))
        lightness = ratios.mean(-1)
        hue = np.linalg.norm(ratios - lightness[..., None], axis=-1)
        redness = ratios[..., 0] - ratios[..., 1]
        self.skin = ((hue < 0.35) & (abs(lightness) < 0.8) & (redness > -0.06)).astype(np.float32)


def paint(
    template: Template, hair: Hair, photo: np.ndarray, matte: np.ndarray, regions: Regions
) -> tuple[Paint, np.ndarray]:
    """The vertices' paint and the tiles of grain. `photo` is a float canvas."""
    vertices, (_, height, depth) = hair.vertices, template.mean.T
    inner = space.shrink(matte, 0.45)
    outer = inner * (1 - space.shrink(regions.face, -0.2))
    for side in (-1, 1):
        if len(ear := vertices[(hair.ears > 0.5) & (side * template.mean[:, 0] > 0)]):
            outer *= space.shrink(1 - space.outline(ear, SIZE), 0.4)

    skin = space.look_up(fill(photo, regions.bare * inner, 0.45), vertices)
    # The edge of a face is in shade or in a rim of light, which the side of the head is not.
    broad = space.look_up(fill(photo, regions.bare * inner * regions.skin, 1.5), vertices)
    skin = space.mix(skin, (broad + regions.tone) / 2, 0.85 * space.smoothstep(depth, 8, 3))
    skin = space.mix(skin, (broad + regions.tone) / 2 * _EAR_TINT, hair.ears)
    skin *= np.clip(template.openness, 0.06, 1)[:, None] ** (0.55 * _HOLLOW_TINT)

    cover = fill(photo, outer, 0.6)
    draped = np.maximum(space.smoothstep(hair.gap, 0.8, 2), space.smoothstep(height, -8, -10))
    cover = space.mix(space.look_up(cover, hair.temple), space.look_up(cover, hair.rim), draped)
    covered = space.smoothstep(hair.behind, -0.5, 0.7)
    covered *= np.maximum(draped, space.smoothstep(height, -4.5, -2.5))  # short hair ends here
    colours = space.mix(skin, cover, covered)

    normals = rasterizer.vertex_normals(vertices, template.triangles)
    seen = space.smoothstep(normals[:, 2], 0.25, 0.65) * (1 - hair.ears)
    seen *= shadows.exposure(vertices, normals, template.triangles) ** 2
    seen *= space.smoothstep(space.look_up(space.blur(inner, 0.25), vertices), 0.3, 0.9)
    jaw = space.smoothstep(height, 0.5, -2) * space.smoothstep(depth, 1, 3)
    long_hair = space.smoothstep(hair.gap, 2, 4) * space.smoothstep(height, -13, -8)
    strands = np.maximum(space.smoothstep(height, -6, -3), long_hair)  # clothes have few
    result = Paint(
        red=colours[:, 0],
        green=colours[:, 1],
        blue=colours[:, 2],
        seen=np.maximum(seen, template.features),
        skin=(1 - covered) * (1 - jaw),
        beard=(1 - covered) * jaw,
        hair=covered * (0.2 + 0.8 * strands),
        head=template.head,
    )
    return result, _grains(photo, [regions.cheeks, regions.jaw, outer * regions.crown])


def fill(image: np.ndarray, known: np.ndarray, sigma: float) -> np.ndarray:
    """A smooth, small copy of a canvas, in which what is `known` has spread over the rest."""
    size = round(space.CANVAS / sigma)
    weighted = cv2.merge([*(channel * known for channel in cv2.split(image)), known])
    small = cv2.resize(weighted, (size, size), interpolation=cv2.INTER_AREA)
    levels = [cv2.GaussianBlur(small, (3, 3), 0)]
    while len(levels[-1]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    total = levels.pop() + 1e-9
    for level in reversed(levels):  # each coarser level counts only where the finer have nothing
        total = level + 0.05 * cv2.resize(total, level.shape[:2])
    return total[..., :3] / total[..., 3:]


def _grains(photo: np.ndarray, masks: list[np.ndarray]) -> np.ndarray:
    """Tiles with the spectrum of each masked part, and random phases (Galerne et al., 2011)."""
    lightness = np.log(photo.mean(-1) + 0.06)
    noise = np.fft.rfft2(np.random.default_rng(0).standard_normal((_TILE, _TILE)))
    tiles = []
    for mask, sigma, limit in zip(masks, (0.15, 0.15, 0.35), (0.04, 0.2, 0.35), strict=True):
        mask = mask.astype(np.float32)
        smooth = space.blur(lightness * mask, sigma) / (space.blur(mask, sigma) + 1e-6)
        detail = np.pad(np.clip(lightness - smooth, -limit, limit) * mask, (0, -SIZE % _TILE))
        folded = detail.reshape(-1, _TILE, len(detail) // _TILE, _TILE).sum((0, 2))
        tiles.append(np.fft.irfft2(np.fft.rfft2(folded) * noise) / np.sqrt(mask.sum() + 1))
    # The photo shows the crown end-on, but from the side hair is seen along its length.
    across, along = np.meshgrid(np.fft.rfftfreq(_TILE), np.fft.fftfreq(_TILE))
    strands = np.fft.irfft2(noise * np.exp(-np.square(along / 0.035)) / np.hypot(across, 0.12))
    tiles[-1] = 0.6 * tiles[-1] + 0.9 * tiles[-1].std() * strands / strands.std()
    return np.clip(128 + 128 * np.dstack(tiles), 0, 255).round().astype(np.uint8)

"""A bust that needs no photo and no third-party file: an egg with a dot on each landmark."""

import cv2
import numpy as np
import pytest
from PIL import Image

from data_pipeline.errors import PhotoError
from data_pipeline.portraits import space
from data_pipeline.portraits.bust import Bust
from data_pipeline.records import preparation, turning
from data_pipeline.sources.listing import SourceConfig

RADII = np.array([8.0, 12.0, 10.0])
_PLACES = np.array([[-3.2, 3.5], [3.2, 3.5], [0, 0.2], [-2.5, -3.5], [2.5, -3.5]])
LANDMARKS = np.c_[_PLACES, RADII[2] * np.sqrt(1 - np.square(_PLACES / RADII[:2]).sum(1))]
SKIN, DOT = (180, 130, 110), (0, 0, 255)


def ellipsoid(radii, steps=48):
    down, around = np.meshgrid(*(np.linspace(0, x * np.pi, steps) for x in (1, 2)), indexing="ij")
    points = np.dstack([np.sin(down) * np.sin(around), np.cos(down), np.sin(down) * np.cos(around)])
    n = np.arange(steps**2).reshape(steps, steps)
    corners = np.dstack([n[:-1, :-1], n[1:, :-1], n[1:, 1:], n[:-1, 1:]])
    triangles = corners[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.uint16)
    return (points.reshape(-1, 3) * radii).astype(np.float32), triangles


def egg(skin=SKIN):
    vertices, triangles = ellipsoid(RADII)
    landmarks = space.project(LANDMARKS).astype(np.float32)
    photo = np.full((400, 400, 3), skin, np.uint8)
    for x, y in space.to_pixels(landmarks[:, :2], 400):
        cv2.circle(photo, (round(16 * x), round(16 * y)), 16 * 4, DOT, -1, cv2.LINE_AA, 4)
    paint = np.tile(np.uint8([*skin, 0, 255, 0, 0, 255])[:, None], len(vertices))
    paint[3] = 255 * (vertices[:, 2] > 1)
    return Bust(
        photo=photo,
        matte=(255 * space.outline(space.project(vertices), 400)).astype(np.uint8),
        known=np.full((400, 400), 255, np.uint8),
        scenery=np.full((128, 128, 3), (40, 160, 60), np.uint8),
        grains=np.full((96, 96, 3), 128, np.uint8),
        vertices=space.project(vertices).astype(np.float32),
        triangles=triangles,
        paint=paint,
        landmarks=landmarks,
        pose=np.eye(3, 4, dtype=np.float32),
    )


SKINS = [(60 + 25 * number, 130, 40) for number in range(6)]


class EggFitter:
    def fit(self, photo, landmarks, name):
        if not photo.any():
            raise PhotoError(name, "covered")
        return egg(tuple(photo[0, 0].tolist()))


def prepare_eggs(root):
    """Six people, a photo that cannot serve, and a second copy of the first."""
    (root / "photos").mkdir()
    for number, skin in enumerate([*SKINS, (0, 0, 0), SKINS[0]]):
        Image.new("RGB", (8, 8), skin).save(root / f"photos/{number}.png")
    config = SourceConfig(source="portraits", input=str(root / "photos"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(turning, "Fitter", EggFitter)
        patch.setattr(turning, "sole_face", lambda *_: None)
        preparation.prepare(config, root / "data")
    return root / "data"

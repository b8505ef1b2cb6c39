"""Domain randomization (--restage): studio photos get other light, skin, backgrounds and faults.

Neither paper does this. A resumed run depends on the order of the random draws.
"""

import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation import appearance, backgrounds, camera, colours
from data_pipeline.augmentation.pixels import to_bytes
from data_pipeline.faces import alignment
from data_pipeline.faces.geometry import Faces


def randomize(side: Faces, frontal: Faces, random: Generator) -> list[Faces]:
    """The person and the scene change in both views. Only the side view gets camera faults."""
    if np.array_equal(side.images, frontal.images):
        side = camera.turn(side, random)
    side, frontal = appearance.reshape([side, frontal], random)
    views = [face.images.astype(np.float32) / 255 for face in (side, frontal)]
    landmarks, yaw = [side.landmarks, frontal.landmarks], alignment.estimate_yaw(side.landmarks)
    walls, studio = list(map(backgrounds.find_wall, views, landmarks, strict=True)), views
    if random.random() < 0.15:
        views = appearance.lighten_hair(views, landmarks, random)
    if random.random() < 0.25:
        views = appearance.darken_skin(views, random)
    if random.random() < 0.6:
        views = appearance.mark_skin(views, yaw, random)
    scenes = backgrounds.draw_scenes(walls[0], yaw, random) if random.random() < 0.7 else studio
    views = list(map(backgrounds.replace_wall, views, walls, scenes, strict=True))
    if random.random() < 0.7:
        views = colours.relight(views, random)
    image, target = map(to_bytes, colours.recolour(views, random))
    image, points = camera.misalign(Faces(image, side.landmarks), random)
    return [Faces(camera.degrade(image, random), points), Faces(target, frontal.landmarks)]


def vary_person(faces: list[Faces], random: Generator) -> list[Faces]:
    """Another shape and other colours, for views that already have a scene."""
    faces = appearance.reshape(faces, random)
    views = [face.images.astype(np.float32) / 255 for face in faces]
    if random.random() < 0.1:
        views = appearance.darken_skin(views, random)
    views = colours.recolour(views, random)
    return [Faces(to_bytes(x), face.landmarks) for x, face in zip(views, faces, strict=True)]

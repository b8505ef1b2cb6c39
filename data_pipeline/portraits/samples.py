"""A bust's views with their target: the fixed ones that are stored, and fresh ones to train on."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation import camera, randomization
from data_pipeline.faces import alignment
from data_pipeline.faces.geometry import Faces
from data_pipeline.portraits import poses, scenes, space, variations
from data_pipeline.portraits.bust import Bust
from data_pipeline.portraits.rendering import Framing, View, portrait, render

_TIGHT_CROPS = 0.5  # the share of training views
_LANDMARK_ERROR = 1.8  # aligned pixels; at its largest, somewhat more than the detector's on CFP
_GREY = 3  # levels between the colour channels


class Posed(NamedTuple):
    view: View  # its image has the background
    yaw: float
    pitch: float


def fixed_views(bust: Bust, size: int) -> list[Posed]:
    """The portrait, and then a view at each of `poses.YAWS`. The same for the same bust."""
    random = np.random.default_rng(list(hashlib.sha256(bust.vertices.tobytes()).digest()))
    background = scenes.draw_background(bust, size, random)
    pitches = {abs(yaw): poses.draw_pitch(random) for yaw in poses.YAWS}
    views = [render(bust, yaw, pitches[abs(yaw)], random, size) for yaw in poses.YAWS]
    colour = scenes.mean_colour(background, np.mean([1 - view.person for view in views], 0))
    target = portrait(bust, size)
    return [Posed(target._replace(image=target.over(colour)), *space.angles(bust.pose))] + [
        Posed(view._replace(image=view.over(background)), yaw, pitches[abs(yaw)])
        for view, yaw in zip(views, poses.YAWS, strict=True)
    ]


def fresh_sample(
    bust: Bust, yaws: Sequence[float], size: int, random: Generator, restage: bool = False
) -> list[Faces]:
    """A view at each yaw as a detector would align it, and last their target.

    `restage` also changes the person and the colours, in all of them alike.
    """
    bust = variations.vary(bust, random) if restage else bust
    pitch, mirrored = poses.draw_pitch(random, yaws[0]), random.random() < 0.5
    background = scenes.draw_background(bust, size, random)
    faces, crops, shown = [], [], []
    for yaw in np.multiply(yaws, -1 if mirrored else 1):
        view = detected_view(bust, yaw, pitch, size, random)
        crops.append(np.ones_like(view.person))
        if random.random() < _TIGHT_CROPS:
            crops[-1] = scenes.draw_tight_crop(view.landmarks, size, yaw, random)
        shown.append(crops[-1] * (1 - view.person))
        faces.append(Faces(view.over(background), view.landmarks))
    target = portrait(bust, size)
    colour = scenes.mean_colour(background, np.mean(shown, 0))
    faces.append(Faces(target.over(colour), target.landmarks))
    if restage:
        faces = randomization.vary_person(faces, random)
    for number, crop in enumerate(crops):
        image = camera.degrade(faces[number].images, random)
        image = cv2.multiply(image, cv2.merge([crop] * 3), dtype=cv2.CV_8U)
        faces[number] = Faces(image, faces[number].landmarks)
    if is_grey(target.image):  # then so are its background and its light
        faces = [Faces(cv2.transform(x, np.full((3, 3), 1 / 3)), points) for x, points in faces]
    return list(map(mirror, faces)) if mirrored else faces


def detected_view(
    bust: Bust,
    yaw: float,
    pitch: float,
    size: int,
    random: Generator,
    framing: Framing = alignment.alignment_matrix,
) -> View:
    """Framed by a detector's landmarks, which it has in place of the true ones."""
    found = []

    def by_detected(landmarks: np.ndarray, size: int) -> np.ndarray:
        detected = as_detected(landmarks, random)
        matrix = framing(detected, size)
        found.append(alignment.transform(detected, matrix).astype(np.float32))
        return matrix

    return render(bust, yaw, pitch, random, size, by_detected)._replace(landmarks=found[0])


def as_detected(landmarks: np.ndarray, random: Generator) -> np.ndarray:
    """Landmarks with errors: one for the eyes, one for the mouth, and one for each point."""
    eyes, mouth = random.normal(size=(2, 2))
    errors = np.array([eyes, eyes, (eyes + mouth) / 2, mouth, mouth]) + random.normal(size=(5, 2))
    height = np.linalg.norm(alignment.face_axis(landmarks))
    spread = random.uniform(0, _LANDMARK_ERROR) * height / alignment.EYES_TO_MOUTH
    return alignment.image_left_first(landmarks + spread * errors)


def is_grey(image: np.ndarray) -> bool:
    return bool(np.ptp(image[::8, ::8], axis=2).mean() < _GREY)


def mirror(face: Faces) -> Faces:
    landmarks = face.landmarks[list(alignment.MIRRORED_ORDER)]
    landmarks[:, 0] = len(face.images) - 1 - landmarks[:, 0]
    return Faces(cv2.flip(face.images, 1), landmarks)

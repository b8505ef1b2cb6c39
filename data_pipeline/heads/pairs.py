"""A view and its frontal, from a bust or from two real photos. Every nose points right."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation import appearance, backgrounds, camera, colours, morphing
from data_pipeline.augmentation.pixels import clouds, to_bytes
from data_pipeline.faces import alignment
from data_pipeline.faces.alignment import HEAD_SIZE
from data_pipeline.faces.geometry import Faces
from data_pipeline.heads.cutouts import Cutout
from data_pipeline.heads.flow import Flow
from data_pipeline.portraits import poses, samples, scenes, space, variations
from data_pipeline.portraits.bust import Bust
from data_pipeline.records.samples import Samples

USUAL_PITCH = -2.0  # what a level head measures
_UNTURNED = 0.35  # the share of nearly frontal views that are the portrait itself
_NEARLY_FRONTAL = 15
_TIGHT_CROPS, _CUT_FACES = 0.45, 0.04


class HeadPair(NamedTuple):
    side: Faces
    frontal: Faces
    masks: np.ndarray  # uint8: the frontal's `matte` and `known`
    flow: Flow
    # What no view can tell of the frontal: how far it is turned, tilted, and lit from one side.
    # A generator is told these while it learns, and is then asked for zeros.
    frontal_style: np.ndarray


_FACES = Faces(np.empty((HEAD_SIZE, HEAD_SIZE, 3), np.uint8), np.empty((5, 2), np.float32))
SPECS = HeadPair(  # arrays with each field's shape and type
    _FACES,
    _FACES,
    np.empty((HEAD_SIZE, HEAD_SIZE, 2), np.uint8),
    Flow.still(np.zeros((1, 1), np.float32)),
    np.empty(3, np.float32),
)


def draw(stored: Sequence[bytes], yaw: float, samples: Samples, random: Generator) -> HeadPair:
    """From one stored bust, or from four cutouts: a view, its frontal, and another person's two."""
    restage = random.random() < samples.restage
    if len(stored) == 1:
        [yaw] = poses.draw_yaws([yaw], samples.yaw_range, random)
        return rendered_pair(Bust.from_bytes(stored[0]), yaw, restage, random)
    cutouts = list(map(Cutout.from_bytes, stored[: 4 if random.random() < samples.morph else 2]))
    return photographed_pair(cutouts[:2], cutouts[2:], restage, random)


def rendered_pair(bust: Bust, yaw: float, restage: bool, random: Generator) -> HeadPair:
    if restage:
        bust = variations.vary(bust, random)
    frontal, frontal_pose = Cutout.of_bust(bust), space.angles(bust.pose)
    background = scenes.draw_background(bust, HEAD_SIZE, random)
    if abs(yaw) < _NEARLY_FRONTAL and random.random() < _UNTURNED:
        side, flow = frontal, Flow.still(np.array(frontal.matte > 127, np.float32))
        side = _over(side, background) if random.random() < 0.3 else side
    else:
        pose = yaw, poses.draw_pitch(random, yaw)
        view = samples.detected_view(bust, *pose, HEAD_SIZE, random, alignment.head_matrix)
        assert view.surface
        side = Cutout(
            view.over(background), to_bytes(view.person), frontal.known | 255, view.landmarks
        )
        side, flow = _roughened(side, frontal, random), Flow.trace(bust, view.surface())
    return _finished(side, frontal, flow, np.array(frontal_pose), restage, random)


def photographed_pair(
    ours: list[Cutout], theirs: list[Cutout], restage: bool, random: Generator
) -> HeadPair:
    """From a view and its frontal. The face is mixed with another person's, if given."""
    is_frontal = np.array_equal(ours[0].image, ours[1].image)
    faces, others = ([Faces(np.dstack(x[:2]), x.landmarks) for x in y] for y in (ours, theirs))
    if others:
        faces = morphing.morph_within_heads(faces, others, random)
    if restage:
        faces = appearance.reshape(faces, random)
    side, frontal = (
        Cutout(image[..., :3].copy(), image[..., 3], cv2.erode(x.known, np.ones((7, 7))), points)
        for x, (image, points) in zip(ours, faces, strict=True)
    )
    if restage and random.random() < 0.75:
        side = _over(side, to_bytes(backgrounds.draw_scene(HEAD_SIZE, random)))
    if restage and not is_frontal:
        side = _misaligned(side, random)
    flow = Flow.still(np.array(frontal.matte > 127, np.float32) * is_frontal)
    return _finished(side, frontal, flow, np.array([0, USUAL_PITCH]), restage, random)


def _over(head: Cutout, background: np.ndarray) -> Cutout:
    share = head.matte / np.float32(255)
    return head._replace(image=cv2.blendLinear(head.image, background, share, 1 - share))


def _misaligned(head: Cutout, random: Generator) -> Cutout:
    detected = samples.as_detected(head.landmarks, random)
    matrix = alignment.head_matrix(detected)
    planes = (
        alignment.warp(np.ascontiguousarray(x), matrix, HEAD_SIZE, cv2.BORDER_REPLICATE)
        for x in head[:3]
    )
    return Cutout._make([*planes, alignment.transform(detected, matrix).astype(np.float32)])


def _roughened(side: Cutout, frontal: Cutout, random: Generator) -> Cutout:
    """A render is smooth behind the face, where a photo has hair, creases and jewellery."""
    turn = cv2.getRotationMatrix2D((112, 90), random.uniform(0, 360), random.uniform(1, 2))
    grey = cv2.warpAffine(
        frontal.image[..., 1].copy(), turn, (HEAD_SIZE,) * 2, borderMode=cv2.BORDER_REFLECT
    )
    grey = np.log(grey + np.float32(30))
    detail = (grey - cv2.blur(grey, (int(random.integers(5, 25)),) * 2)).clip(-0.4, 0.4)
    behind = np.ones((HEAD_SIZE, HEAD_SIZE), np.float32)
    hull = cv2.convexHull(side.landmarks.astype(np.int32))
    cv2.polylines(cv2.fillConvexPoly(behind, hull, 0), [hull], True, 0, 64)
    gains = np.exp(random.uniform(0, 0.9) * detail * cv2.blur(behind, (25, 25)))
    return side._replace(image=cv2.multiply(side.image, cv2.merge([gains] * 3), dtype=cv2.CV_8U))


def _finished(
    side: Cutout, frontal: Cutout, flow: Flow, pose: np.ndarray, restage: bool, random: Generator
) -> HeadPair:
    """`pose` has the frontal's own yaw and pitch."""
    image, target, shown = side.image, frontal.image, side.known / np.float32(255)
    if samples.is_grey(target):  # then so are its background and its light
        image = cv2.transform(image, np.full((3, 3), 1 / 3))
    if restage:
        image, target = _recoloured([image, target], random)
        image = camera.degrade(image, random)
        shown *= _draw_crop(side.landmarks, random)
    image = cv2.multiply(image, cv2.merge([shown] * 3), dtype=cv2.CV_8U)
    faces = [Faces(image, side.landmarks), Faces(target, frontal.landmarks)]
    masks, flow = np.dstack([frontal.matte, frontal.known]), flow.within(shown)
    if side.landmarks[2, 0] < side.landmarks[:2, 0].mean():
        faces, masks = list(map(samples.mirror, faces)), masks[:, ::-1]
        flow, pose = flow.mirrored(), pose * [-1, 1]
    style = np.array(
        [*(pose - [0, USUAL_PITCH]) / 10, 3 * _side_light(faces[1].images)], np.float32
    )
    return HeadPair(faces[0], faces[1], masks, flow, style)


def _recoloured(images: list[np.ndarray], random: Generator) -> list[np.ndarray]:
    views = [x.astype(np.float32) / 255 for x in images]
    if random.random() < 0.12:
        views = appearance.darken_skin(views, random)
    if random.random() < 0.5:  # light that falls on the view alone
        light = 0.3 * random.random() ** 2 * clouds(HEAD_SIZE, (5, 6), random)
        light -= light[alignment.face_window()][48:80, 36:60].mean()
        views[0] = views[0] * cv2.merge([np.exp(light)] * 3)
    if random.random() < 0.25:
        views[0] += random.uniform(0, 1) * (views[0] - cv2.blur(views[0], (5, 5)))
    gain = random.uniform(0.4, 1) if random.random() < 0.1 else 1
    return [to_bytes(gain * x) for x in colours.recolour(views, random)]


def _draw_crop(landmarks: np.ndarray, random: Generator) -> np.ndarray:
    shown, yaw = np.ones((HEAD_SIZE, HEAD_SIZE), np.float32), alignment.estimate_yaw(landmarks)
    if random.random() < _TIGHT_CROPS:
        looseness = max(random.uniform(0, 2), 0.9)
        shown = scenes.draw_tight_crop(landmarks, HEAD_SIZE, yaw, random, looseness)
    if random.random() < _CUT_FACES:
        behind = int(HEAD_SIZE / 2 + random.uniform(5, 30) + 12 * abs(np.sin(np.radians(yaw))))
        (shown if landmarks[2, 0] < HEAD_SIZE / 2 else shown[:, ::-1])[:, behind:] = 0
    return shown


def _side_light(head: np.ndarray) -> float:
    """The log of how much brighter the right cheek is than the left."""
    cheeks = head[alignment.face_window()][48:88, 28:100]
    left, right = (half.mean() + 10 for half in np.hsplit(cheeks, 2))
    return float(np.log(right / left))

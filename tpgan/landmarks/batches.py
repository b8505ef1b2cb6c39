"""Training batches: examples in rough windows, with the faults of everyday photos."""

import cmath
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation import camera, colours
from data_pipeline.augmentation.pixels import clouds, to_bytes
from data_pipeline.faces import alignment
from data_pipeline.faces.detection.network import SIZE
from tpgan.landmarks.examples import USUAL_WINDOW, Example
from tpgan.landmarks.windows import Window

_MEAN_FACE = Window.around(alignment.TEMPLATE).from_photo(alignment.TEMPLATE)
# The spread of a window's shift, of its log zoom and of its turn in radians: as a proposal has
# them, and as a window that the network itself has placed.
_ROUGH, _CLOSE = (0.13, 0.22, 0.42), (0.035, 0.08, 0.13)
_MAX_TURN, _MIN_WRONG_TURN = np.radians([58, 85])
_FACES, _WRONG_WINDOWS, _LOOKALIKES = 0.6, 0.15, 0.22  # shares of a batch; the rest are scenes


class Batches:
    """`faces` are groups of examples, which are drawn by their `shares`."""

    def __init__(
        self,
        faces: Sequence[Sequence[Example]],
        shares: Sequence[float],
        lookalikes: Sequence[Example],
        scenes: Sequence[np.ndarray],
    ) -> None:
        self._faces, self._shares = faces, np.cumsum(shares) / sum(shares)
        self._lookalikes, self._scenes = lookalikes, scenes

    def draw(self, size: int, random: Generator) -> dict[str, np.ndarray]:
        columns = zip(*(self._sample(random) for _ in range(size)), strict=True)
        image, landmarks, pose, is_face = (np.array(x, np.float32) for x in columns)
        return {"image": image, "landmarks": landmarks, "pose": pose, "is_face": is_face}

    def _sample(self, random: Generator) -> tuple[np.ndarray, np.ndarray, list[float], bool]:
        example = _pick(self._faces[self._shares.searchsorted(random.random())], random)
        window = _jittered(_ROUGH if random.random() < 0.45 else _CLOSE, random)
        is_face = (kind := random.random()) < _FACES
        if _FACES <= kind < _FACES + _WRONG_WINDOWS:
            window = _wrong(window, random)
        elif not is_face:
            example = _pick(self._lookalikes, random)
        image, landmarks = self._scene(random), window.from_photo(example.landmarks)
        if kind < _FACES + _WRONG_WINDOWS + _LOOKALIKES:
            *_, alpha = cv2.split(crop := window.crop(example.canvas, SIZE))
            share = alpha / np.float32(255)
            image = cv2.blendLinear(cv2.cvtColor(crop, cv2.COLOR_RGBA2RGB), image, share, 1 - share)
        # Things get a face's covers and crops too, or those would give faces away.
        points = ((landmarks if is_face else _MEAN_FACE) + 0.5) * SIZE - 0.5
        image = _cropped(
            _photographed(self._covered(image, points, random), random), points, random
        )
        if random.random() < 0.5:
            return image, landmarks, [example.yaw, example.pitch], is_face
        mirrored = landmarks[list(alignment.MIRRORED_ORDER)] * [-1, 1]
        return image[:, ::-1], mirrored, [-example.yaw, example.pitch], is_face

    def _scene(self, random: Generator) -> np.ndarray:
        if random.random() < 0.25:
            colour = random.uniform(0, 255) + random.normal(0, 20, 3)
            return np.full((SIZE, SIZE, 3), colour.clip(0, 255), np.uint8)
        scene = _pick(self._scenes, random)
        side = min(scene.shape[:2]) * random.uniform(0.1, 0.7)
        y, x = random.uniform(0.7 * side, np.array(scene.shape[:2]) - 0.7 * side + 1)
        window = Window(complex(x, y), cmath.rect(side, random.uniform(0, 7)))
        return alignment.warp(scene, window.matrix(SIZE), SIZE)

    def _covered(self, image: np.ndarray, points: np.ndarray, random: Generator) -> np.ndarray:
        """Sometimes with sunglasses, a face mask, or anything else in front."""
        if (kind := random.random()) > 0.25:
            return image
        mask, height = np.zeros((SIZE, SIZE), np.uint8), np.linalg.norm(alignment.face_axis(points))
        cover, roll = self._scene(random), np.degrees(alignment.roll(points))
        shapes: list[tuple]  # ellipses: a centre, an extent in eye-to-mouth distances, an angle
        if kind < 0.06:
            cover, shapes = cover // 4, [(eye, (0.8, 0.62), roll) for eye in points[:2]]
        elif kind < 0.1:
            shapes = [(points[2:].mean(0), (1.7, 1.3), roll)]
        else:
            shapes = [
                (random.uniform(0, SIZE, 2), random.uniform(0.3, 1.6, 2), random.uniform(0, 180))
            ]
        for centre, extent, angle in shapes:
            axes = np.multiply(extent, height * random.uniform(0.8, 1.2))
            cv2.ellipse(mask, (centre.tolist(), axes.tolist(), angle), 255, -1, cv2.LINE_AA)
        share = mask / np.float32(255)
        return cv2.blendLinear(cover, image, share, 1 - share)


def _pick[Item](items: Sequence[Item], random: Generator) -> Item:
    return items[int(random.integers(len(items)))]


def _jittered(spreads: tuple[float, float, float], random: Generator) -> Window:
    (shift, zoom, turn), (x, y, z, angle) = spreads, random.normal(size=4).clip(-2.3, 2.3)
    side = USUAL_WINDOW.side * cmath.exp(
        complex(zoom * z, min(max(turn * angle, -_MAX_TURN), _MAX_TURN))
    )
    return Window(USUAL_WINDOW.centre + shift * side * complex(x, y), side)


def _wrong(window: Window, random: Generator) -> Window:
    """On a face that lies on its side or its head, or else on a part of one, such as an ear."""
    if random.random() < 0.55:
        angle = random.uniform(_MIN_WRONG_TURN, 2 * np.pi - _MIN_WRONG_TURN)
        return Window(window.centre, cmath.rect(abs(window.side), angle))
    away, angle = random.uniform(0, 0.7), random.integers(4) * np.pi / 2
    zoom = random.uniform(0.15, 0.3 + away * 0.7)
    shift = cmath.rect(away * abs(USUAL_WINDOW.side), random.uniform(0, 7))
    return Window(USUAL_WINDOW.centre + shift, cmath.rect(zoom, angle) * window.side)


def _photographed(image: np.ndarray, random: Generator) -> np.ndarray:
    light = np.exp(0.5 * random.random() ** 2 * clouds(SIZE, (3, 3), random))
    (view,) = colours.recolour([image * cv2.merge([light / 255] * 3)], random)
    if random.random() < 0.15:
        view = cv2.transform(view, np.full((3, 3), 1 / 3))
    if random.random() < 0.1:
        view *= random.uniform(0.1, 0.5)
    return camera.degrade(to_bytes(view), random)


def _cropped(image: np.ndarray, points: np.ndarray, random: Generator) -> np.ndarray:
    """Often black beyond the edges of a tight photo, which may even cut the face."""
    if random.random() < 0.4:
        margins = random.uniform(0.04, 0.5, (2, 2)) * SIZE
        if random.random() < 0.15:
            side, axis = random.integers(2, size=2)
            margins[side, axis] = 2 - random.uniform(0, 0.45) * np.ptp(points[:, axis])
        (left, top), (right, bottom) = points.min(0) - margins[0], points.max(0) + margins[1]
        photo = ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top)
        corners = cv2.boxPoints((*photo, random.normal(0, 12))).round().astype(np.int32)
        return image * cv2.fillConvexPoly(np.zeros_like(image), corners, (1, 1, 1))
    return image

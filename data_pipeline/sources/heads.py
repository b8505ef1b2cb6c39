"""Small 3D heads, ray-traced from ellipsoids, with exact landmarks.

Head space is in pixels of the 160 px picture: x to the right, y down, z towards the camera.
"""

import cv2
import numpy as np

SIZE = 160
_CENTRE = (SIZE - 1) / 2
_LIGHT = np.array([0, -0.35, 0.94])


class Head:
    """The same number always gives the same person."""

    def __init__(self, number: int) -> None:
        uniform = np.random.default_rng(number).uniform
        self.gender = "male" if number % 2 else "female"
        self._radii = np.array([uniform(40, 50), uniform(60, 67), uniform(46, 52)])
        self._eye = np.array([uniform(17, 22), uniform(-14, -10)])
        self._mouth = np.array([uniform(11, 17), uniform(31, 35)])
        self._nose_radii = np.array([uniform(5, 8), uniform(10, 13), uniform(9, 15)])
        self._nose = self._on_face(0, 11)
        self._eye_size, self._lip_height = uniform(6.5, 9), uniform(3, 5.5)
        self._hairline, self._brow = uniform(-44, -30), uniform(1.2, 3)
        self._skin = np.array([1, uniform(0.72, 0.82), uniform(0.55, 0.7)]) * uniform(110, 250)
        self._hair = np.array([1, uniform(0.5, 0.9), uniform(0.2, 0.6)]) * uniform(15, 200)
        self._iris, self._background = uniform(20, 150, 3), uniform(130, 235, 3)
        self._bearded = self.gender == "male" and uniform() < 0.5

    def _on_face(self, x: float, y: float) -> np.ndarray:
        depth = np.sqrt(1 - (x / self._radii[0]) ** 2 - (y / self._radii[1]) ** 2)
        return np.array([x, y, self._radii[2] * depth])

    def landmarks(self, yaw: float) -> np.ndarray:
        eyes, mouth = (
            [self._on_face(side * x, y) for side in (-1, 1)] for x, y in (self._eye, self._mouth)
        )
        tip = self._nose + [0, 0, self._nose_radii[2]]
        return self._project(np.array([*eyes, tip, *mouth]), yaw)

    def _project(self, points: np.ndarray, yaw: float) -> np.ndarray:
        return (points @ _turn(yaw).T)[:, :2] + [_CENTRE + self._shift(yaw), _CENTRE - 10]

    def _shift(self, yaw: float) -> float:
        """Keeps the face, not the skull, in the middle of the picture."""
        return float(-42 * np.sin(np.radians(yaw)))

    def draw(self, yaw: float) -> np.ndarray:
        """An RGB picture with the nose turned `yaw` degrees to its right."""
        y, x = np.indices((SIZE, SIZE), np.float32) - _CENTRE
        origin = np.dstack([x - self._shift(yaw), y + 10, 0 * x]) @ _turn(yaw)
        towards_camera = _turn(yaw)[2]
        width, long_hair = self._radii[0], 25 * (self.gender == "female")
        parts: list[tuple] = [
            ((0, 0, 0), self._radii, None),
            (self._nose, self._nose_radii, self._skin * [1, 0.92, 0.9]),
            *(((side * width, 0, -4), (5, 12, 7), self._skin * 0.9) for side in (-1, 1)),
            ((0, 80, -10), (26, 60, 26), self._skin * 0.8),
            ((0, long_hair - 18, -16), (width + 4 + long_hair / 3, 54 + long_hair, 44), self._hair),
        ]
        picture = np.full((SIZE, SIZE, 3), self._background)
        nearest = np.full((SIZE, SIZE), -np.inf)
        for centre, radii, colour in parts:
            start, step = (origin - centre) / radii, towards_camera / radii
            a, b = step @ step, start @ step
            discriminant = b**2 - a * ((start**2).sum(-1) - 1)
            depth = (np.sqrt(np.maximum(discriminant, 0)) - b) / a
            seen = (discriminant > 0) & (depth > nearest)
            nearest[seen] = depth[seen]
            points = origin[seen] + depth[seen, None] * towards_camera
            normals = (points - centre) / np.square(radii) @ _turn(yaw).T
            shade = 0.6 + 0.4 * normals @ _LIGHT / np.linalg.norm(normals, axis=1)
            picture[seen] = shade[:, None] * (self._paint(points) if colour is None else colour)
        return cv2.GaussianBlur(picture, (3, 3), 0.7).round().astype(np.uint8)

    def _paint(self, points: np.ndarray) -> np.ndarray:
        x, y, z = abs(points[:, 0]), points[:, 1], points[:, 2]

        def spot(left: float, top: float, width: float, height: float) -> np.ndarray:
            return (((x - left) / width) ** 2 + ((y - top) / height) ** 2 < 1) & (z > 0)

        (eye_x, eye_y), (mouth_width, mouth_y) = self._eye, self._mouth
        colours = np.tile(self._skin, (len(points), 1))
        for where, colour in [
            ((y < self._hairline + x**2 / 120) | ((z < -10) & (y < 30)), self._hair),
            ((y > 42 - x**2 / 70) & (z > 0) & self._bearded, self._hair),
            (spot(eye_x, eye_y - 10, self._eye_size + 2, self._brow), self._hair * 0.6),
            (spot(eye_x, eye_y, self._eye_size, self._eye_size * 0.55), 245),
            (spot(eye_x, eye_y, 3.8, 3.8), self._iris),
            (spot(eye_x, eye_y, 1.6, 1.6), 10),
            (spot(0, mouth_y, mouth_width, self._lip_height), self._skin * [0.85, 0.5, 0.55]),
            (spot(0, mouth_y, mouth_width, 0.8), self._skin * 0.3),
        ]:
            colours[where] = colour
        return colours


def _turn(yaw: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(yaw)), np.sin(np.radians(yaw))
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])

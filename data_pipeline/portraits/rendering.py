"""Views of a bust. All that varies between them is drawn from the caller's generator."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.faces import alignment
from data_pipeline.portraits import lighting, rasterizer, shader, space
from data_pipeline.portraits.bust import GRAIN_SCALE, Bust, Paint

# From five landmarks, in any unit, and a size, to the 2x3 matrix that puts them in the picture.
Framing = Callable[[np.ndarray, int], np.ndarray]

_MIN_RASTER = 256  # views are drawn at twice their size, or at this, and then reduced
_NEAREST, _FARTHEST = 70, 400  # the camera's distance
_MAX_TWIST = 35  # degrees between the head and the shoulders


class Surface(NamedTuple):
    """Where a view shows each vertex, as (x, y) in its pixels and a depth."""

    points: np.ndarray
    twins: np.ndarray  # the same for each vertex's mirror image on the other side of the head
    depths: np.ndarray  # of the nearest surface, at a whole multiple of the view's size


class View(NamedTuple):
    image: np.ndarray  # RGB uint8; it has a meaning only where `person` is above 0
    person: np.ndarray  # from 0 to 1: the matte of the whole bust
    head: np.ndarray  # the same for the head and its hair
    landmarks: np.ndarray
    surface: Callable[[], Surface] | None = None  # a render's

    def over(self, background: np.ndarray) -> np.ndarray:
        """The view in front of an RGB uint8 picture or colour."""
        background = np.ascontiguousarray(np.broadcast_to(background, self.image.shape), np.uint8)
        return cv2.blendLinear(self.image, background, self.person, 1 - self.person)


def portrait(bust: Bust, size: int = 128, framing: Framing = alignment.alignment_matrix) -> View:
    """The photo itself. Its `head` is all of the person."""
    landmarks = space.to_pixels(bust.landmarks[:, :2], len(bust.photo))
    matrix = framing(landmarks, size)
    image, matte = (
        alignment.warp(x, matrix, size, cv2.BORDER_REPLICATE) for x in (bust.photo, bust.matte)
    )
    person = matte / np.float32(255)
    return View(image, person, person, alignment.transform(landmarks, matrix).astype(np.float32))


def render(
    bust: Bust,
    yaw: float,
    pitch: float,
    random: Generator,
    size: int = 128,
    framing: Framing = alignment.alignment_matrix,
) -> View:
    """The head at `yaw` and `pitch`, in degrees from facing the camera; see `space.rotation`."""
    paint = Paint(*bust.paint / np.float32(255))
    upright = _upright(bust, random)
    twist = np.clip(yaw * random.uniform(-0.1, 0.5), -_MAX_TWIST, _MAX_TWIST)
    distance = 1 / random.uniform(1 / _FARTHEST, 1 / _NEAREST)

    def turn(points: np.ndarray) -> np.ndarray:
        turned = points @ space.rotation(yaw, pitch).T
        shoulders = points[:-5] @ space.rotation(yaw - twist, 0.3 * pitch).T
        turned[:-5] = space.mix(shoulders, turned[:-5], paint.head)
        return turned

    turned = turn(upright)
    centre = turned[-5:].mean(0) * np.array([1, 1, 0], np.float32)  # the camera looks at the face
    landmarks = space.project(turned[-5:] - centre, distance)[:, :2] * [1, -1]
    landmarks = alignment.image_left_first(landmarks.astype(float))
    matrix = framing(landmarks, size)

    def in_picture(points: np.ndarray, zoom: int = 1) -> np.ndarray:
        seen = space.project(points[:-5] - centre, distance)
        pixels = alignment.transform(seen[:, :2], (matrix * [1, -1, 1]).astype(np.float32))
        seen[:, :2] = alignment.rescale_landmarks(pixels, zoom)
        return seen

    def surface() -> Surface:
        twins = turn(upright * np.array([-1, 1, 1], np.float32))
        return Surface(in_picture(turned), in_picture(twins), depths)

    table = _shading_table(bust, paint, upright[:-5], turned[:-5], random)
    samples = max(2, _MIN_RASTER // size)
    points = in_picture(turned, samples)
    depths, nearest, weights = rasterizer.rasterize(points, bust.triangles, samples * size)
    tiles = np.pad(bust.grains / np.float32(128) - 1, [(0, 1), (0, 1), (0, 0)], "wrap")
    planes = shader.shade(table, bust.triangles, nearest, weights, bust.photo, tiles, samples)
    *colours, cover, head, hair, strands = planes
    # Colours reach a little past the outline, so that the matte can be soft.
    *spilt, total = (x + 0.01 * cv2.blur(x, (3, 3)) for x in (*colours, head, cover + 1e-9))
    *colours, head = (x / total for x in spilt)
    image = cv2.convertScaleAbs(cv2.merge(colours))
    person = _frayed(cover, hair, strands, np.hypot(*matrix[0, :2]))
    head = person * space.smoothstep(head, 0.6, 0.9)
    landmarks = alignment.transform(landmarks, matrix).astype(np.float32)
    return View(image, person, head, landmarks, surface)


def _shading_table(
    bust: Bust, paint: Paint, upright: np.ndarray, turned: np.ndarray, random: Generator
) -> np.ndarray:
    """The shader's table of vertices."""
    face = (paint.skin + paint.beard) * (upright[:, 2] > 5)
    gains, shine = lighting.illuminate(turned, bust.triangles, face, random)
    # A camera's curve rolls off towards white, so light skin gains less than dark.
    gains /= 1 + np.maximum(gains - 1, 0) * np.maximum(paint.red, paint.blue)
    columns = [
        *space.to_pixels(bust.vertices[:, :2], len(bust.photo)).T,
        *_grain_places(upright, random),
        *gains * paint.seen,
        *gains * paint[:3] * (255 * (1 - paint.seen)),
        *(paint.skin, paint.beard, paint.hair),
        255 * shine * (1 - 0.7 * paint.hair),
        *[paint.head] * 2,
    ]
    return cv2.transpose(np.array(columns, np.float32))


def _upright(bust: Bust, random: Generator) -> np.ndarray:
    """The vertices and then the five landmarks, facing the camera.

    One photo leaves depth in doubt, so each view guesses again, a little. A network that saw
    only one guess for each person would learn to know people by it.
    """
    points = np.vstack([bust.vertices, bust.landmarks])
    x, y, z = points.T
    bumps = cv2.resize(random.normal(0, 0.11, (1, 10)), (64, 1), interpolation=cv2.INTER_CUBIC)
    profile = np.interp(y, np.linspace(-10, 10, 64), bumps[0])
    nose_x, nose_y, _ = bust.landmarks[2]
    nose = np.exp(-np.square((x - nose_x) / 1.3) - np.square((y - nose_y - 0.4) / 1.6))
    front = space.smoothstep(z, 4, 10)
    z += front * (profile + random.normal(0, 0.16) * nose)
    z += random.normal(0, 0.06) * (z - space.EYE_DEPTH)
    return (space.unproject(points) - bust.pose[:, 3]) @ np.linalg.inv(bust.pose[:, :3]).T


def _grain_places(upright: np.ndarray, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Grain is laid on from the side, where the photo is of least use."""
    x, y, z = upright.T
    across, down = random.uniform(0, 20, 2).tolist()
    down_the_side = 0.5 * abs(x) - y
    sweep = random.uniform(0, 0.7) * down_the_side + 0.5 * np.sin(0.5 * y + 0.3 * z + across)
    return GRAIN_SCALE * (z + sweep + across), GRAIN_SCALE * (down_the_side + down)


def _frayed(covered: np.ndarray, hair: np.ndarray, strands: np.ndarray, scale: float) -> np.ndarray:
    """The matte, with the outline of the hair thinned out along its strands."""
    depth = cv2.blur(covered, (int(0.9 * scale) | 1,) * 2)
    wisps = space.smoothstep(depth + 0.8 * np.clip(strands, -0.2, 0.2), 0.45, 0.84)
    return cv2.GaussianBlur(covered - hair * (1 - wisps), (3, 3), 0.5).clip(0, 1)

"""Sunglasses and face masks on a bust. Few portraits have them, and a frontal should keep them."""

import dataclasses

import cv2
import numpy as np
from numpy.random import Generator

from data_pipeline.augmentation.pixels import clouds
from data_pipeline.portraits import parts, space
from data_pipeline.portraits.bust import Bust, Paint

_MASK_COLOURS = [(0.55, 0.75, 0.88), (0.9, 0.9, 0.9), (0.1, 0.1, 0.11)]


def with_sunglasses(bust: Bust, random: Generator) -> Bust:
    eyes = bust.landmarks[:2]
    x, y = _places(bust, eyes.mean(0) - [0, random.uniform(0, 0.5), 0])
    width, height, squareness, rim = random.uniform([2.5, 1.7, 2, 0.04], [3.1, 2.5, 4, 0.2])
    across = abs(abs(x) - width - 0.55) / width
    radius = (across**squareness + abs(y / height) ** squareness) ** (1 / squareness)
    bridge = space.smoothstep(abs(y - 0.5 * height), rim + 0.25, rim + 0.1) * (abs(x) < 1.5)
    cover = np.maximum(space.smoothstep(radius, 1.03, 0.97), bridge)
    lens = space.smoothstep(radius, 1.02 - rim, 0.97 - rim)
    frame = random.uniform(0.02, 0.1 if random.random() < 0.7 else 0.7) * random.uniform(0.7, 1, 3)
    sheen = np.exp(0.4 * clouds(len(x), (20, 14), random) - random.uniform(0, 0.25) * y.clip(-3, 3))
    glass = random.uniform(0.02, 0.16) * random.uniform(0.6, 1, 3) * sheen[..., None]
    glass += bust.photo / 255 * max(random.uniform(-0.3, 0.2), 0)
    colours = space.mix(np.broadcast_to(frame, glass.shape), glass, lens)
    front = eyes[:, 2].mean() + 2 - 0.04 * x**2
    bust = _covered(bust, cover, colours, front)

    beside = bust.vertices[(abs(bust.vertices[:, 1:] - [eyes[0, 1], 3]) < 1.2).all(1)]
    temples = beside[[beside[:, 0].argmin(), beside[:, 0].argmax()]]
    corners = eyes + [[-1.7, 0, 0.8], [1.7, 0, 0.8]]
    body = parts.Part(bust.vertices, bust.triangles, bust.paint / 255)
    whole = parts.join([body, *parts.arms(corners, temples, 0.1 + 1.8 * rim, frame)])
    return dataclasses.replace(
        bust,
        vertices=whole.vertices.astype(np.float32),
        triangles=whole.triangles.astype(np.uint16),
        paint=np.round(whole.paint * 255).astype(np.uint8),
    )


def with_mask(bust: Bust, random: Generator) -> Bust:
    nose, size = bust.landmarks[2], len(bust.photo)
    x, y = _places(bust, nose)
    is_face = (bust.vertices[:, 2] > 3) & (Paint(*bust.paint).head > 245)
    face = space.blur(space.outline(bust.vertices[is_face & (bust.vertices[:, 1] < 2)], size), 0.08)
    top = random.uniform(1, 2.2) - 0.25 * np.minimum(abs(x), 5)
    cover = face * space.smoothstep(y - top, 0.1, -0.1)
    colour = np.vstack([_MASK_COLOURS, random.uniform(0.1, 0.8, 3)])[random.integers(4)]
    pleats = random.uniform(0, 0.16) * ((y - 0.03 * x**2) / random.uniform(1.5, 2.5) % 1)
    shade = 1 - pleats + 0.025 * y - 0.004 * x**2 + 0.03 * clouds(size, (24, 16), random)
    front = nose[2] + 0.1 - 0.11 * x**2 - np.where(y > 0, 0.3, 0.035) * y**2
    return _covered(bust, cover, np.multiply.outer(shade, colour), front)


def _places(bust: Bust, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel of the canvas, in centimetres to the right of `origin` and above it."""
    steps = ((np.arange(len(bust.photo)) + 0.5) / len(bust.photo) - 0.5) * space.CANVAS
    x, y = np.meshgrid(steps - origin[0], -steps - origin[1])
    return x.astype(np.float32), y.astype(np.float32)


def _covered(bust: Bust, cover: np.ndarray, colours: np.ndarray, front: np.ndarray) -> Bust:
    """Paints the `cover` canvas in `colours`, and draws the surface there out to `front`."""
    cover, colours = cover.astype(np.float32), (255 * colours.clip(0, 1)).astype(np.uint8)
    vertices, paint = bust.vertices.copy(), Paint(*bust.paint.astype(np.float32))
    share = space.look_up(cover, vertices) * space.smoothstep(vertices[:, 2], 1.5, 3)
    share *= paint.head / 255
    gap = space.look_up(front.astype(np.float32), vertices) - vertices[:, 2]
    vertices[:, 2] += share * gap.clip(0, 3)
    for field, value in zip(paint[:3], space.look_up(colours, vertices).T, strict=True):
        field += share * (value - field)
    for grain in (paint.beard, paint.hair):
        grain *= 1 - share
    photo = cv2.blendLinear(colours, bust.photo, cover, 1 - cover)
    return dataclasses.replace(
        bust, photo=photo, vertices=vertices, paint=np.array(paint, np.uint8)
    )

"""What the landmark network learns from: rendered heads, real photos, and things."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tensorflow as tf

from data_pipeline import sources
from data_pipeline.augmentation.pixels import to_bytes
from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from data_pipeline.faces.detection.detector import Detector
from data_pipeline.faces.detection.mtcnn import CELL
from data_pipeline.faces.detection.proposals import Proposer
from data_pipeline.faces.detection.windows import FACE_WINDOW, Pyramid
from data_pipeline.parallel import ordered_map
from data_pipeline.portraits import poses, rendering, space
from data_pipeline.portraits.bust import Bust
from data_pipeline.reading import images
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from data_pipeline.sources.listing import RENDERED, Photo, SourceConfig
from tpgan.landmarks.windows import Window

CANVAS, CANVAS_SPAN = 144, 5.0  # an example's side in pixels, and in eye-to-mouth distances
CENTRE = complex(CANVAS - 1, CANVAS - 1) / 2
USUAL_WINDOW = Window(CENTRE, CANVAS * FACE_WINDOW / CANVAS_SPAN)
_SCENE_SIZE = 768
_MAX_YAW_GAP = 45
_LOOKALIKE_SCORE = 1e-4  # so low that the teacher reports whatever it hesitates over


class Example(NamedTuple):
    """Something in the middle of a canvas. A face is upright, and fills `USUAL_WINDOW`."""

    canvas: np.ndarray  # RGBA uint8
    landmarks: np.ndarray = np.zeros((5, 2))
    yaw: float = 0
    pitch: float = 0


def from_portraits(dataset: Dataset, views: int) -> tuple[list[Example], list[Example]]:
    """That many renders of each training person, and each one's portrait."""

    def turn(numbered: tuple[int, bytes]) -> list[Example]:
        random, bust = np.random.default_rng(numbered[0]), Bust.from_bytes(numbered[1])
        # Profiles are the hardest, so they come most often.
        yaws = poses.MAX_YAW * random.random(views) ** 0.6 * random.choice([-1, 1], views)
        examples = [
            _from_view(rendering.portrait(bust, CANVAS, _framing), *space.angles(bust.pose))
        ]
        examples[0].canvas[..., 3] = 255  # with its own background
        for yaw, pitch in zip(yaws, random.normal(0, 16, views).clip(-40, 40), strict=True):
            view = rendering.render(bust, yaw, pitch, random, CANVAS, _framing)
            examples.append(_from_view(view, yaw, pitch))
        return examples

    people = list(ordered_map(turn, enumerate(Loader(dataset, CANVAS).busts("train"))))
    return [x for person in people for x in person[1:]], [person[0] for person in people]


def _framing(landmarks: np.ndarray, size: int) -> np.ndarray:
    return _widened(Window.around(landmarks)).matrix(size)


def _from_view(view: rendering.View, yaw: float, pitch: float) -> Example:
    return Example(np.dstack([view.image, to_bytes(view.person)]), view.landmarks, yaw, pitch)


def from_photos(config: SourceConfig, teacher: Detector) -> list[Example]:
    """A source's training photos, with the teacher's landmarks and any yaw that the source has."""

    def label(photo: Photo) -> Example | None:
        image = photo.read(photo.path)
        faces = teacher.detect(image, largest_only=True)
        if not faces:
            return None
        face = faces[0]
        yaw = face.yaw if photo.yaw is None or config.source == RENDERED else photo.yaw
        if abs(yaw - face.yaw) > _MAX_YAW_GAP or abs(face.roll) > 45:  # the teacher is wrong
            return None
        window = Window.around(face.landmarks)
        landmarks = alignment.transform(face.landmarks, _framing(face.landmarks, CANVAS))
        return Example(_canvas(image, window), landmarks, yaw, face.pitch)

    photos = [x for x in sources.list_photos(config).photos if x.split == "train"]
    return list(filter(None, ordered_map(label, photos)))


def gather_scenes(folders: Sequence[str]) -> list[np.ndarray]:
    """Pictures without faces, at a size that is quick to search, and a tenth as many drawn ones."""
    paths = [path for folder in folders for path in images.walk(Path(folder))]
    if not paths:
        raise InputError(f"--scenes: {', '.join(folders)} holds no pictures; check the path.")
    scenes = []
    for photo in map(images.read_image, paths):
        zoom = min(_SCENE_SIZE / max(photo.shape), 1)
        scenes.append(cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
    return [*scenes, *_draw_scenes(len(scenes) // 10 + 1)]


def _draw_scenes(count: int) -> Iterator[np.ndarray]:
    """Letters, lines and boxes, which photos of nature lack."""
    for random in map(np.random.default_rng, range(count)):
        scene = np.full((_SCENE_SIZE // 2, _SCENE_SIZE // 2, 3), random.integers(256), np.uint8)
        for _ in range(random.integers(30, 200)):
            colour = (random.choice([0, 128, 255]) + random.normal(0, 30, 3)).tolist()
            start = random.integers(-40, len(scene), 2)
            size, font = random.uniform(0.5, 1.6) ** 3, int(random.integers(8))
            end, pen = start + random.integers(-40, 80, 2), int(random.integers(1, 4))
            if (kind := random.random()) < 0.7:
                text = random.integers(48, 123, 6, np.uint8).tobytes().decode()
                cv2.putText(scene, text, start.tolist(), font, size, colour, pen)
            else:
                draw = cv2.rectangle if kind < 0.85 else cv2.line
                draw(scene, start.tolist(), end.tolist(), colour, pen**2)
        yield cv2.GaussianBlur(scene, (0, 0), random.uniform(0.3, 1.5))


def lookalikes(scenes: Sequence[np.ndarray], teacher: Detector | None) -> list[Example]:
    """What MTCNN, and the teacher if there is one, could take for a face in the scenes."""
    propose = Proposer()

    def search(scene: np.ndarray) -> list[Example]:
        longest = max(scene.shape)
        scales = np.geomspace(CELL / longest, min(200 / longest, 0.5), 8, dtype=np.float32)
        found = propose(Pyramid.of(tf.constant(scene)), tf.constant(scales), tf.range(4))
        windows = list(map(Window, *(x.numpy()[:12].tolist() for x in found), strict=True))
        if teacher:
            faces = teacher.detect(scene, min_score=_LOOKALIKE_SCORE)
            windows += [Window.around(face.landmarks) for face in faces] * 2
        return [Example(_canvas(scene, window)) for window in windows]

    return [example for found in ordered_map(search, scenes) for example in found]


def _widened(window: Window) -> Window:
    return Window(window.centre, window.side * CANVAS_SPAN / FACE_WINDOW)


def _canvas(image: np.ndarray, window: Window) -> np.ndarray:
    """The window with its surroundings, transparent outside the photo."""
    with_alpha = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
    return alignment.warp(with_alpha, _widened(window).matrix(CANVAS), CANVAS)

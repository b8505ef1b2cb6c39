"""New people from two real ones, combined view by view. Neither paper does this.

Shape and colour are blended. Detail comes from one person at a time, in horizontal bands, since a
blend of details is a blur. A band is the same part of the face in every view.
"""

import cv2
import numpy as np

from data_pipeline.faces import alignment
from data_pipeline.faces.geometry import Faces, pixel_grid

_SEAMS = (0.1, 0.42, 0.6, 0.83)  # between hair, eyes, nose, mouth and chin, as shares of the height
_REACH = 0.15  # how far a landmark drags the pixels around it, as a share of the image
_MISMATCH = 48  # levels; two views that differ by more would not make a face


def morph(
    ours: list[Faces], theirs: list[Faces], random: np.random.Generator, face_only: bool = False
) -> tuple[list[Faces], float]:
    """Each uint8 view of one person, mixed in the same way with that view of another.

    Also the other person's share of the mix, from 0 to 1: the mean over shape, colour and detail.
    """
    size = len(ours[0].images)
    heights = np.linspace(0, 1, size, dtype=np.float32)[:, None, None]
    edges = np.add.outer(_SEAMS, [-0.04, 0.04]).ravel()
    owners = np.repeat(random.random(len(_SEAMS) + 1) < 0.4, 2)[1:-1]
    detail = np.interp(heights, edges, owners).astype(np.float32)
    # Below zero they exaggerate, so that new people are no more average than real ones.
    shape, colour = random.uniform((-0.3, -0.2), 0.6).tolist()
    colour *= not face_only  # or the face would not match its neck
    mixed, window = [], (size // 8 | 1,) * 2
    for a, b in zip(ours, theirs, strict=True):
        flow, reach = _flow(a, b), _face_mask(a) if face_only else np.float32(1)
        first = _sample(a.images, -shape * reach * flow).astype(np.float32)
        difference = reach * (_sample(b.images, (1 - shape * reach) * flow) - first)
        if difference[::2, ::2, 1].std() > _MISMATCH:
            return ours, 0.0
        tint = cv2.blur(cv2.blur(difference, window), window)
        image = np.clip(first + colour * tint + detail * (difference - tint) + 0.5, 0, 255)
        landmarks = a.landmarks + shape * (b.landmarks - a.landmarks)
        mixed.append(Faces(image.astype(np.uint8), landmarks))
    return mixed, (max(shape, 0) + max(colour, 0) + float(detail.mean())) / 3


def morph_within_heads(
    ours: list[Faces], theirs: list[Faces], random: np.random.Generator
) -> list[Faces]:
    """The same for RGBA heads. They keep their hair, since a blend of two would be a haze."""
    window, corner = alignment.face_window(), np.array(alignment.FACE_CORNER, np.float32)
    faces, others = ([Faces(x[window], points - corner) for x, points in y] for y in (ours, theirs))
    heads = []
    for head, face in zip(ours, morph(faces, others, random, face_only=True)[0], strict=True):
        heads.append(Faces(head.images.copy(), face.landmarks + corner))
        heads[-1].images[window] = face.images
    return heads


def _face_mask(face: Faces) -> np.ndarray:
    size = len(face.images)
    mask, hull = np.zeros((size, size), np.float32), cv2.convexHull(face.landmarks.astype(np.int32))
    cv2.polylines(cv2.fillConvexPoly(mask, hull, 1), [hull], True, 1, size // 3)
    return cv2.blur(mask, (size // 6 | 1,) * 2)[..., None]


def _flow(a: Faces, b: Faces) -> np.ndarray:
    """From each pixel of `a` to its match in `b`: by the landmarks, then by optical flow."""
    size = len(a.images)
    coarse = pixel_grid(size)[4::8, 4::8, None]
    pull = np.exp(-np.square(coarse - a.landmarks).sum(-1) / (_REACH * size) ** 2) + 1e-3
    guess = pull / pull.sum(-1, keepdims=True) @ (b.landmarks - a.landmarks)
    greys = (cv2.equalizeHist(cv2.cvtColor(x.images, cv2.COLOR_RGB2GRAY)) for x in (a, b))
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    matcher.setGradientDescentIterations(8)
    matcher.setVariationalRefinementIterations(2)
    flow = matcher.calc(*greys, cv2.resize(guess, (size, size)))
    return cv2.GaussianBlur(flow, (0, 0), size / 22)


def _sample(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    places = pixel_grid(len(image)) + flow
    return cv2.remap(image, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

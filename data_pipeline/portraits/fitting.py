"""From a portrait to a bust, or to the reason why it cannot serve."""

import cv2
import numpy as np

from data_pipeline.errors import NoFaceError, PhotoError
from data_pipeline.faces import alignment
from data_pipeline.faces.detection.detector import Detector
from data_pipeline.portraits import mediapipe, painting, parts, space
from data_pipeline.portraits.bust import Bust
from data_pipeline.portraits.hair import grow_hair
from data_pipeline.portraits.shape import fit_face
from data_pipeline.portraits.template import Template

MAX_YAW, MAX_PITCH = 13, 20
MIN_FACE = 28  # pixels from the eyes to the mouth
_SECOND_FACE = 0.5  # as a share of the first one's height; a smaller face is background
_MIN_LOGIT = 5
_MAX_DISAGREEMENT = 0.18  # between the mesh and the landmarks, in lengths from eyes to mouth
_MIN_SHOWN = 0.95  # the share of the face that must be in the photo, and be a person's
_SCENERY_SIZE = 128


def sole_face(detector: Detector, photo: np.ndarray, name: object) -> np.ndarray:
    """The landmarks of the one person whom a portrait shows."""
    faces = detector.detect_down_to(photo, _SECOND_FACE)
    if not faces:
        raise NoFaceError(name)
    if len(faces) > 1 and faces[1].size > _SECOND_FACE * faces[0].size:
        raise PhotoError(name, "several faces")
    return faces[0].landmarks


class Fitter:
    """Safe to share between threads. It keeps up to `detail` pixels from the eyes to the mouth."""

    def __init__(self, detail: float = 96) -> None:
        self._detail = detail
        self._networks, self._template = mediapipe.MediaPipe(), Template()

    def fit(self, photo: np.ndarray, landmarks: np.ndarray, name: object = "portrait") -> Bust:
        """Raises a PhotoError under `name` if the photo cannot serve."""
        height = float(np.linalg.norm(alignment.face_axis(landmarks)))
        if height < MIN_FACE:
            raise PhotoError(name, f"tiny: under {MIN_FACE} px from the eyes to the mouth")
        turned = PhotoError(name, f"turned by more than {MAX_YAW} degrees")
        if abs(alignment.estimate_yaw(landmarks)) > 3 * MAX_YAW:  # the mesh would be no guide
            raise turned
        mesh, logit = self._networks.mesh(photo, landmarks)
        five = mediapipe.five_of(mesh[mediapipe.LANDMARKS, :2])
        disagreement = np.linalg.norm(five - landmarks, axis=1).mean() / height
        if logit < _MIN_LOGIT or disagreement > _MAX_DISAGREEMENT:
            raise PhotoError(name, "covered or unclear: its features cannot be traced")

        scale = space.EYES_TO_MOUTH / np.linalg.norm(alignment.face_axis(five))
        eyes = np.array([0, -space.EYE_HEIGHT])
        level = alignment.similarity(alignment.roll(five), scale, five[:2].mean(0), eyes)
        mesh = np.c_[alignment.transform(mesh[:, :2], level) * [1, -1], mesh[:, 2] * scale]
        points = mesh[mediapipe.LANDMARKS]
        vertices, pose = fit_face(self._template, points)
        yaw, pitch = space.angles(pose)
        if abs(yaw) > MAX_YAW:
            raise turned
        if abs(pitch) > MAX_PITCH:
            raise PhotoError(name, f"looks up or down by more than {MAX_PITCH} degrees")

        size = round(space.CANVAS / space.EYES_TO_MOUTH * min(height, self._detail))
        canvas = alignment.warp(photo, _to_canvas(level, size), size, cv2.BORDER_REPLICATE)
        small = cv2.resize(canvas, (painting.SIZE,) * 2, interpolation=cv2.INTER_AREA)
        whole = np.ones(photo.shape[:2], np.uint8)
        matrix = _to_canvas(level, painting.SIZE)
        shown = cv2.warpAffine(whole, matrix, small.shape[:2]).astype(np.float32)
        face = space.outline(mesh, painting.SIZE) > 0
        if shown[face].mean() < _MIN_SHOWN:
            raise PhotoError(name, "the edge of the photo cuts the face")
        matte = self._matte(small, shown)
        if matte[face].mean() < _MIN_SHOWN:
            raise PhotoError(name, "covered or unclear: its outline cannot be traced")
        return self._dress(canvas, small / np.float32(255), matte, shown, mesh, vertices, pose)

    def _matte(self, canvas: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """The one person in the middle. Hair that the photo cuts off ends just past its edge."""
        matte = self._networks.matte(canvas)
        middle = len(matte) // 2
        matte[:middle] *= space.blur(space.shrink(shown, -1.2), 0.3)[:middle]
        _, pieces = cv2.connectedComponents((matte > 0.1).astype(np.uint8))
        return matte * (pieces == pieces[middle, middle])

    def _dress(
        self,
        canvas: np.ndarray,
        small: np.ndarray,
        matte: np.ndarray,
        shown: np.ndarray,
        mesh: np.ndarray,
        vertices: np.ndarray,
        pose: np.ndarray,
    ) -> Bust:
        template, points = self._template, vertices[self._template.landmarks]
        regions = painting.Regions(small, mesh, points)
        hair = grow_hair(template, vertices, matte, regions.skin)
        paint, grains = painting.paint(template, hair, small, matte * shown, regions)
        body = parts.Part(hair.vertices, template.triangles, np.array(paint))
        whole = parts.join([body, parts.teeth(points), *parts.glasses(small, points)])
        background = space.shrink(1 - matte, 1) * shown
        scenery = painting.fill(small, background, space.CANVAS / _SCENERY_SIZE)
        return Bust(
            photo=canvas,
            matte=_bytes(cv2.resize(matte, canvas.shape[:2])),
            known=_bytes(cv2.resize(mediapipe.sure(matte) * shown, canvas.shape[:2])),
            scenery=_bytes(scenery),
            grains=grains,
            vertices=whole.vertices.astype(np.float32),
            triangles=whole.triangles.astype(np.uint16),
            paint=_bytes(whole.paint),
            landmarks=mediapipe.five_of(points),
            pose=pose.astype(np.float32),
        )


def _to_canvas(level: np.ndarray, size: int) -> np.ndarray:
    return level * size / space.CANVAS + [0, 0, (size - 1) / 2]


def _bytes(shares: np.ndarray) -> np.ndarray:
    return np.round(np.clip(shares, 0, 1) * 255).astype(np.uint8)

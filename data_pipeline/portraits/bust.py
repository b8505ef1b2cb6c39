"""A textured 3D bust: all that rendering needs, as plain arrays."""

import dataclasses
import zlib
from typing import NamedTuple

import cv2
import numpy as np
import safetensors.numpy

_STEPS = 500  # to a centimetre, in the 16 bits of a stored coordinate
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)
GRAIN_SCALE = 7.0  # pixels to a centimetre


class Paint(NamedTuple):
    """A surface where the photo does not show it. Each field is from 0 to 1, for each vertex."""

    red: np.ndarray
    green: np.ndarray
    blue: np.ndarray
    seen: np.ndarray  # how much of the colour comes from the photo instead
    skin: np.ndarray  # this and the next two: how much of each grain it has
    beard: np.ndarray
    hair: np.ndarray
    head: np.ndarray  # how much it turns with the head, and not with the shoulders


@dataclasses.dataclass(frozen=True)
class Bust:
    photo: np.ndarray  # the canvas, in RGB
    matte: np.ndarray  # uint8, as large as the photo
    known: np.ndarray  # uint8: where the photo has pixels, and the matte is sure of them
    scenery: np.ndarray  # a small copy of the photo, with the person painted out
    grains: np.ndarray  # uint8 tiles of fine detail around 128, for skin, beard and hair
    vertices: np.ndarray  # [N, 3]: a place on the canvas, and a depth
    triangles: np.ndarray
    paint: np.ndarray  # uint8 [8, N]: the fields of `Paint`
    landmarks: np.ndarray  # [5, 3], like the vertices
    pose: np.ndarray  # the 3x4 matrix from the head's own axes to the portrait's

    def to_bytes(self) -> bytes:
        arrays = vars(self) | {
            "photo": cv2.imencode(".jpg", self.photo[..., ::-1], _JPEG)[1],
            "scenery": cv2.imencode(".jpg", self.scenery[..., ::-1], _JPEG)[1],
            "matte": cv2.imencode(".png", self.matte)[1],
            "known": cv2.imencode(".png", self.known)[1],
            "vertices": np.round(self.vertices * _STEPS).astype(np.int16),
            "triangles": _deflate(np.diff(self.triangles, axis=0, prepend=np.uint16(0))),
            "paint": _deflate(self.paint),
        }
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})

    @classmethod
    def from_bytes(cls, stored: bytes) -> Bust:
        arrays = safetensors.numpy.load(stored)
        for name in ("photo", "scenery"):
            arrays[name] = cv2.imdecode(arrays[name], cv2.IMREAD_COLOR_RGB)
        for name in ("matte", "known"):
            arrays[name] = cv2.imdecode(arrays[name], cv2.IMREAD_GRAYSCALE)
        arrays["vertices"] = arrays["vertices"] / np.float32(_STEPS)
        steps = np.frombuffer(zlib.decompress(arrays["triangles"].data), np.uint16).reshape(-1, 3)
        arrays["triangles"] = steps.cumsum(0, np.uint16)
        paint = np.frombuffer(zlib.decompress(arrays["paint"].data), np.uint8)
        arrays["paint"] = paint.reshape(len(Paint._fields), -1)
        bust = cls(**arrays)
        if bust.triangles.max() >= len(bust.vertices) or len(bust.paint.T) != len(bust.vertices):
            raise ValueError("The mesh is damaged.")  # the rasteriser checks no index
        return bust


def _deflate(array: np.ndarray) -> np.ndarray:
    return np.frombuffer(zlib.compress(array.tobytes(), 3), np.uint8)

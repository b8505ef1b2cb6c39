"""A photo's whole head, with a matte that sets it apart from the background."""

from typing import NamedTuple

import cv2
import numpy as np
import safetensors.numpy

from data_pipeline.faces import alignment
from data_pipeline.faces.alignment import HEAD_SIZE
from data_pipeline.portraits import mediapipe, space
from data_pipeline.portraits.bust import Bust

_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)


class Cutout(NamedTuple):
    image: np.ndarray  # RGB uint8
    matte: np.ndarray  # uint8
    known: np.ndarray  # uint8: where the photo has pixels, and the matte is sure of them
    landmarks: np.ndarray

    @classmethod
    def of_photo(
        cls, photo: np.ndarray, landmarks: np.ndarray, networks: mediapipe.MediaPipe
    ) -> Cutout:
        matrix = alignment.head_matrix(landmarks)
        image = alignment.warp(photo, matrix, HEAD_SIZE, cv2.BORDER_REPLICATE)
        shown = cv2.warpAffine(np.ones(photo.shape[:2], np.uint8), matrix, image.shape[:2])
        matte, points = networks.matte(image), alignment.transform(landmarks, matrix)
        return cls(
            image,
            cv2.convertScaleAbs(matte, alpha=255),
            255 * shown * mediapipe.sure(matte),
            points.astype(np.float32),
        )

    @classmethod
    def of_bust(cls, bust: Bust) -> Cutout:
        landmarks = space.to_pixels(bust.landmarks[:, :2], len(bust.photo))
        matrix = alignment.head_matrix(landmarks)
        image, matte, known = (
            alignment.warp(x, matrix, HEAD_SIZE, cv2.BORDER_REPLICATE)
            for x in (bust.photo, bust.matte, bust.known)
        )
        return cls(image, matte, known, alignment.transform(landmarks, matrix).astype(np.float32))

    def to_bytes(self) -> bytes:
        image = cv2.imencode(".jpg", self.image[..., ::-1], _JPEG)[1]
        masks = cv2.imencode(".png", np.vstack([self.matte, self.known]))[1]
        return safetensors.numpy.save({"image": image, "masks": masks, "landmarks": self.landmarks})

    @classmethod
    def from_bytes(cls, stored: bytes) -> Cutout:
        arrays = safetensors.numpy.load(stored)
        matte, known = np.vsplit(cv2.imdecode(arrays["masks"], cv2.IMREAD_GRAYSCALE), 2)
        return cls(
            cv2.imdecode(arrays["image"], cv2.IMREAD_COLOR_RGB), matte, known, arrays["landmarks"]
        )

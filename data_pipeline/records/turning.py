"""A listed portrait becomes a capture: the portrait with its bust, and views rendered from it."""

import dataclasses

import numpy as np

from data_pipeline.augmentation.pixels import to_bytes
from data_pipeline.errors import PhotoError
from data_pipeline.faces import alignment
from data_pipeline.faces.detection.detector import Detector
from data_pipeline.portraits import samples
from data_pipeline.portraits.bust import Bust
from data_pipeline.portraits.fitting import Fitter, sole_face
from data_pipeline.reading import images, landmark_files
from data_pipeline.records.crops import Crop, digest_of
from data_pipeline.sources.listing import Photo, Target


class Turner:
    def __init__(self, detector: Detector, size: int) -> None:
        self._detector, self._size, self._fitter = detector, size, Fitter()

    def __call__(self, photo: Photo) -> list[Crop] | PhotoError:
        try:
            image = photo.read(photo.path)
            bust = self._fitter.fit(image, self._landmarks(photo, image), photo.path).to_bytes()
        except PhotoError as error:
            return PhotoError(photo.path, error.reason)  # a traceback would hold on to the pixels
        # Rendered from the stored bust, so that whoever reads it can render them again.
        target, *views = samples.fixed_views(Bust.from_bytes(bust), self._size)
        digest = digest_of(image)

        def crop(photo: Photo, posed: samples.Posed, bust: bytes = b"") -> Crop:
            face, landmarks = posed.view.image, posed.view.landmarks
            png, seen_yaw = images.encode_png(face), alignment.estimate_yaw(landmarks)
            mask = to_bytes(posed.view.head)[..., None]
            rendering = {"pitch": posed.pitch, "head_mask": mask, "bust": bust}
            return Crop(photo, png, landmarks, seen_yaw, float(face.mean()), digest, rendering)

        def turned(yaw: float) -> Photo:
            name = f"{photo.name}/yaw{yaw:+g}.png"
            return dataclasses.replace(photo, name=name, yaw=yaw, target=Target.NO)

        return [crop(photo, target, bust), *(crop(turned(view.yaw), view) for view in views)]

    def _landmarks(self, photo: Photo, image: np.ndarray) -> np.ndarray:
        if photo.landmarks is None:
            return sole_face(self._detector, image, photo.path)
        return landmark_files.load(photo.landmarks, photo.path, image, self._detector)

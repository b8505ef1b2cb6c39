"""A trained model, ready for photos."""

import os

import numpy as np

from data_pipeline.errors import InputError, NoFaceError
from data_pipeline.reading.images import PhotoLike
from tpgan import hardware, model_file, weights
from tpgan.config import FRONTALIZERS, PRECISIONS
from tpgan.inference import graph
from tpgan.inference.faces import LandmarksLike, align_faces, name_of
from tpgan.models.methods import build_networks, fold

_BATCH = 8


class Frontalizer:
    def __init__(
        self, model: model_file.ModelFile, precision: str = "float32", detector: str = "auto"
    ) -> None:
        if precision not in PRECISIONS:
            raise InputError(
                f"Unknown precision {precision!r}; choose from {', '.join(PRECISIONS)}."
            )
        self.model, self.detector = model.require("model", *FRONTALIZERS), detector
        self.method, self.image_size = model.config.method, model.config.image_size
        # Nothing is trained, so weights are rounded once here, and not at every call.
        with hardware.layers_in(hardware.choose_precision(precision).removeprefix("mixed_")):
            self.networks = build_networks(model.config, folded=True)
        weights.assign(weights.named(self.networks), fold(model.arrays()), model.path)
        self._frontalize = graph.compiled(self.method, self.networks, self.image_size)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | None = None,
        precision: str = "float32",
        detector: str = "auto",
    ) -> "Frontalizer":
        """The model of a run folder or an export, or else the bundled one.

        `precision="auto"` trades exactness for speed.
        """
        return cls(
            model_file.find(model_file.INSTALLED if path is None else path), precision, detector
        )

    def frontalize(self, photo: PhotoLike, landmarks: LandmarksLike | None = None) -> np.ndarray:
        """The largest face of a file or an RGB array, seen from the front, as RGB uint8."""
        faces = align_faces(
            photo, self.image_size, landmarks=landmarks, detector=self.detector, largest_only=True
        )
        if not faces:
            raise NoFaceError(name_of(photo))
        return self.frontalize_aligned([faces[0].aligned], [faces[0].aligned_landmarks])[0]

    def frontalize_aligned(
        self, images: np.ndarray | list, landmarks: np.ndarray | list
    ) -> np.ndarray:
        """Aligned uint8 faces [B, S, S, 3] and their landmarks [B, 5, 2] to frontals like them."""
        images, landmarks = np.asarray(images), np.asarray(landmarks, np.float32)
        size = self.image_size
        if images.dtype != np.uint8 or images.shape[1:] != (size, size, 3):
            raise InputError(
                f"images must be uint8 [batch, {size}, {size}, 3], not {images.dtype} "
                f"{list(images.shape)}; tpgan.align_faces(photo, {size}) makes them."
            )
        if landmarks.shape != (len(images), 5, 2) or not np.isfinite(landmarks).all():
            raise InputError(f"landmarks must be finite numbers of shape [{len(images)}, 5, 2].")
        frontals = np.empty_like(images)
        for start in range(0, len(images), _BATCH):
            part = slice(start, start + _BATCH)
            frontals[part] = self._frontalize(images[part], landmarks[part])
        return frontals

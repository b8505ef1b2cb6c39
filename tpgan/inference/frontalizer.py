"""A trained model, ready for photos."""

import os
from collections.abc import Callable, Mapping

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.errors import InputError, NoFaceError
from data_pipeline.faces import alignment, cropping
from data_pipeline.faces.detection.detector import LANDMARKS, PHOTO
from data_pipeline.reading.images import PhotoLike, name_of
from tpgan import hardware, methods, model_file, weights
from tpgan.config import PRECISIONS
from tpgan.inference.faces import LandmarksLike, find_faces
from tpgan.inference.framing import Framing
from tpgan.methods.gan import Gan
from tpgan.models import calling, normalization

MISALIGNED = (
    "landmarks must be in the aligned image's own pixels, as Face.aligned_landmarks are, "
    "and not in the photo's or from 0 to 1"
)


class Frontalizer:
    """Make one with `load` or `from_keras`."""

    def __init__(self, gan: Gan, detector: str, model: model_file.ModelFile | None = None) -> None:
        self.gan, self.detector, self.model = gan, detector, model
        self.method, self.image_size = gan.config.method, gan.config.image_size
        self._graphs: dict[Framing, Callable] = {}

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | None = None,
        precision: str = "float32",
        detector: str = "auto",
    ) -> Frontalizer:
        """The model of a run folder or an export, or else the bundled one.

        `precision="auto"` trades exactness for speed.
        """
        if precision not in PRECISIONS:
            raise InputError(
                f"Unknown precision {precision!r}; choose from {', '.join(PRECISIONS)}."
            )
        location = model_file.INSTALLED[model_file.BUNDLED] if path is None else path
        model = model_file.find(location).require("model", Gan)
        gan = model.method()
        assert isinstance(gan, Gan)
        # Nothing is trained, so weights are rounded once here, and not at every call.
        with hardware.layers_in(hardware.choose_precision(precision).removeprefix("mixed_")):
            gan.networks = normalization.load_folded(gan.networks, model.arrays(), model.path)
        return cls(gan, detector, model)

    @classmethod
    def from_keras(
        cls,
        networks: keras.Model | Mapping[str, keras.Model],
        method: str = "pix2pix",
        detector: str = "auto",
    ) -> Frontalizer:
        """Your own generator, or a method's networks by name, used the way that `method` would.

        `pix2pix` passes each face as it is. `tpgan` and `warp` first mirror it to point right.
        """
        given = networks if isinstance(networks, Mapping) else {"generator": networks}
        generators = {name: calling.as_generator(network) for name, network in given.items()}
        weights.require_finite(weights.values(weights.named(generators)), "The networks")
        size = next(iter(generators.values())).input["image"].shape[1] or alignment.SIZE
        if not isinstance(gan := methods.create(method, image_size=size), Gan):
            raise InputError(f"{method} does not frontalize; name another method.")
        if gan.turns_heads and "surround" not in generators:
            raise InputError(f"{method} needs its surround too; for the face alone, name warp.")
        gan.networks = generators
        return cls(gan, detector)

    def frontalize(
        self,
        photo: PhotoLike,
        landmarks: LandmarksLike | None = None,
        *,
        framing: str = "aligned",
        size: int | None = None,
    ) -> np.ndarray:
        """The main face of a photo, seen from the front, as RGB uint8.

        `framing="head"` gives the whole head, at 512 px unless `size` says otherwise.
        """
        frame = Framing.of(self.gan, framing, size)
        if not (found := find_faces(photo, frame.detail, landmarks, self.detector, True)):
            raise NoFaceError(name_of(photo))
        _, frontal = self.photo_graph(frame)(found[0].pixels, found[0].landmarks)
        return frontal.numpy()

    def photo_graph(self, framing: Framing) -> Callable:
        """From a photo and a face's landmarks in it, to the model's uint8 input and its output."""

        def frontalize(photo: tf.Tensor, landmarks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            faces = cropping.crop_bytes(photo, landmarks, framing.name, framing.window)
            if (framing.name, framing.size) == ("aligned", self.image_size):
                return faces.images[0], self.gan.inference_graph(*faces)[0]
            luma = cropping.crop(photo, landmarks, framing.name, framing.size, luma=True).images
            frontals = self.gan.frontalize_at(faces.in_unit_range(), luma / 255)
            return faces.images[0], calling.to_bytes(frontals)[0]

        if framing not in self._graphs:
            self._graphs[framing] = tf.function(frontalize, [PHOTO, LANDMARKS], autograph=False)
        return self._graphs[framing]

    def frontalize_aligned(
        self, images: np.ndarray | list, landmarks: np.ndarray | list
    ) -> np.ndarray:
        """Aligned uint8 faces [B, S, S, 3] and their landmarks [B, 5, 2] to frontals like them."""
        size = self.image_size
        try:
            images, landmarks = np.asarray(images), np.asarray(landmarks, np.float32)
        except ValueError, TypeError:
            raise InputError(
                f"Every image must be [{size}, {size}, 3], and every set of landmarks [5, 2]."
            ) from None
        if images.shape[:1] == landmarks.shape[:1] == (0,):  # an empty list has no other axes
            return np.empty((0, size, size, 3), np.uint8)
        if images.dtype != np.uint8 or images.shape[1:] != (size, size, 3):
            raise InputError(
                f"images must be uint8 [batch, {size}, {size}, 3], not {images.dtype} "
                f"{list(images.shape)}; tpgan.align_faces(photo, {size}) makes them."
            )
        if landmarks.shape != (len(images), 5, 2) or not np.isfinite(landmarks).all():
            raise InputError(f"landmarks must be finite numbers of shape [{len(images)}, 5, 2].")
        if not (aligned := alignment.are_aligned(landmarks, size)).all():
            raise InputError(f"Face {aligned.argmin()}: {MISALIGNED}.")
        return self.gan.predict(images, landmarks)

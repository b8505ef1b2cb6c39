"""Our larger method: it turns the whole head, and learns the true flow."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from data_pipeline.options import option
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan.config import loss_weight
from tpgan.methods.base import Networks
from tpgan.methods.deferred import (
    detail,
    geometry,
    head_layers,
    keras,
    loader,
    losses,
    models,
    tf,
)
from tpgan.methods.feature_gan import FeatureGan, FeatureGanConfig
from tpgan.methods.gan import DiscriminatorInputs, Fakes, LossTerms
from tpgan.methods.registry import register

_FRONTAL_POSE = 10.0, 13.0  # an aligned face within this yaw and pitch is left as it is
_FLOW_STRIDE = 4
_UNKNOWN_PIXELS = 0.05  # how much a guessed target counts, such as one past the portrait's edge
_HIDDEN_FLOW = 0.15  # how much the flow counts where the view does not show its source


@dataclasses.dataclass(frozen=True, kw_only=True)
class HeadConfig(FeatureGanConfig):
    method: str = "head"
    width: int = 16
    learning_rate: float = 1e-3
    perceptual_network: str = option(
        "resnet18", "The ImageNet network that judges texture.", choices=("resnet18", "none")
    )
    identity_preserving_weight: float = 0.15
    pixel_weight: float = 2.0
    perceptual_weight: float = 2.0
    matte_weight: float = loss_weight(2.0, "cross-entropy on the matte")
    flow_weight: float = loss_weight(0.15, "L1 on the flow, in pixels")
    visibility_weight: float = loss_weight(0.3, "cross-entropy on what the view shows")
    pose_weight: float = loss_weight(0.01, "L1 on the view's yaw and pitch, in degrees")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.augment:
            raise InputError("--method=head does not use --augment; use --restage=1 instead.")
        if self.width % 2:
            raise InputError("--method=head needs an even --width.")


@register("head")
class Head(FeatureGan[HeadConfig]):
    """Each step trains on the whole head, and on the aligned face that lies within it."""

    Config = HeadConfig
    narrow_width = 16
    turns_heads = True

    def build_generator(self) -> keras.Model:
        return models.build_head_generator(self.config.width)

    @functools.cached_property
    def resnet(self) -> keras.Model | None:
        return None if self.config.perceptual_network == "none" else models.build_resnet()

    @property
    def stages(self) -> dict[str, tuple[int, ...]]:
        outputs = self.resnet.output if self.resnet else {}
        return super().stages | {name: x.shape[1:] for name, x in outputs.items()}

    def build_discriminators(self) -> Networks:
        judged = {name: shape for name, shape in self.stages.items() if name != "layer0"}
        width = 3 * self.config.width
        return {"discriminator": models.build_warp_discriminator(width, judged, size=None)}

    def samples(self, dataset: Dataset, views: np.ndarray) -> Samples:
        dataset.require_heads()
        return dataclasses.replace(super().samples(dataset, views), heads=True)

    def preprocess(self, batch: loader.Batch) -> loader.Batch:
        """The loader has already mirrored them."""
        unit = {role: batch[role].in_unit_range() for role in ("side", "frontal")}
        return batch | unit | {"masks": tf.cast(batch["masks"], tf.float32) / 255}

    def generate(self, batch: loader.Batch, update: int) -> Fakes:
        return {"head": self._generate(batch), "face": self._generate(_face_window(batch))}

    def _generate(self, batch: loader.Batch) -> Fakes:
        (image, landmarks), truth = batch["side"], batch["frontal"].images
        inputs = {"image": image, "landmarks": landmarks, "frontal_style": batch["frontal_style"]}
        outputs = self.generators["generator"](inputs, training=True)
        matte, known = tf.split(batch["masks"], 2, -1)
        tone = head_layers.tone_of(image)

        def features(frontal: tf.Tensor) -> dict[str, tf.Tensor]:
            frontal = head_layers.on_backdrop(frontal, known)
            found = {"image": (frontal - tone) / head_layers.contrast_of(tone)}
            found |= self.resnet(frontal) if self.resnet else {}
            face = head_layers.face_of(frontal)
            return found | (self.recognizer.features(face) if self.recognizer else {})

        real, fake = features(head_layers.on_backdrop(truth, matte)), features(outputs["frontal"])
        return {"batch": batch, "outputs": outputs, "real": real, "fake": fake, "tone": tone}

    def discriminator_inputs(self, batch: loader.Batch, fakes: Fakes) -> list[DiscriminatorInputs]:
        return [self.judged(window["real"], window["fake"]) for window in fakes.values()]

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        head, face = (self._window_losses(**window) for window in fakes.values())
        adversarial = super().generator_losses(batch, fakes)["adversarial"]

        def mean_of(name: str) -> Callable[[], tf.Tensor]:
            return lambda: (head[name]() + face[name]()) / 2

        return {name: mean_of(name) for name in head} | {"adversarial": lambda: adversarial() / 2}

    def _window_losses(
        self, batch: loader.Batch, outputs: Fakes, real: Fakes, fake: Fakes, tone: tf.Tensor
    ) -> LossTerms:
        matte, known = tf.split(batch["masks"], 2, -1)
        known += _UNKNOWN_PIXELS
        moves, visible, traced = batch["flow"]
        errors = (outputs["colours"] - batch["frontal"].images) / head_layers.contrast_of(tone)
        shares = traced * (_HIDDEN_FLOW + tf.repeat(visible, 2, -1))
        posed = tf.reduce_max(traced, (1, 2))
        cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits
        terms: LossTerms = {
            "pixel": lambda: losses.weighted_mean(tf.abs(errors), matte * known),
            "matte": lambda: losses.weighted_mean(cross_entropy(matte, outputs["matte"]), known),
            "flow": lambda: (
                losses.weighted_mean(tf.abs(outputs["moves"] - moves), shares)
                + losses.weighted_mean(
                    tf.abs(outputs["rough_moves"] - moves[..., :2]), shares[..., :2]
                )
                / 4
            ),
            "visibility": lambda: losses.weighted_mean(
                cross_entropy(visible, outputs["visible"]), traced
            ),
            "pose": lambda: losses.weighted_mean(tf.abs(outputs["pose"] - batch["pose"]), posed),
            "symmetry": lambda: losses.symmetry(outputs["frontal"]),
        }
        return terms | self.feature_losses(real, fake)

    def resized(self, outputs: Fakes, window: tf.Tensor, luma: tf.Tensor) -> tf.Tensor:
        return detail.resized_head(outputs, window, luma)

    def frontalize(self, faces: geometry.Faces) -> tf.Tensor:
        left = geometry.faces_left(faces.landmarks)
        outputs = self.turn(geometry.mirror(faces, left))
        is_frontal = tf.reduce_all(tf.abs(outputs["pose"]) < _FRONTAL_POSE, 1)
        turned = geometry.mirror_images(outputs["frontal"], left)
        return tf.where(is_frontal[:, None, None, None], faces.images, turned)


def _face_window(batch: loader.Batch) -> loader.Batch:
    """A batch of heads, cut to their aligned faces."""
    pixels, cells = ((slice(None), *alignment.face_window(n)) for n in (1, _FLOW_STRIDE))
    corner = np.array(alignment.FACE_CORNER, np.float32)
    moves, visible, traced = (x[cells] for x in batch["flow"])
    grid = alignment.rescale_landmarks(geometry.pixel_grid(moves.shape[1]), _FLOW_STRIDE)
    from_middle = moves + np.dstack([grid, grid[:, ::-1]]) - (alignment.SIZE - 1) / 2
    inside = tf.cast(tf.abs(from_middle) < alignment.SIZE / 2, tf.float32)
    return batch | {
        **{
            role: geometry.Faces(batch[role].images[pixels], batch[role].landmarks - corner)
            for role in ("side", "frontal")
        },
        "masks": batch["masks"][pixels],
        "flow": (moves, visible * inside[..., ::2] * inside[..., 1::2], traced),
    }

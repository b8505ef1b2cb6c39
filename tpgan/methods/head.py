"""Our method for whole heads: `warp` turns the face, and `surround` what is around it."""

import dataclasses
import functools

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from data_pipeline.options import option
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan.config import loss_weight
from tpgan.methods.base import Networks
from tpgan.methods.copying_gan import CopyingGan, CopyingGanConfig
from tpgan.methods.deferred import (
    calling,
    detail,
    geometry,
    head_layers,
    keras,
    loader,
    losses,
    models,
    tf,
    tones,
)
from tpgan.methods.gan import Fakes, LossTerms
from tpgan.methods.registry import register

_SIDE = alignment.HEAD_SIZE // 2  # of what `surround` draws
_UNKNOWN_PIXELS = 0.05  # how much a guessed target counts, such as one past the portrait's edge
_HIDDEN_FLOW = 0.15  # how much the flow counts where the view does not show its source


@dataclasses.dataclass(frozen=True, kw_only=True)
class HeadConfig(CopyingGanConfig):
    method: str = "head"
    init_from: str = "bundled"
    surround_width: int = option(8, "The second network's --width.", within=(2, 64), shape=True)
    perceptual_network: str = option(
        "resnet18", "The ImageNet network that judges texture.", choices=("resnet18", "none")
    )
    adversarial_weight: float = 0.3
    pixel_weight: float = 2.0
    matte_weight: float = loss_weight(2.0, "cross-entropy on the matte")
    flow_weight: float = loss_weight(0.1, "L1 on the flow, in pixels")
    visibility_weight: float = loss_weight(0.3, "cross-entropy on what the view shows")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.augment:
            raise InputError("--method=head does not use --augment; use --restage=1 instead.")
        if self.surround_width % 2:
            raise InputError("--method=head needs an even --surround_width.")


@register("head")
class Head(CopyingGan[HeadConfig]):
    """Only `surround` learns. The face's generator stays as --init_from has it."""

    Config = HeadConfig
    turns_heads = True

    def build_networks(self) -> Networks:
        generator = self.build_generator()
        generator.trainable = False
        return {
            "generator": generator,
            "surround": models.build_surround(self.config.surround_width),
        }

    @functools.cached_property
    def resnet(self) -> keras.Model | None:
        return None if self.config.perceptual_network == "none" else models.build_resnet()

    @property
    def stages(self) -> dict[str, tuple[int, ...]]:
        return {"layer1": self.resnet.output["layer1"].shape[1:]} if self.resnet else {}

    def build_discriminators(self) -> Networks:
        width = 2 * self.config.surround_width
        return {"discriminator": models.build_warp_discriminator(width, self.stages, _SIDE)}

    def samples(self, dataset: Dataset, views: np.ndarray) -> Samples:
        dataset.require_heads()
        return dataclasses.replace(super().samples(dataset, views), heads=True)

    def preprocess(self, batch: loader.Batch) -> loader.Batch:
        """The loader has already mirrored them."""
        side, frontal = (batch[role].in_unit_range() for role in ("side", "frontal"))
        masks = tf.cast(batch["masks"], tf.float32) / 255
        halved = {
            n: losses.downsample(x, _SIDE) for n, x in (("truth", frontal.images), ("masks", masks))
        }
        return batch | halved | {"side": side, "face": self.turn(_faces_of(side))["frontal"]}

    def generate(self, batch: loader.Batch, update: int) -> Fakes:
        image, landmarks = batch["side"]
        inputs = {name: batch[name] for name in ("face", "frontal_style")}
        outputs = self.generators["surround"](inputs | {"image": image, "landmarks": landmarks})
        matte, known = tf.split(batch["masks"], 2, -1)
        tone = head_layers.tone_of(image)
        contrast = head_layers.contrast_of(tone)

        def features(colours: tf.Tensor, matte: tf.Tensor) -> Fakes:
            """The inner face is not this network's work, so no judge sees it."""
            head = head_layers.on_backdrop(colours, matte * known)
            head += head_layers.inner_face(_SIDE) * (tone - head)
            return {"image": (head - tone) / contrast} | (self.resnet(head) if self.resnet else {})

        real = features(batch["truth"], matte)
        fake = features(outputs["colours"], head_layers.opacity(outputs["matte"]))
        return outputs | {"real": real, "fake": fake, "contrast": contrast}

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        matte, known = tf.split(batch["masks"], 2, -1)
        known += _UNKNOWN_PIXELS
        moves, visible, traced = batch["flow"]
        errors = tf.abs(fakes["colours"] - batch["truth"]) / fakes["contrast"]
        shares = traced * (_HIDDEN_FLOW + tf.repeat(visible, 2, -1))
        cross_entropy, mean = tf.nn.sigmoid_cross_entropy_with_logits, losses.weighted_mean
        terms: LossTerms = {
            "pixel": lambda: mean(errors, matte * known),
            "matte": lambda: mean(cross_entropy(matte, fakes["matte"]), known),
            "flow": lambda: (
                mean(tf.abs(fakes["moves"] - moves), shares)
                + mean(tf.abs(fakes["rough_moves"] - moves[..., :2]), shares[..., :2]) / 4
            ),
            "visibility": lambda: mean(cross_entropy(visible, fakes["visible"]), traced),
            "symmetry": lambda: losses.symmetry(fakes["colours"]),
        }
        return terms | super().generator_losses(batch, fakes)

    def at_size(self, faces: geometry.Faces, luma: tf.Tensor) -> tf.Tensor:
        if faces.images.shape[1] == alignment.SIZE:
            return super().at_size(faces, luma)
        face = self.turn(_faces_of(faces))
        inputs = calling.generator_inputs(self.networks["surround"], faces)
        head = self.networks["surround"](inputs | {"face": face["frontal"]})
        colours = tones.keep_grey(head["colours"], head_layers.face_of(faces.images))
        return detail.resized_head(head | {"colours": colours}, face, faces.images, luma)


def _faces_of(heads: geometry.Faces) -> geometry.Faces:
    corner = np.array(alignment.FACE_CORNER, np.float32)
    return geometry.Faces(head_layers.face_of(heads.images), heads.landmarks - corner)

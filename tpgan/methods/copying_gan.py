"""What `warp` and `head` share: a generator that copies the photo's pixels, at any size."""

import dataclasses

from data_pipeline.options import option
from tpgan.config import loss_weight
from tpgan.methods.deferred import (
    calling,
    detail,
    geometry,
    keras,
    loader,
    losses,
    models,
    tf,
    tones,
)
from tpgan.methods.gan import DiscriminatorInputs, Fakes, LossTerms
from tpgan.methods.mirrored_gan import MirroredGan, MirroredGanConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class CopyingGanConfig(MirroredGanConfig):
    width: int = 32
    batch_size: int = 8
    optimizer: str = "muon"
    learning_rate: float = 1.2e-3
    beta_1: float = 0.5
    beta_2: float = 0.99
    real_label: float = 1.0
    adversarial_weight: float = 0.4
    symmetry_weight: float = 0.0
    finish: bool = option(
        True,
        "Retouch each half apart, level a tilted face, fill the black outside a photo and keep "
        "its side light. A run that goes on from a model does as that model did.",
        shape=True,
    )
    perceptual_weight: float = loss_weight(1.0, "L1 on a frozen network's early layers")


class CopyingGan[ConfigT: CopyingGanConfig](MirroredGan[ConfigT]):
    """`real` and `fake` hold an `image` relative to skin tone, and its features by layer."""

    kin = ("warp", "head")
    inherited = ("finish",)
    narrow_width = 32
    any_size = True

    def build_generator(self) -> keras.Model:
        return models.build_warp_generator(self.config.width, self.config.finish)

    @property
    def stages(self) -> dict[str, tuple[int, ...]]:
        """The shapes of the frozen layers that the perceptual loss and the discriminator read."""
        raise NotImplementedError

    def discriminator_inputs(self, batch: loader.Batch, fakes: Fakes) -> list[DiscriminatorInputs]:
        discriminator = self.discriminators["discriminator"]
        real, fake = ({n: fakes[role][n] for n in discriminator.input} for role in ("real", "fake"))
        return [DiscriminatorInputs(discriminator, [real], [fake])]

    def gan_loss(self, logits: list[tf.Tensor], label: float) -> tf.Tensor:
        return tf.add_n([losses.least_squares(x, label) for x in logits]) / len(logits)

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        terms = super().generator_losses(batch, fakes)
        if stages := list(self.stages):
            terms["perceptual"] = lambda: losses.perceptual(fakes["fake"], fakes["real"], stages)
        return terms

    def turn(self, faces: geometry.Faces) -> Fakes:
        """The generator's outputs for aligned faces whose nose points right."""
        generator = self.networks["generator"]
        outputs = generator(calling.generator_inputs(generator, faces), training=False)
        return outputs | {"frontal": tones.keep_grey(outputs["frontal"], faces.images)}

    def at_size(self, faces: geometry.Faces, luma: tf.Tensor) -> tf.Tensor:
        """`frontalize_at` for noses that point right."""
        return detail.resized_face(self.turn(faces), faces.images, luma)

    def frontalize(self, faces: geometry.Faces) -> tf.Tensor:
        return tones.keep_grey(super().frontalize(faces), faces.images)

    def frontalize_at(self, faces: geometry.Faces, luma: tf.Tensor) -> tf.Tensor:
        left = geometry.faces_left(faces.landmarks)
        faces, luma = geometry.mirror(faces, left), geometry.mirror_images(luma, left)
        return geometry.mirror_images(self.at_size(faces, luma), left)

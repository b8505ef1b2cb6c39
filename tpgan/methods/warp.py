"""Our own method, whose generator warps the photo. Pixels are compared relative to skin tone."""

from __future__ import annotations

import dataclasses

from tpgan.config import loss_weight
from tpgan.methods.base import Networks
from tpgan.methods.deferred import calling, keras, loader, losses, models, tf, tones
from tpgan.methods.gan import DiscriminatorInputs, Fakes, LossTerms
from tpgan.methods.identity_gan import IdentityGan, IdentityGanConfig
from tpgan.methods.registry import register

# The near half of the face, from the brow to the chin: every side view shows it.
_NEAR_FACE = slice(None), slice(16, 104), slice(28, 64)


@dataclasses.dataclass(frozen=True, kw_only=True)
class WarpConfig(IdentityGanConfig):
    method: str = "warp"
    width: int = 32
    batch_size: int = 8
    optimizer: str = "muon"
    learning_rate: float = 1.2e-3
    beta_1: float = 0.5
    beta_2: float = 0.99
    real_label: float = 1.0
    adversarial_weight: float = 0.4
    symmetry_weight: float = 0.0
    identity_preserving_weight: float = 0.05
    warp_weight: float = loss_weight(0.3, "L1 on the warped photo, before it is retouched")
    perceptual_weight: float = loss_weight(1.0, "L1 on dlib's early layers")


@register("warp")
class Warp(IdentityGan[WarpConfig]):
    Config = WarpConfig
    narrow_width = 32

    @property
    def stages(self) -> dict[str, tuple[int, ...]]:
        """The recognizer's early layers, for the perceptual loss and the discriminator."""
        return dict(self.recognizer.stages) if self.recognizer else {}

    def build_generator(self) -> keras.Model:
        return models.build_warp_generator(self.config.width)

    def build_discriminators(self) -> Networks:
        return {"discriminator": models.build_warp_discriminator(self.config.width, self.stages)}

    def generate(self, batch: loader.Batch, update: int) -> Fakes:
        generator, truth = self.generators["generator"], batch["frontal"].images
        outputs = generator(calling.generator_inputs(generator, batch["side"]), training=True)
        real = {"image": tones.relative(truth, tones.tone_of(batch["side"].images))}
        fake = {"image": outputs["relative"]}
        if self.recognizer:
            real |= self.recognizer.features(truth)
            fake |= self.recognizer.features(outputs["frontal"])
        return outputs | {"real": real, "fake": fake}

    def discriminator_inputs(self, batch: loader.Batch, fakes: Fakes) -> list[DiscriminatorInputs]:
        discriminator = self.discriminators["discriminator"]
        real, fake = (
            {name: fakes[x][name] for name in discriminator.input} for x in ("real", "fake")
        )
        return [DiscriminatorInputs(discriminator, [real], [fake])]

    def gan_loss(self, logits: list[tf.Tensor], label: float) -> tf.Tensor:
        return tf.add_n([losses.least_squares(x, label) for x in logits]) / len(logits)

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        real, fake = fakes["real"], fakes["fake"]
        terms: LossTerms = {
            "pixel": lambda: losses.l1(fake["image"], real["image"]),
            "warp": lambda: losses.l1(fakes["warped"][_NEAR_FACE], real["image"][_NEAR_FACE]),
            "symmetry": lambda: losses.symmetry(fakes["frontal"]),
        }
        if recognizer := self.recognizer:
            terms["identity_preserving"] = lambda: losses.identity_preserving(
                fake, real, recognizer.loss_scales
            )
        if self.stages:
            terms["perceptual"] = lambda: losses.perceptual(fake, real, list(self.stages))
        return terms | super().generator_losses(batch, fakes)

"""Our smaller method, and the bundled model's: it warps the aligned face."""

import dataclasses

from tpgan.config import loss_weight
from tpgan.methods.base import Networks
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
from tpgan.methods.feature_gan import FeatureGan, FeatureGanConfig
from tpgan.methods.gan import DiscriminatorInputs, Fakes, LossTerms
from tpgan.methods.registry import register

# The near half of the face, from the brow to the chin: every side view shows it.
_NEAR_FACE = slice(None), slice(16, 104), slice(28, 64)


@dataclasses.dataclass(frozen=True, kw_only=True)
class WarpConfig(FeatureGanConfig):
    method: str = "warp"
    width: int = 32
    learning_rate: float = 1.2e-3
    identity_preserving_weight: float = 0.05
    warp_weight: float = loss_weight(0.3, "L1 on the warped photo, before it is retouched")


@register("warp")
class Warp(FeatureGan[WarpConfig]):
    Config = WarpConfig
    narrow_width = 32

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
        return [self.judged(fakes["real"], fakes["fake"])]

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        real, fake = fakes["real"], fakes["fake"]
        terms: LossTerms = {
            "pixel": lambda: losses.l1(fake["image"], real["image"]),
            "warp": lambda: losses.l1(fakes["warped"][_NEAR_FACE], real["image"][_NEAR_FACE]),
            "symmetry": lambda: losses.symmetry(fakes["frontal"]),
        }
        return terms | self.feature_losses(real, fake) | super().generator_losses(batch, fakes)

    def resized(self, outputs: Fakes, window: tf.Tensor, luma: tf.Tensor) -> tf.Tensor:
        frontal = tones.keep_grey(outputs["frontal"], window)
        return detail.resized_face(outputs | {"frontal": frontal}, window, luma)

    def frontalize(self, faces: geometry.Faces) -> tf.Tensor:
        return tones.keep_grey(super().frontalize(faces), faces.images)

"""Our method for faces: it warps the aligned face."""

import dataclasses

from tpgan.config import loss_weight
from tpgan.methods.base import Networks
from tpgan.methods.copying_gan import CopyingGan, CopyingGanConfig
from tpgan.methods.deferred import (
    calling,
    loader,
    losses,
    models,
    tones,
)
from tpgan.methods.gan import Fakes, LossTerms
from tpgan.methods.identity_gan import IdentityGan, IdentityGanConfig
from tpgan.methods.registry import register

# The near half of the face, from the brow to the chin: every side view shows it.
_NEAR_FACE = slice(None), slice(16, 104), slice(28, 64)


@dataclasses.dataclass(frozen=True, kw_only=True)
class WarpConfig(CopyingGanConfig, IdentityGanConfig):
    method: str = "warp"
    identity_preserving_weight: float = 0.05
    warp_weight: float = loss_weight(0.3, "L1 on the warped photo, before it is retouched")


@register("warp")
class Warp(CopyingGan[WarpConfig], IdentityGan[WarpConfig]):
    Config = WarpConfig

    @property
    def stages(self) -> dict[str, tuple[int, ...]]:
        return dict(self.recognizer.stages) if self.recognizer else {}

    def build_discriminators(self) -> Networks:
        return {"discriminator": models.build_warp_discriminator(self.config.width, self.stages)}

    def generate(self, batch: loader.Batch, update: int) -> Fakes:
        generator, truth = self.generators["generator"], batch["frontal"].images
        outputs = generator(calling.generator_inputs(generator, batch["side"]), training=True)
        real = {"image": tones.relative(truth, outputs["tone"])}
        fake = {"image": outputs["relative"]}
        if self.recognizer:
            real |= self.recognizer.features(truth)
            fake |= self.recognizer.features(outputs["frontal"])
        return outputs | {"real": real, "fake": fake}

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
        return terms | super().generator_losses(batch, fakes)

"""The warping generator's step. Pixels are compared relative to the skin's tone."""

from typing import Any

import keras
import tensorflow as tf

from data_pipeline.records.loader import Batch
from tpgan import losses, models
from tpgan.config import WarpConfig
from tpgan.inference.graph import generator_inputs
from tpgan.models import tones
from tpgan.training.gan import Contest, LazyTerms, OneSidedGan

_NEAR_FACE = slice(None), slice(16, 104), slice(28, 64)  # what a warp can always find in the photo


class WarpGan(OneSidedGan[WarpConfig]):
    @property
    def stages(self) -> dict[str, tuple[int, ...]]:
        return dict(self.identity.stages) if self.identity else {}

    def build_helpers(self, people: int) -> dict[str, keras.Model]:
        return {"discriminator": models.build_warp_discriminator(self.config.width, self.stages)}

    def generate(self, batch: Batch, update: int) -> dict[str, Any]:
        generator, truth = self.learners["generator"], batch["frontal"].images
        outputs = generator(generator_inputs(generator, batch["side"]), training=True)
        real = {"image": tones.relative(truth, tones.tone_of(batch["side"].images))}
        fake = {"image": outputs["relative"]}
        if self.identity:
            real |= self.identity.features(truth)
            fake |= self.identity.features(outputs["frontal"])
        return outputs | {"real": real, "fake": fake}

    def contests(self, batch: Batch, fakes: dict[str, Any]) -> list[Contest]:
        judge = self.helpers["discriminator"]
        real, fake = ({name: fakes[x][name] for name in judge.input} for x in ("real", "fake"))
        return [Contest(judge, [real], [fake])]

    def error(self, verdict: list[tf.Tensor], label: float) -> tf.Tensor:
        return tf.add_n([losses.least_squares(scores, label) for scores in verdict]) / len(verdict)

    def terms(self, batch: Batch, fakes: dict[str, Any]) -> LazyTerms:
        real, fake = fakes["real"], fakes["fake"]
        terms: LazyTerms = {
            "pixel": lambda: losses.l1(fake["image"], real["image"]),
            "warp": lambda: losses.l1(fakes["warped"][_NEAR_FACE], real["image"][_NEAR_FACE]),
            "symmetry": lambda: losses.symmetry(fakes["frontal"]),
        }
        if identity := self.identity:
            terms["identity_preserving"] = lambda: losses.identity_preserving(
                fake, real, identity.loss_scales
            )
        if self.stages:
            terms["perceptual"] = lambda: losses.perceptual(fake, real, list(self.stages))
        return terms

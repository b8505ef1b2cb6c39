"""TP-GAN's step."""

from typing import Any

import keras
import tensorflow as tf

from data_pipeline.faces import geometry
from data_pipeline.faces.alignment import SIZE
from data_pipeline.records.loader import Batch
from tpgan import losses, models
from tpgan.config import TpGanConfig
from tpgan.inference.graph import generator_inputs
from tpgan.training.gan import Contest, LazyTerms, OneSidedGan

_NOISE_DEVIATION = 0.02


class TpGan(OneSidedGan[TpGanConfig]):
    def build_helpers(self, people: int) -> dict[str, keras.Model]:
        return {
            "classifier": models.build_identity_classifier(people),
            "discriminator": models.build_discriminator(
                self.config.architecture, self.config.width
            ),
        }

    def generate(self, batch: Batch, update: int) -> dict[str, Any]:
        generator = self.learners["generator"]
        inputs = generator_inputs(generator, batch["side"])
        noise = self.noise(
            batch, f"z{update}", inputs["noise"].shape[1:], tf.random.stateless_normal
        )
        fakes = generator(inputs | {"noise": _NOISE_DEVIATION * noise}, training=True)
        dropout = self.noise(batch, f"dropout{update}", fakes["identity"].shape[1:])
        bottleneck = {"identity": fakes["identity"], "dropout": dropout}
        return fakes | {"logits": self.helpers["classifier"](bottleneck, training=True)}

    def contests(self, batch: Batch, fakes: dict[str, Any]) -> list[Contest]:
        real, fake = batch["frontal"].images, fakes["frontal"]
        return [Contest(self.helpers["discriminator"], [real], [fake])]

    def terms(self, batch: Batch, fakes: dict[str, Any]) -> LazyTerms:
        truth, fake = batch["frontal"].images, fakes["frontal"]
        terms: LazyTerms = {
            "pixel": lambda: losses.l1(fake, truth),
            "pixel_64": lambda: losses.l1(fakes["frontal_64"], losses.downsample(truth, 64)),
            "pixel_32": lambda: losses.l1(fakes["frontal_32"], losses.downsample(truth, 32)),
            "symmetry": lambda: self._symmetry(fakes),
            "total_variation": lambda: losses.total_variation(fake),
            "classification": lambda: losses.cross_entropy(fakes["logits"], batch["label"]),
        }
        if "frontal_global" in fakes:
            terms["pixel_global"] = lambda: losses.l1(fakes["frontal_global"], truth)
        if self.config.local_pathway:
            terms["patch"] = lambda: _patch_loss(fakes, batch["frontal"])
        if identity := self.identity:
            terms["identity_preserving"] = lambda: losses.identity_preserving(
                identity.features(fake), identity.features(truth), identity.loss_scales
            )
        return terms

    def _symmetry(self, fakes: dict[str, Any]) -> tf.Tensor:
        if self.config.symmetry_form == "paper":
            return losses.symmetry(fakes["frontal"])
        return losses.official_symmetry(fakes["frontal"], fakes["frontal_64"], fakes["frontal_32"])


def _patch_loss(fakes: dict[str, Any], frontal: geometry.Faces) -> tf.Tensor:
    truths = geometry.crop_patches(frontal)
    return tf.add_n(
        [
            patch.height * patch.width / SIZE**2 * losses.l1(fakes[f"frontal_{name}"], truths[name])
            for name, patch in geometry.PATCHES.items()
        ]
    )

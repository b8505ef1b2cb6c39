"""TP-GAN (Huang et al., 2017). The defaults are the paper's."""

import dataclasses

import numpy as np

from data_pipeline.faces.alignment import SIZE
from data_pipeline.options import option
from tpgan.config import loss_weight
from tpgan.methods.base import Networks, Validated, ValidationSet
from tpgan.methods.deferred import calling, geometry, keras, loader, losses, models, tf
from tpgan.methods.gan import SHOWN, DiscriminatorInputs, Fakes, LossTerms, rows
from tpgan.methods.identity_gan import IdentityGan, IdentityGanConfig
from tpgan.methods.registry import register

_NOISE_DEVIATION = 0.02  # as in the authors' code
_TILE = 42, 50  # the largest patch, with a margin


@dataclasses.dataclass(frozen=True, kw_only=True)
class TpGanConfig(IdentityGanConfig):
    architecture: str = option(
        "paper", "Tables 5-7, or the authors' release.", choices=("paper", "official"), shape=True
    )
    local_pathway: bool = option(True, "Use the four patch networks.", shape=True)
    symmetry_form: str = option(
        "paper", "At 128 px, or at the authors' three scales.", choices=("paper", "official")
    )
    pixel_64_weight: float = loss_weight(0.25, "L1 on the 64 px side output")
    pixel_32_weight: float = loss_weight(0.09375, "L1 on the 32 px side output")
    pixel_global_weight: float = loss_weight(
        1.0, "L1 on the global pathway's own output (paper only)"
    )
    patch_weight: float = loss_weight(
        3.0, "L1 on the patches, each by its share of the image's area"
    )
    total_variation_weight: float = loss_weight(1e-4, "total variation")
    classification_weight: float = loss_weight(1e-3, "cross-entropy on the bottleneck")


@register("tpgan")
class TpGan(IdentityGan[TpGanConfig]):
    Config = TpGanConfig
    narrow_width = 16

    @property
    def identity_network(self) -> str | None:
        return super().identity_network if self.config.identity_preserving_weight else None

    def build_generator(self) -> keras.Model:
        config = self.config
        return models.build_generator(config.architecture, config.width, config.local_pathway)

    def build_auxiliary(self, people: int) -> Networks:
        return {"classifier": models.build_identity_classifier(people)}

    def build_discriminators(self) -> Networks:
        config = self.config
        return {"discriminator": models.build_discriminator(config.architecture, config.width)}

    def generate(self, batch: loader.Batch, update: int) -> Fakes:
        generator = self.generators["generator"]
        inputs = calling.generator_inputs(generator, batch["side"])
        z = self.noise(batch, f"z{update}", inputs["noise"].shape[1:], tf.random.stateless_normal)
        fakes = generator(inputs | {"noise": _NOISE_DEVIATION * z}, training=True)
        dropout = self.noise(batch, f"dropout{update}", fakes["identity"].shape[1:])
        bottleneck = {"identity": fakes["identity"], "dropout": dropout}
        return fakes | {"logits": self.generators["classifier"](bottleneck, training=True)}

    def discriminator_inputs(self, batch: loader.Batch, fakes: Fakes) -> list[DiscriminatorInputs]:
        real, fake = batch["frontal"].images, fakes["frontal"]
        return [DiscriminatorInputs(self.discriminators["discriminator"], [real], [fake])]

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        truth, fake = batch["frontal"].images, fakes["frontal"]
        terms: LossTerms = {
            "pixel": lambda: losses.l1(fake, truth),
            "pixel_64": lambda: losses.l1(fakes["frontal_64"], losses.downsample(truth, 64)),
            "pixel_32": lambda: losses.l1(fakes["frontal_32"], losses.downsample(truth, 32)),
            "symmetry": lambda: self._symmetry_loss(fakes),
            "total_variation": lambda: losses.total_variation(fake),
            "classification": lambda: _classification_loss(fakes["logits"], batch),
        }
        if "frontal_global" in fakes:
            terms["pixel_global"] = lambda: losses.l1(fakes["frontal_global"], truth)
        if self.config.local_pathway:
            terms["patch"] = lambda: _patch_loss(fakes, batch["frontal"])
        if recognizer := self.recognizer:
            terms["identity_preserving"] = lambda: losses.identity_preserving(
                recognizer.features(fake), recognizer.features(truth), recognizer.loss_scales
            )
        return terms | super().generator_losses(batch, fakes)

    def _symmetry_loss(self, fakes: Fakes) -> tf.Tensor:
        if self.config.symmetry_form == "paper":
            return losses.symmetry(fakes["frontal"])
        return losses.official_symmetry(fakes["frontal"], fakes["frontal_64"], fakes["frontal_32"])

    def validate(self, data: ValidationSet) -> Validated:
        result = super().validate(data)
        if self.config.local_pathway:
            result.pictures["patches"] = self._draw_patches(data)
        return result

    def _draw_patches(self, data: ValidationSet) -> np.ndarray:
        """Rows of input, output and true patches, as the generator sees them."""
        roles = {"side": data.views, "frontal": data.frontals}
        batch = self.preprocess(tf.nest.map_structure(lambda x: tf.constant(x[:SHOWN]), roles))
        generator = self.networks["generator"]
        inputs = calling.generator_inputs(generator, batch["side"])
        outputs = {name.removeprefix("frontal_"): x for name, x in generator(inputs).items()}

        def tiled(patches: dict[str, tf.Tensor]) -> np.ndarray:
            a, b, c, d = (
                tf.image.resize_with_crop_or_pad(patches[n], *_TILE) for n in geometry.PATCHES
            )
            return calling.to_bytes(np.block([[[a], [b]], [[c], [d]]])).numpy()

        return rows(tiled(inputs), tiled(outputs), tiled(geometry.crop_patches(batch["frontal"])))


def _patch_loss(fakes: Fakes, frontal: geometry.Faces) -> tf.Tensor:
    truths = geometry.crop_patches(frontal)
    return tf.add_n(
        [
            patch.height * patch.width / SIZE**2 * losses.l1(fakes[f"frontal_{name}"], truths[name])
            for name, patch in geometry.PATCHES.items()
        ]
    )


def _classification_loss(logits: tf.Tensor, batch: loader.Batch) -> tf.Tensor:
    """As in mixup, a morph of two people has each one's label, by their share."""
    if not (partner := batch.get("partner")):
        return losses.cross_entropy(logits, batch["label"])
    own = losses.cross_entropy(logits, batch["label"], 1 - partner["share"])
    return own + losses.cross_entropy(logits, partner["label"], partner["share"])

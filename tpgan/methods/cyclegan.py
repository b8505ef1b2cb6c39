"""CycleGAN (Zhu et al., 2017) with U-Nets, as the Pairwise-GAN paper's unpaired baseline."""

import dataclasses

import numpy as np

from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan.config import loss_weight
from tpgan.methods.base import Networks
from tpgan.methods.deferred import calling, keras, loader, models, tf
from tpgan.methods.gan import DiscriminatorInputs, Fakes, LossTerms
from tpgan.methods.registry import register
from tpgan.methods.unet import UnetConfig, UnetGan, signed_asymmetry, signed_l1


@dataclasses.dataclass(frozen=True, kw_only=True)
class CycleGanConfig(UnetConfig):
    method: str = "cyclegan"
    identity_mapping_weight: float = 5.0
    cycle_weight: float = loss_weight(10.0, "the cycle consistency loss")


@register("cyclegan")
class CycleGan(UnetGan[CycleGanConfig]):
    Config = CycleGanConfig
    roles = {"generator": ("side", "frontal"), "inverse": ("frontal", "side")}

    def build_generator(self) -> keras.Model:
        return models.build_unet(self.config.image_size, self.config.width)

    def build_auxiliary(self, people: int) -> Networks:
        return {"inverse": calling.as_generator(self.build_generator())}

    def build_discriminators(self) -> Networks:
        shape = self.config.image_size, self.config.width
        return {
            f"{target}_discriminator": models.build_patch_gan(*shape, conditional=False)
            for _, target in self.roles.values()
        }

    def samples(self, dataset: Dataset, views: np.ndarray) -> Samples:
        roles = {"side": views, "frontal": dataset.targets("train")}
        return dataclasses.replace(super().samples(dataset, views), roles=roles, unpaired=True)

    def discriminator_inputs(self, batch: loader.Batch, fakes: Fakes) -> list[DiscriminatorInputs]:
        return [
            DiscriminatorInputs(
                self.discriminators[f"{target}_discriminator"],
                [batch[target].images],
                [fakes[name]],
            )
            for name, (_, target) in self.roles.items()
        ]

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        def back(name: str, images: tf.Tensor) -> tf.Tensor:
            return self.translate(name, batch, "back", images)[0]

        return {
            "cycle": lambda: signed_l1(
                (back("inverse", fakes["generator"]), batch["side"].images),
                (back("generator", fakes["inverse"]), batch["frontal"].images),
            ),
            "identity_mapping": lambda: signed_l1(*fakes["identity"]),
            "symmetry": lambda: signed_asymmetry(fakes["generator"]),
        } | super().generator_losses(batch, fakes)

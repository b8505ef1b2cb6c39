"""Pix2Pix (Isola et al., 2017), with the extra losses that the Pairwise-GAN paper tries on it."""

import dataclasses

from data_pipeline.options import option
from tpgan.config import loss_weight
from tpgan.methods.base import Networks
from tpgan.methods.deferred import keras, loader, losses, models, tf
from tpgan.methods.gan import DiscriminatorInputs, Fakes, LossTerms
from tpgan.methods.registry import register
from tpgan.methods.unet import UnetConfig, UnetGan, signed, signed_asymmetry, signed_l1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pix2PixConfig(UnetConfig):
    method: str = "pix2pix"
    norm: str = option(
        "instance",
        "At a batch of 1 the two train alike, and instance norm infers as it trained.",
        choices=("instance", "batch"),
        shape=True,
    )
    l1_weight: float = loss_weight(120.0, "L1 on the output")
    gradient_difference_weight: float = loss_weight(0.0, "the gradient difference loss")
    gradient_difference_power: int = option(1, "Its exponent.", choices=(1, 2))


@register("pix2pix")
class Pix2Pix[ConfigT: Pix2PixConfig](UnetGan[ConfigT]):
    Config = Pix2PixConfig
    roles = {"generator": ("side", "frontal")}

    def build_generator(self) -> keras.Model:
        return models.build_unet(self.config.image_size, self.config.width, self.config.norm)

    def build_discriminators(self) -> Networks:
        size, width, norm = self.config.image_size, self.config.width, self.config.norm
        return {"discriminator": models.build_patch_gan(size, width, norm=norm)}

    def discriminator_inputs(self, batch: loader.Batch, fakes: Fakes) -> list[DiscriminatorInputs]:
        sides = {name: batch[source].images for name, (source, _) in self.roles.items()}
        real = [tf.concat([side, batch["frontal"].images], -1) for side in sides.values()]
        fake = [tf.concat([side, fakes[name]], -1) for name, side in sides.items()]
        return [DiscriminatorInputs(self.discriminators["discriminator"], real, fake)]

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        truth, power = batch["frontal"].images, self.config.gradient_difference_power
        outputs = [fakes[name] for name in self.roles]
        return {
            "l1": lambda: signed_l1(*((x, truth) for x in outputs)),
            "gradient_difference": lambda: tf.add_n(
                [losses.gradient_difference(signed(x), signed(truth), power) for x in outputs]
            ),
            "symmetry": lambda: signed_asymmetry(*outputs),
            "identity_mapping": lambda: signed_l1(*fakes["identity"]),
        } | super().generator_losses(batch, fakes)

"""The steps of Pix2Pix, Pairwise-GAN and CycleGAN. Their weights assume pixels in [-1, 1]."""

from typing import Any, TypeVar

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.dataset import Dataset
from data_pipeline.loader import Batch, Samples
from tpgan import losses, models
from tpgan.config import CycleGanConfig, PairwiseConfig, Pix2PixConfig, UnetConfig
from tpgan.training.gan import Contest, Gan, LazyTerms

Config = TypeVar("Config", bound=UnetConfig)
PairedConfig = TypeVar("PairedConfig", bound=Pix2PixConfig)


def _signed(images: tf.Tensor) -> tf.Tensor:
    return 2 * images - 1


def _l1(*pairs: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
    return tf.add_n([losses.l1(_signed(a), _signed(b)) for a, b in pairs])


def _asymmetry(*images: tf.Tensor) -> tf.Tensor:
    return tf.add_n([losses.asymmetry(_signed(x), one_sided=False) for x in images])


class _UnetGan(Gan[Config]):
    def translate(self, name: str, images: tf.Tensor, batch: Batch, use: str) -> tf.Tensor:
        generator = self.networks[name]
        dropout = {
            noise: self.noise(batch, f"{name} {use} {noise}", spec.shape[1:])
            for noise, spec in generator.input.items()
            if noise != "image"
        }
        return generator({"image": images, **dropout}, training=True)["frontal"]


class Pix2Pix(_UnetGan[PairedConfig]):
    roles = {"generator": "side"}  # which view each generator is given

    def build_helpers(self, people: int) -> dict[str, keras.Model]:
        size, width, norm = self.config.image_size, self.config.width, self.config.norm
        return {"discriminator": models.build_patch_gan(size, width, norm=norm)}  # type: ignore[arg-type]

    def generate(self, batch: Batch, update: int) -> dict[str, Any]:
        return {
            name: self.translate(name, batch[role].images, batch, f"side{update}")
            for name, role in self.roles.items()
        }

    def contests(self, batch: Batch, fakes: dict[str, Any]) -> list[Contest]:
        return [
            Contest(
                self.helpers["discriminator"],
                tf.concat([batch[role].images, batch["frontal"].images], -1),
                tf.concat([batch[role].images, fakes[name]], -1),
            )
            for name, role in self.roles.items()
        ]

    def terms(self, batch: Batch, fakes: dict[str, Any]) -> LazyTerms:
        truth, power = batch["frontal"].images, self.config.gradient_difference_power
        return {
            "l1": lambda: _l1(*((fake, truth) for fake in fakes.values())),
            "gradient_difference": lambda: tf.add_n(
                [
                    losses.gradient_difference(_signed(x), _signed(truth), power)
                    for x in fakes.values()
                ]
            ),
            "symmetry": lambda: _asymmetry(*fakes.values()),
            "identity_mapping": lambda: _l1(
                *((self.translate(name, truth, batch, "frontal"), truth) for name in fakes)
            ),
        }


class Pairwise(Pix2Pix[PairwiseConfig]):
    """Pix2Pix once for each side, with one discriminator, and a loss that ties the two outputs."""

    needs = "a left and a right view at the same angle, with their frontal"
    roles = {"left": "left", "right": "right"}

    @staticmethod
    def samples(dataset: Dataset, views: np.ndarray) -> Samples:
        left, right = dataset.mirror_pairs(views).T
        roles = {"left": left, "right": right, "frontal": dataset.photos["target"][left]}
        return Samples(roles, np.zeros_like(left))

    def terms(self, batch: Batch, fakes: dict[str, Any]) -> LazyTerms:
        return super().terms(batch, fakes) | {"pair": lambda: _l1((fakes["left"], fakes["right"]))}


class CycleGan(_UnetGan[CycleGanConfig]):
    @staticmethod
    def samples(dataset: Dataset, views: np.ndarray) -> Samples:
        roles = {"side": views, "frontal": dataset.targets("train")}
        return Samples(roles, np.zeros_like(views), unpaired=True)

    def build_helpers(self, people: int) -> dict[str, keras.Model]:
        shape = self.config.image_size, self.config.width
        return {
            "inverse": models.build_unet(*shape, name="inverse"),
            "frontal_discriminator": models.build_patch_gan(*shape, conditional=False),
            "side_discriminator": models.build_patch_gan(*shape, conditional=False),
        }

    def generate(self, batch: Batch, update: int) -> dict[str, Any]:
        return {
            "frontal": self.translate("generator", batch["side"].images, batch, f"there{update}"),
            "side": self.translate("inverse", batch["frontal"].images, batch, f"there{update}"),
        }

    def contests(self, batch: Batch, fakes: dict[str, Any]) -> list[Contest]:
        return [
            Contest(self.helpers[f"{role}_discriminator"], batch[role].images, fake)
            for role, fake in fakes.items()
        ]

    def terms(self, batch: Batch, fakes: dict[str, Any]) -> LazyTerms:
        side, frontal = batch["side"].images, batch["frontal"].images
        return {
            "cycle": lambda: _l1(
                (self.translate("inverse", fakes["frontal"], batch, "back"), side),
                (self.translate("generator", fakes["side"], batch, "back"), frontal),
            ),
            "identity_mapping": lambda: _l1(
                (self.translate("generator", frontal, batch, "same"), frontal),
                (self.translate("inverse", side, batch, "same"), side),
            ),
            "symmetry": lambda: _asymmetry(fakes["frontal"]),
        }

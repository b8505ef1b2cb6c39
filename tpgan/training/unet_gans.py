"""The steps of Pix2Pix, Pairwise-GAN and CycleGAN. Their weights assume pixels in [-1, 1]."""

from collections.abc import Mapping
from typing import Any, TypeVar

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Batch, Samples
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
    def translate(self, name: str, batch: Batch, use: str, *images: tf.Tensor) -> list[tf.Tensor]:
        """A U-Net's output for each of `images`. Each `use` has its own dropout."""
        generator, inputs = self.networks[name], [{"image": x} for x in images]
        for number, values in enumerate(inputs):
            for noise in sorted(generator.input.keys() - {"image"}):
                shape = generator.input[noise].shape[1:]
                values[noise] = self.noise(batch, f"{name} {use} {number} {noise}", shape)
        return [outputs["frontal"] for outputs in self.each(generator, inputs)]

    def translate_roles(
        self, batch: Batch, update: int, roles: Mapping[str, tuple[str, str]]
    ) -> dict[str, Any]:
        """Each named U-Net's output for its source role, and under `same`, for its target role."""
        fakes: dict[str, Any] = {"same": []}
        for name, (source, target) in roles.items():
            targets = [batch[target].images] if self.config.identity_mapping_weight else []
            fakes[name], *same = self.translate(
                name, batch, str(update), batch[source].images, *targets
            )
            fakes["same"] += zip(same, targets, strict=True)
        return fakes


class Pix2Pix(_UnetGan[PairedConfig]):
    roles = {"generator": ("side", "frontal")}  # what each U-Net turns into what

    def build_helpers(self, people: int) -> dict[str, keras.Model]:
        size, width, norm = self.config.image_size, self.config.width, self.config.norm
        return {"discriminator": models.build_patch_gan(size, width, norm=norm)}  # type: ignore[arg-type]

    def generate(self, batch: Batch, update: int) -> dict[str, Any]:
        return self.translate_roles(batch, update, self.roles)

    def contests(self, batch: Batch, fakes: dict[str, Any]) -> list[Contest]:
        sides = {name: batch[source].images for name, (source, _) in self.roles.items()}
        real = [tf.concat([side, batch["frontal"].images], -1) for side in sides.values()]
        fake = [tf.concat([side, fakes[name]], -1) for name, side in sides.items()]
        return [Contest(self.helpers["discriminator"], real, fake)]

    def terms(self, batch: Batch, fakes: dict[str, Any]) -> LazyTerms:
        truth, power = batch["frontal"].images, self.config.gradient_difference_power
        outputs = [fakes[name] for name in self.roles]
        return {
            "l1": lambda: _l1(*((x, truth) for x in outputs)),
            "gradient_difference": lambda: tf.add_n(
                [losses.gradient_difference(_signed(x), _signed(truth), power) for x in outputs]
            ),
            "symmetry": lambda: _asymmetry(*outputs),
            "identity_mapping": lambda: _l1(*fakes["same"]),
        }


class Pairwise(Pix2Pix[PairwiseConfig]):
    """Pix2Pix once for each side, with one discriminator, and a loss that ties the two outputs."""

    needs = "a left and a right view at the same angle, with their frontal"
    roles = {"left": ("left", "frontal"), "right": ("right", "frontal")}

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
        roles = {"generator": ("side", "frontal"), "inverse": ("frontal", "side")}
        return self.translate_roles(batch, update, roles)

    def contests(self, batch: Batch, fakes: dict[str, Any]) -> list[Contest]:
        return [
            Contest(self.helpers[f"{role}_discriminator"], [batch[role].images], [fakes[name]])
            for name, role in (("generator", "frontal"), ("inverse", "side"))
        ]

    def terms(self, batch: Batch, fakes: dict[str, Any]) -> LazyTerms:
        def back(name: str, images: tf.Tensor) -> tf.Tensor:
            return self.translate(name, batch, "back", images)[0]

        return {
            "cycle": lambda: _l1(
                (back("inverse", fakes["generator"]), batch["side"].images),
                (back("generator", fakes["inverse"]), batch["frontal"].images),
            ),
            "identity_mapping": lambda: _l1(*fakes["same"]),
            "symmetry": lambda: _asymmetry(fakes["generator"]),
        }

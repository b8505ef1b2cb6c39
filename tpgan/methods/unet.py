"""What Pix2Pix, Pairwise-GAN and CycleGAN share. Their loss weights assume pixels in [-1, 1]."""

import dataclasses
from typing import ClassVar

from tpgan.config import loss_weight
from tpgan.methods.deferred import loader, losses, tf
from tpgan.methods.gan import Fakes, Gan, GanConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class UnetConfig(GanConfig):
    fixed_size = False
    image_size: int = 256
    batch_size: int = 1
    steps: int = 261_250  # 125 epochs of FERET's 2,090 pairs, or 250 of its 1,045 triples
    min_yaw: float = 15.0
    learning_rate: float = 2e-4
    beta_1: float = 0.5
    real_label: float = 1.0
    adversarial_weight: float = 1.0
    symmetry_weight: float = 0.0
    identity_mapping_weight: float = loss_weight(0.0, "L1 between a frontal and the output for it")


class UnetGan[ConfigT: UnetConfig](Gan[ConfigT]):
    # For each generator, the role in a batch that it reads, and the role that it should produce.
    roles: ClassVar[dict[str, tuple[str, str]]]

    def translate(
        self, name: str, batch: loader.Batch, use: str, *images: tf.Tensor
    ) -> list[tf.Tensor]:
        """A generator's output for each of `images`. Each `use` has its own dropout."""
        generator, inputs = self.generators[name], [{"image": x} for x in images]
        for number, values in enumerate(inputs):
            for noise in sorted(generator.input.keys() - {"image"}):
                shape = generator.input[noise].shape[1:]
                values[noise] = self.noise(batch, f"{name} {use} {number} {noise}", shape)
        return [outputs["frontal"] for outputs in self.call_on_each(generator, inputs)]

    def generate(self, batch: loader.Batch, update: int) -> Fakes:
        """Each generator's output by its name, and pairs (G(target), target) as `identity`."""
        fakes: Fakes = {"identity": []}
        for name, (source, target) in self.roles.items():
            targets = [batch[target].images] if self.config.identity_mapping_weight else []
            fakes[name], *mapped = self.translate(
                name, batch, str(update), batch[source].images, *targets
            )
            fakes["identity"] += zip(mapped, targets, strict=True)
        return fakes


def signed(images: tf.Tensor) -> tf.Tensor:
    return 2 * images - 1


def signed_l1(*pairs: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
    return tf.add_n([losses.l1(signed(a), signed(b)) for a, b in pairs])


def signed_asymmetry(*images: tf.Tensor) -> tf.Tensor:
    return tf.add_n([losses.asymmetry(signed(x), one_sided=False) for x in images])

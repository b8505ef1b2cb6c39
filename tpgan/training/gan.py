"""The step that all four GANs take: one discriminator update, then the generator's."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import keras
import tensorflow as tf

from data_pipeline.geometry import Faces
from data_pipeline.loader import Batch
from tpgan import losses
from tpgan.config import GanConfig
from tpgan.training.trainer import Terms, Trainer

Config = TypeVar("Config", bound=GanConfig)
LazyTerms = dict[str, Callable[[], tf.Tensor]]


class Contest(NamedTuple):
    discriminator: keras.Model
    real: tf.Tensor
    fake: tf.Tensor


class Gan(Trainer[Config]):
    needs = "a view with its frontal"

    def arrange(self, batch: Batch) -> Batch:
        return {n: x.in_unit_range() if isinstance(x, Faces) else x for n, x in batch.items()}

    def generate(self, batch: Batch, update: int) -> dict[str, Any]:
        raise NotImplementedError

    def contests(self, batch: Batch, fakes: dict[str, Any]) -> list[Contest]:
        raise NotImplementedError

    def terms(self, batch: Batch, fakes: dict[str, Any]) -> LazyTerms:
        """The generator's losses other than the adversarial one, by the names of their weights."""
        raise NotImplementedError

    def optimizer_groups(self) -> dict[str, dict[str, keras.Model]]:
        groups: dict[str, dict[str, keras.Model]] = {"generator": {}, "discriminator": {}}
        for name, network in self.networks.items():
            groups["discriminator" if "discriminator" in name else "generator"][name] = network
        return groups

    def train_step(self, batch: Batch) -> Terms:
        batch = self.arrange(batch)
        results = [self._update(batch, number) for number in range(self.config.generator_updates)]
        return results[0]

    def _update(self, batch: Batch, number: int) -> Terms:
        """One forward pass of the generator serves both players."""
        optimizer, results = self.optimizers["generator"], {}
        with tf.GradientTape() as tape:
            fakes = self.generate(batch, number)
            contests = self.contests(batch, fakes)
            if number == 0 and self.config.adversarial_weight:
                with tape.stop_recording():
                    results["discriminator"] = self._update_discriminators(contests)
            fooling = {"adversarial": lambda: self._fooling_loss(contests)}
            terms = self.weighted(self.terms(batch, fakes) | fooling)
            loss = optimizer.scaled(terms["total"])
        optimizer.update(tape, loss)
        return terms | results

    def _update_discriminators(self, contests: list[Contest]) -> tf.Tensor:
        optimizer = self.optimizers["discriminator"]
        with tf.GradientTape() as tape:
            errors = [
                losses.adversarial(discriminator(images, training=True), label)
                for discriminator, real, fake in contests
                for images, label in ((real, self.config.real_label), (fake, 0))
            ]
            loss = tf.add_n(errors) / len(contests)
            scaled = optimizer.scaled(loss)
        optimizer.update(tape, scaled)
        return loss

    def _fooling_loss(self, contests: list[Contest]) -> tf.Tensor:
        logits = [discriminator(fake, training=True) for discriminator, _, fake in contests]
        return tf.add_n([losses.adversarial(x, self.config.real_label) for x in logits])

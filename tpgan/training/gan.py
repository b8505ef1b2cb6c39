"""The step that every GAN takes: one discriminator update, then the generator's."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import keras
import tensorflow as tf

from data_pipeline.faces import geometry
from data_pipeline.faces.geometry import Faces
from data_pipeline.records.loader import Batch
from tpgan import losses
from tpgan.config import GanConfig
from tpgan.training.trainer import Terms, Trainer

Config = TypeVar("Config", bound=GanConfig)
LazyTerms = dict[str, Callable[[], tf.Tensor]]


class Contest(NamedTuple):
    discriminator: keras.Model
    reals: list[Any]
    fakes: list[Any]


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

    def error(self, verdict: Any, label: float) -> tf.Tensor:
        """How far a discriminator's output is from `label`."""
        return losses.adversarial(verdict, label)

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
        fakes, results = self.generate(batch, number), {}
        contests = self.contests(batch, fakes)
        if number == 0 and self.config.adversarial_weight:
            results["discriminator"] = self._discriminator_loss(contests)
            self.optimizers["discriminator"].minimize(results["discriminator"])
        fooling = {"adversarial": lambda: self._fooling_loss(contests)}
        terms = self.weighted(self.terms(batch, fakes) | fooling)
        self.optimizers["generator"].minimize(terms["total"])
        return terms | results

    def _discriminator_loss(self, contests: list[Contest]) -> tf.Tensor:
        errors = list[tf.Tensor]()
        for discriminator, reals, fakes in contests:
            labels = [self.config.real_label] * len(reals) + [0] * len(fakes)
            errors += map(self.error, self.each(discriminator, reals + fakes), labels)
        return tf.add_n(errors) * 2 / len(errors)  # real plus fake, averaged over such pairs

    def _fooling_loss(self, contests: list[Contest]) -> tf.Tensor:
        logits = [x for network, _, fakes in contests for x in self.each(network, fakes)]
        return tf.add_n([self.error(x, self.config.real_label) for x in logits])

    def each(self, network: keras.Model, batches: list[Any]) -> list[Any]:
        """The network's output for each batch, from one call unless batch norm would mix them.

        A small batch spends its time reading weights, which one call does once.
        """
        mixes = any(isinstance(x, keras.layers.BatchNormalization) for x in network.layers)
        if mixes or len(batches) == 1:
            return [network(batch, training=True) for batch in batches]
        joined = keras.tree.map_structure(lambda *parts: tf.concat(parts, 0), *batches)
        outputs = network(joined, training=True)
        pieces = zip(*(tf.split(x, len(batches)) for x in keras.tree.flatten(outputs)), strict=True)
        return [keras.tree.pack_sequence_as(outputs, list(piece)) for piece in pieces]


class OneSidedGan(Gan[Config]):
    def arrange(self, batch: Batch) -> Batch:
        """Mirrors input and target together, so that the hidden half is on the right."""
        batch = super().arrange(batch)
        left = geometry.faces_left(batch["side"].landmarks)
        return batch | {role: geometry.mirror(batch[role], left) for role in ("side", "frontal")}

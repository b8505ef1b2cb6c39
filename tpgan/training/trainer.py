"""What every method shares: its networks, their optimizers, the noise, and the state to save."""

import zlib
from collections.abc import Callable, Mapping
from typing import ClassVar, Generic, TypeVar

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Batch, Samples
from tpgan import weights
from tpgan.config import TrainConfig
from tpgan.models.methods import build_networks
from tpgan.recognizers.base import Recognizer
from tpgan.training.optimizer import Optimizer

Config = TypeVar("Config", bound=TrainConfig)
Terms = dict[str, tf.Tensor]


class Trainer(keras.Model, Generic[Config]):
    """A subclass lists its samples, builds what only training needs, and defines `train_step`."""

    needs: ClassVar[str]  # what a sample is, for the error when there is none

    def __init__(self, config: Config, people: int, identity: Recognizer | None = None) -> None:
        super().__init__()
        self.config, self.identity = config, identity
        self.learners = build_networks(config)  # the networks that are trained for use
        self.helpers = self.build_helpers(people)
        self.averaged = build_networks(config) if config.average_decay else {}
        self.optimizers: dict[str, Optimizer] = {}
        for name, networks in self.optimizer_groups().items():
            scale_loss = self.compute_dtype == "float16"
            self.optimizers[name] = Optimizer(_learnable(networks), config, scale_loss)

    @staticmethod
    def samples(dataset: Dataset, views: np.ndarray) -> Samples:
        """The samples that the training split's `views` make."""
        roles = {"side": views, "frontal": dataset.photos["target"][views]}
        return Samples(
            roles, np.searchsorted(dataset.people("train"), dataset.photos["person"][views])
        )

    def build_helpers(self, people: int) -> dict[str, keras.Model]:
        return {}

    def optimizer_groups(self) -> dict[str, dict[str, keras.Model]]:
        return {"main": self.networks}

    @property
    def networks(self) -> dict[str, keras.Model]:
        return {**self.learners, **self.helpers}

    @property
    def published(self) -> dict[str, keras.Model]:
        return dict(self.averaged or self.learners)

    def state(self) -> dict[str, keras.Variable]:
        """Every variable that a checkpoint holds."""
        averaged = {f"averaged/{name}": network for name, network in self.averaged.items()}
        state = weights.named({**self.networks, **averaged})
        for group, optimizer in self.optimizers.items():
            state |= {f"optimizer/{group}/{name}": v for name, v in optimizer.state().items()}
        return state

    def update_average(self, step: tf.Tensor) -> None:
        """Early on the decay is lower, so that the first random weights are soon forgotten."""
        step = tf.cast(step, tf.float32)
        decay = tf.minimum(self.config.average_decay, step / (step + 9))
        current = weights.named(self.learners)
        once = {id(v): (v, current[name]) for name, v in weights.named(self.averaged).items()}
        for average, variable in once.values():
            average.assign(variable + decay * (average - variable))

    def noise(
        self,
        batch: Batch,
        use: str,
        shape: tuple[int, ...],
        draw: Callable = tf.random.stateless_uniform,
    ) -> tf.Tensor:
        """Random values for each sample, the same on any number of replicas and after a resume."""
        size, position = self.config.batch_size, batch["position"]
        stream = zlib.crc32(f"{self.config.seed} {use}".encode())  # XLA keeps 32 bits of a seed
        values = draw((size, *shape), tf.stack([stream, position[0] // size]))
        return tf.gather(values, position % size)

    def weighted(self, terms: Mapping[str, Callable[[], tf.Tensor]]) -> Terms:
        """The terms whose weight is not zero, and their weighted sum as `total`."""
        factors = self.config.loss_weights
        values = {name: term() for name, term in terms.items() if factors[name]}
        return {**values, "total": tf.add_n([factors[name] * x for name, x in values.items()])}


def _learnable(networks: Mapping[str, keras.Model]) -> dict[str, keras.Variable]:
    """A normalisation cancels the bias before it, so that bias's gradient is only rounding."""
    named = weights.named(networks)
    return {
        name: variable
        for name, variable in named.items()
        if variable.trainable and name.removesuffix("/bias") + "_norm/beta" not in named
    }

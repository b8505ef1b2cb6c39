"""The Keras models whose `train_step` trains a method: one for GANs, and one for classifiers."""

from __future__ import annotations  # Keras reads the signatures, and Method is not imported

import contextlib
from typing import TYPE_CHECKING, Any

import keras
import tensorflow as tf

from data_pipeline.records.loader import Batch
from tpgan import kernels, weights
from tpgan.config import OptimizerOptions
from tpgan.models import normalization
from tpgan.steps.optimizer import OPTIMIZERS, assign

if TYPE_CHECKING:
    from tpgan.methods.base import Method, Networks

Losses = dict[str, tf.Tensor]
_EMA_WARM_UP = 9  # the decay is at most step / (step + 9), so the first weights are soon forgotten


class Trainer(keras.Model):
    """Holds a method's optimizers and EMA weights. `groups` are each optimizer's networks."""

    def __init__(self, method: Any, groups: dict[str, Networks]) -> None:
        super().__init__()
        config = method.config
        self.method, self.options = method, config
        self.networks = {name: x for group in groups.values() for name, x in group.items()}
        # The method that validation runs, and whose networks the model file holds.
        self.final: Method = type(method)(config) if config.average_decay else method
        self.ema_networks = self.final.networks if config.average_decay else {}
        self.optimizers = {
            name: OPTIMIZERS[config.optimizer](
                normalization.learnable(x), config, self.compute_dtype
            )
            for name, x in groups.items()
        }
        self.optimizer = next(iter(self.optimizers.values()))  # where Keras's callbacks look
        if config.fast_kernels:
            kernels.accelerate(self.networks.values())
        self.built = True

    def state(self) -> dict[str, Any]:
        """Every variable that a checkpoint holds."""
        averaged = {f"averaged/{name}": network for name, network in self.ema_networks.items()}
        state = weights.named({**self.networks, **averaged})
        for group, optimizer in self.optimizers.items():
            state |= {f"optimizer/{group}/{name}": x for name, x in optimizer.state.items()}
        return state

    def minimize(self, group: str, loss: tf.Tensor, batch: Batch, tape: Any) -> None:
        decay = rate_decay(self.options, self.method.step_of(batch))
        self.optimizers[group].minimize(loss, decay, tape)

    def update_ema(self, batch: Batch) -> None:
        step = tf.cast(self.method.step_of(batch), tf.float32)
        decay = tf.minimum(self.options.average_decay, step / (step + _EMA_WARM_UP))
        current = weights.named(self.method.networks)
        once = {
            id(x): (x.value, current[n].value) for n, x in weights.named(self.ema_networks).items()
        }
        for average, variable in once.values():
            assign(average, variable + decay * (average - variable))


class GanTrainer(Trainer):
    def train_step(self, batch: Batch) -> Losses:
        """Updates the discriminators, then the generators. One generator pass serves both."""
        method, logs = self.method, Losses()
        batch = method.preprocess(batch)
        for update in range(method.config.generator_updates):
            with _tape_if_eager() as tape:
                fakes = method.generate(batch, update)
                if update == 0 and method.config.adversarial_weight:
                    logs["discriminator"] = method.discriminator_loss(batch, fakes)
                    self.minimize("discriminator", logs["discriminator"], batch, tape)
                losses = method.weighted(method.generator_losses(batch, fakes))
                self.minimize("generator", losses["total"], batch, tape)
            logs = losses | logs  # the first update's are reported
        self.update_ema(batch)
        return logs


class ClassifierTrainer(Trainer):
    def train_step(self, batch: Batch) -> Losses:
        with _tape_if_eager() as tape:
            loss = self.method.loss(batch)
            self.minimize("main", loss, batch, tape)
        self.update_ema(batch)
        return {"total": loss}


def rate_decay(options: OptimizerOptions, step: tf.Tensor | int) -> tf.Tensor:
    """1, until it falls linearly to 0 over the last `decay_fraction` of the run."""
    remaining = tf.cast(options.steps - step, tf.float32) / options.steps
    return tf.minimum(remaining / options.decay_fraction, 1) if options.decay_fraction else 1.0


def _tape_if_eager() -> contextlib.AbstractContextManager:
    """A compiled step takes its gradients from the graph, in an order that can be repeated."""
    return tf.GradientTape(persistent=True) if tf.executing_eagerly() else contextlib.nullcontext()

"""The devices and machines that train, and the compiled step that runs on them."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence

import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.records.loader import Batch, Loader, Samples
from tpgan.config import TrainConfig
from tpgan.training.trainer import Terms, Trainer


@functools.cache
def _mirrored(devices: tuple[str, ...]) -> tf.distribute.Strategy:
    """Made once: a second strategy on the same devices would reuse the first one's message keys."""
    return tf.distribute.MirroredStrategy(devices)


class Devices:
    """The visible GPUs, or else the CPU; with TF_CONFIG set, those of every worker."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.is_chief = True
        if os.environ.get("TF_CONFIG"):
            try:
                self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"TF_CONFIG does not describe this worker: {error}") from None
            self.is_chief = self.strategy.extended.should_checkpoint
        else:
            devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            self.strategy = _mirrored(tuple(names or (device.name for device in devices)))
        self.replicas: int = self.strategy.num_replicas_in_sync
        self.has_gpu = bool(tf.config.list_logical_devices("GPU"))

    def __str__(self) -> str:
        return f"{self.replicas} x {'GPU' if self.has_gpu else 'CPU'}"

    def check(self, config: TrainConfig) -> None:
        if extra := config.batch_size % self.replicas:
            raise InputError(
                f"--batch_size={config.batch_size} does not divide among {self.replicas} replicas; "
                f"try {config.batch_size - extra + self.replicas}."
            )
        if config.xla == "on" and self.replicas > 1:
            raise InputError("--xla=on cannot synchronize several replicas; remove it.")

    def agree(self, value: int) -> bool:
        """Waits for every worker, and tells whether all of them gave the same value."""
        values = self.strategy.run(lambda: tf.constant([value], tf.int64))
        return len(set(self.strategy.gather(values, axis=0).numpy())) == 1

    def batches(self, loader: Loader, samples: Samples, config: TrainConfig, step: int) -> Iterator:
        def shard(context: tf.distribute.InputContext) -> tf.data.Dataset:
            order = config.batch_size, config.seed, step
            return loader.shuffled(samples, *order, config.augment, context)

        return iter(self.strategy.distribute_datasets_from_function(shard))

    def compile(self, trainer: Trainer) -> Callable[[Batch, tf.Tensor, tf.Tensor], Terms]:
        """A step, given its batch, its number, and whether this worker wants to stop.

        It returns the losses averaged over the replicas. `stop` is above 0 if any worker wants to.
        """
        config = trainer.config
        # It merges additions into one, whose order is left to chance: no run could be repeated.
        tf.config.optimizer.set_experimental_options({"arithmetic_optimization": self.has_gpu})

        def on_replica(batch: Batch, stop: tf.Tensor) -> Terms:
            return {**trainer.train_step(batch), "stop": tf.identity(stop)}

        def step(batch: Batch, number: tf.Tensor, stop: tf.Tensor) -> Terms:
            remaining = tf.cast(config.steps - number, tf.float32) / config.steps
            factor = (
                tf.minimum(remaining / config.decay_fraction, 1) if config.decay_fraction else 1
            )
            for optimizer in trainer.optimizers.values():
                optimizer.adam.learning_rate.assign(config.learning_rate * factor)
            terms = self.strategy.run(on_replica, (batch, stop))
            trainer.update_average(number)
            return {name: self.strategy.reduce("MEAN", x, None) for name, x in terms.items()}

        xla = config.xla == "on" or (config.xla == "auto" and self.has_gpu and self.replicas == 1)
        return tf.function(step, jit_compile=xla, autograph=False)

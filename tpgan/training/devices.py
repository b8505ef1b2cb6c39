"""The devices and machines that train, and the compiled step that runs on them."""

import functools
import os
from collections.abc import Callable, Iterator

import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.records.loader import Batch, Loader
from data_pipeline.records.samples import Samples
from tpgan import hardware
from tpgan.config import DeviceOptions, SamplingOptions
from tpgan.steps.trainer import Losses, Trainer


@functools.cache
def _mirrored(devices: tuple[str, ...]) -> tf.distribute.Strategy:
    """Made once: a second strategy on the same devices would reuse the first one's message keys."""
    return tf.distribute.MirroredStrategy(devices)


class Devices:
    """As many GPUs as share the batch evenly, or else the CPU. With TF_CONFIG, every worker's."""

    def __init__(self, options: DeviceOptions, batch_size: int) -> None:
        hardware.choose_device(options.device)
        self.is_chief, self._eager = True, options.run_eagerly
        if os.environ.get("TF_CONFIG"):
            try:
                self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"TF_CONFIG does not describe this worker: {error}") from None
            self.is_chief = self.strategy.extended.should_checkpoint
            self._available = self.strategy.num_replicas_in_sync
        else:
            devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            self._available = len(devices)
            count = max(n for n in range(1, len(devices) + 1) if batch_size % n == 0)
            names = tuple(device.name for device in devices[:count])
            # MirroredStrategy would run an eager step in another thread, away from a debugger.
            self.strategy = tf.distribute.get_strategy() if self._eager else _mirrored(names)
        self.replicas: int = self.strategy.num_replicas_in_sync
        self.has_gpu = bool(tf.config.list_logical_devices("GPU"))
        self.xla = options.xla == "on" or (
            options.xla == "auto" and self.has_gpu and self.replicas == 1
        )
        if extra := batch_size % self.replicas:  # a worker cannot sit a run out
            raise InputError(
                f"--batch_size={batch_size} does not divide among the workers' {self.replicas} "
                f"replicas; try {batch_size - extra + self.replicas}."
            )
        if self.replicas > 1 and (self.xla or self._eager):
            flag = "--xla=on" if self.xla else "--run_eagerly"
            raise InputError(f"{flag} cannot synchronize several replicas; remove it.")

    def __str__(self) -> str:
        used = f"{self.replicas} x {'GPU' if self.has_gpu else 'CPU'}"
        if self.replicas == self._available or self._eager:
            return used
        return f"{used} (of {self._available}: no more of them share --batch_size evenly)"

    def agree(self, value: int) -> bool:
        """Waits for every worker, and tells whether all of them gave the same value."""
        if not isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy):
            return True  # there is no other worker, and `run` waits a second for its threads
        values = self.strategy.run(lambda: tf.constant([value], tf.int64))
        return len(set(self.strategy.gather(values, axis=0).numpy())) == 1

    def batches(
        self, loader: Loader, samples: Samples, options: SamplingOptions, step: int
    ) -> Iterator:
        def shard(context: tf.distribute.InputContext) -> tf.data.Dataset:
            order = options.batch_size, options.seed, step
            return loader.shuffled(samples, *order, options.augment, context)

        return iter(self.strategy.distribute_datasets_from_function(shard))

    def compile(self, trainer: Trainer) -> Callable[[Batch, tf.Tensor], Losses]:
        """A step, given its batch and whether this worker wants to stop.

        It returns the losses averaged over the replicas. `stop` is above 0 if any worker wants to.
        """
        # That optimization merges additions into one, whose order changes from run to run.
        tf.config.optimizer.set_experimental_options({"arithmetic_optimization": self.has_gpu})

        def on_replica(batch: Batch, stop: tf.Tensor) -> Losses:
            return {**trainer.train_step(batch), "stop": tf.identity(stop)}

        def step(batch: Batch, stop: tf.Tensor) -> Losses:
            losses = self.strategy.run(on_replica, (batch, stop))
            return {name: self.strategy.reduce("MEAN", x, None) for name, x in losses.items()}

        return (
            on_replica if self._eager else tf.function(step, jit_compile=self.xla, autograph=False)
        )

"""The one training loop: start or resume, step, save, and stop cleanly."""

import contextlib
import logging
import math
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.records import builder
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan import model_file, weights
from tpgan.config import TrainConfig
from tpgan.runs import Run
from tpgan.training import preflight, state
from tpgan.training.devices import Devices
from tpgan.training.summaries import Summaries
from tpgan.training.validation import Validation

_log = logging.getLogger(__name__)


def fit(config: TrainConfig) -> int:
    """Trains as `config` says. Returns the step reached, which a signal may make an early one."""
    preflight.check(config)
    devices = Devices()
    devices.check(config)
    with Run(config.run_dir).locked() if devices.is_chief else contextlib.nullcontext():
        if devices.is_chief and preflight.must_prepare(config):
            data_dir = Path(config.data_dir[0])
            if builder.prepare(config, data_dir):
                _log.info(builder.report(data_dir))
        devices.agree(0)  # the others wait for the data
        return _Loop(config, devices).run()


class _Loop:
    def __init__(self, config: TrainConfig, devices: Devices) -> None:
        self.config, self.devices, self.folder = config, devices, Run(config.run_dir)
        self.dataset = Dataset(*config.data_dir)
        before = self.folder.check(config, self.dataset.contents)
        self.samples = state.choose_samples(config, self.dataset)
        self.trainer = state.build_trainer(config, len(self.dataset.people("train")), devices)
        self.history = state.History(self.dataset.marks(self.dataset.rows("train")), set())
        self.step = 0
        if identity := self.trainer.identity:
            self.history.add(list(identity.seen), [identity.fingerprint])
        if before:
            self.history.add(**before["history"])
            self.step = state.restore(self.trainer, *self.folder.read_checkpoint(devices.is_chief))
            _log.info("Resuming %s from step %d.", config.run_dir, self.step)
        elif config.init_from:
            state.warm_start(self.trainer, self.history)
        if not devices.agree(self.step):
            raise InputError("The workers found different checkpoints; they must share --run_dir.")
        if devices.is_chief:
            self.folder.describe(
                config, data=self.dataset.contents, history=self.history.as_lists()
            )

    def run(self) -> int:
        config, trainer, summaries = self.config, self.trainer, None
        loader = Loader(self.dataset, config.image_size)
        batches = self.devices.batches(loader, self.samples, config, self.step)
        take_step = self.devices.compile(trainer)
        rate = next(iter(trainer.optimizers.values())).adam.learning_rate
        _log.info(
            "Training %s on %d samples, on %s in %s. The first step compiles, and is slow.",
            *(config.method, len(self.samples), self.devices, trainer.dtype_policy.name),
        )
        with contextlib.ExitStack() as stack:
            stop = stack.enter_context(_stop_requests())
            if self.devices.is_chief:
                validation = Validation(trainer, self.dataset, loader)
                summaries = Summaries(self.folder, config, validation, self.step)
                stack.callback(summaries.close)
            if summaries and self.step >= config.steps:  # it may have been killed before this
                self._publish()
                summaries.validate(self.step)
            while self.step < config.steps:
                arguments = tf.constant(self.step, tf.int64), tf.constant(float(stop.is_set()))
                terms = {name: float(x) for name, x in take_step(next(batches), *arguments).items()}
                self.step += 1
                stopping = terms.pop("stop") > 0
                self._check_finite(terms)
                due = self.step % config.checkpoint_every == 0 or self.step == config.steps
                if summaries:
                    summaries.add_step(self.step, terms, float(rate.numpy()))
                    if due or stopping:
                        self._save()
                    if due and not stopping:
                        summaries.validate(self.step)
                if stopping:
                    break
        self.devices.agree(0)  # a worker that left early would break the chief's last save
        return self.step

    def _check_finite(self, terms: dict[str, float]) -> None:
        broken = [name for name, value in terms.items() if not math.isfinite(value)]
        if broken:
            names = ", ".join(name for name in broken if name != "total") or "total"
            raise state.diverged(f"the loss ({names})", self.step)

    def _save(self) -> None:
        try:
            arrays = state.snapshot(self.trainer, self.step)
            self.folder.save_checkpoint(self.step, arrays, self.config.keep_checkpoints)
            self._publish()
        except OSError as error:
            raise InputError(
                f"Could not save step {self.step} in {self.config.run_dir} ({error.strerror}). "
                "Earlier checkpoints are whole: make room, then run the same command."
            ) from None

    def _publish(self) -> None:
        description = model_file.Description(
            self.config.shape, self.step, **self.history.as_lists()
        )
        arrays = weights.values(weights.named(self.trainer.published))
        model_file.write(self.folder.model, description, arrays)


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event instead of ending the process, so that it can save first."""
    requested = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, lambda *_: requested.set()) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

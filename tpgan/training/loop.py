"""The one training loop: start or resume, step, save, and stop cleanly."""

import contextlib
import logging
import math
from collections.abc import Sequence
from pathlib import Path

import keras
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.records import preparation
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan import model_file, signals, weights
from tpgan.methods.base import Method
from tpgan.runs import Run
from tpgan.steps.trainer import rate_decay
from tpgan.training import preflight, state
from tpgan.training.devices import Devices
from tpgan.training.summaries import Summaries
from tpgan.training.validation import RecognitionValidation, Validation

_log = logging.getLogger(__name__)


def fit(method: Method, callbacks: Sequence[keras.callbacks.Callback] = ()) -> int:
    """Trains a method. Returns the step reached, which a signal or a callback may make early."""
    config = method.config
    preflight.check(method)
    devices = Devices(config, config.batch_size)
    with Run(config.run_dir).locked() if devices.is_chief else contextlib.nullcontext():
        if devices.is_chief and preflight.must_prepare(config):
            data_dir = Path(config.data_dir[0])
            if preparation.prepare(config, data_dir):
                _log.info(preparation.report(data_dir))
        devices.agree(0)  # the others wait for the data
        return _Loop(method, devices).run(callbacks)


class _Loop:
    def __init__(self, method: Method, devices: Devices) -> None:
        self.config = config = method.config
        self.devices, self.folder = devices, Run(config.run_dir)
        dataset = Dataset(*config.data_dir)
        before = self.folder.check(config.fixed_on_resume, dataset.contents)
        self.samples = state.choose_samples(method, dataset)
        self.trainer = state.build_trainer(method, len(dataset.people("train")), devices)
        self.history, self.step = state.History(dataset.marks("train"), set()), 0
        if recognizer := method.recognizer:
            self.history.add(list(recognizer.seen), [recognizer.fingerprint])
        if before:
            self.history.add(before["history"]["seen"], before["history"]["trained_against"])
            self.step = state.restore(self.trainer, *self.folder.read_checkpoint(devices.is_chief))
            _log.info("Resuming %s from step %d.", config.run_dir, self.step)
        elif config.init_from:
            state.warm_start(method, config.init_from, self.history)
        if not devices.agree(self.step):
            raise InputError("The workers found different checkpoints; they must share --run_dir.")
        self.loader = Loader(dataset, config.image_size)
        self.summaries: Summaries | None = None
        if devices.is_chief:
            self._start_reporting(dataset)

    def _start_reporting(self, dataset: Dataset) -> None:
        config, folder, final = self.config, self.folder, self.trainer.final
        self.validations: list[Validation | RecognitionValidation] = [
            Validation(final, dataset, self.loader)
        ]
        if config.validation_dir:
            source = config.validation_dir, config.validation_recognizer
            self.validations.append(RecognitionValidation(final, *source, self.history.seen))
        folder.describe(vars(config), data=dataset.contents, history=self.history.as_lists())
        self.summaries = Summaries(
            folder.logs, folder.samples, range(self.step, config.steps), config.batch_size
        )
        self.summaries.add_options(vars(config))

    def run(self, user_callbacks: Sequence[keras.callbacks.Callback]) -> int:
        """For callbacks, an epoch is the steps from one checkpoint to the next."""
        config, trainer = self.config, self.trainer
        batches = self.devices.batches(self.loader, self.samples, config, self.step)
        take_step, every = self.devices.compile(trainer), config.checkpoint_every
        callbacks = keras.callbacks.CallbackList(
            list(user_callbacks),
            model=trainer,
            verbose=0,
            epochs=-(-config.steps // every),
            steps=every,
        )
        _log.info(
            "Training %s on %d samples, on %s in %s. The first step compiles, and is slow.",
            *(config.method, len(self.samples), self.devices, trainer.dtype_policy.name),
        )
        with contextlib.ExitStack() as stack:
            stop, first_step = stack.enter_context(signals.stop_requests()), self.step
            if self.summaries:
                stack.callback(self.summaries.close)
            if self.step >= config.steps:  # it may have been killed before it wrote its model
                self._validate()
            trainer.stop_training, logs = False, dict[str, float]()
            callbacks.on_train_begin()
            while self.step < config.steps:
                epoch, batch = divmod(self.step, every)
                if batch == 0 or self.step == first_step:
                    callbacks.on_epoch_begin(epoch)
                callbacks.on_train_batch_begin(batch)
                losses = take_step(
                    next(batches), tf.constant(float(stop.is_set() or trainer.stop_training))
                )
                logs = {name: float(value) for name, value in losses.items()}
                stopping = logs.pop("stop") > 0
                self._count_step(logs)
                callbacks.on_train_batch_end(batch, logs)
                if is_due := self.step % every == 0 or self.step == config.steps:
                    self._save()
                if is_due and not stopping:
                    callbacks.on_epoch_end(epoch, logs := logs | self._validate())
                # Several workers must all stop after the same step, which the next one settles.
                if stopping or (trainer.stop_training and self.devices.replicas == 1):
                    if not is_due:
                        self._save()
                    break
            callbacks.on_train_end(logs)
            self._write_model()  # a callback may have gone back to its best weights
        self.devices.agree(0)  # a worker that left early would break the chief's last save
        return self.step

    def _count_step(self, losses: dict[str, float]) -> None:
        self.step += 1
        if broken := [name for name, value in losses.items() if not math.isfinite(value)]:
            names = ", ".join(name for name in broken if name != "total") or "total"
            raise state.diverged(f"the loss ({names})", self.step)
        if self.summaries:
            self.summaries.add_step(self.step, losses, self._last_rate)

    def _last_rate(self) -> float:
        return float(self.trainer.optimizer.learning_rate * rate_decay(self.config, self.step - 1))

    def _validate(self) -> dict[str, float]:
        scores: dict[str, float] = {}
        if self.summaries:
            for validation in self.validations:
                self.summaries.add_validation(self.step, validation.name, result := validation())
                scores |= {f"val_{name}": score for name, score in result.scores.items()}
        return scores

    def _save(self) -> None:
        if not self.devices.is_chief:
            return
        try:
            arrays = state.snapshot(self.trainer, self.step)
            self.folder.save_checkpoint(self.step, arrays, self.config.keep_checkpoints)
            self._write_model()
        except OSError as error:
            raise InputError(
                f"Could not save step {self.step} in {self.config.run_dir} ({error.strerror}). "
                "Earlier checkpoints are whole: make room, then run the same command."
            ) from None

    def _write_model(self) -> None:
        if self.devices.is_chief:
            description = model_file.Description(
                self.config.shape, self.step, **self.history.as_lists()
            )
            arrays = weights.values(weights.named(self.trainer.final.networks))
            model_file.write(self.folder.model, description, arrays)

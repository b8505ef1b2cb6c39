"""What a run shows of itself: the progress bar, TensorBoard and the sample sheet."""

import collections
import logging
import sys
import time

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_pipeline.reading import images
from data_pipeline.storage import files
from tpgan.config import TrainConfig
from tpgan.runs import Run
from tpgan.training.validation import Validation

_LOG_EVERY = 10
_log = logging.getLogger(__name__)


class Summaries:
    def __init__(self, run: Run, config: TrainConfig, validation: Validation, step: int) -> None:
        self._run, self._config, self._validation = run, config, validation
        self._writer = tf.summary.create_file_writer(str(run.logs))
        self._recent: dict[str, list[float]] = collections.defaultdict(list)
        self._shown: dict[str, str] = {}
        self._since = time.perf_counter()
        self._bar = tqdm(disable=True)
        flags = "\n".join(f"    --{name}={value}" for name, value in vars(config).items())
        with self._writer.as_default(step):
            tf.summary.text("configuration", flags)

    def add_step(self, step: int, terms: dict[str, float], learning_rate: float) -> None:
        if self._bar.disable:  # it starts now, so that compiling does not spoil its estimate
            _log.info("First step taken, after %.0f s.", time.perf_counter() - self._since)
            self._bar = tqdm(
                desc="Training",
                total=self._config.steps,
                initial=step,
                unit="step",
                mininterval=0.5 if sys.stderr.isatty() else 10,
                miniters=1,
            )
        else:
            self._bar.update()
        for name, value in terms.items():
            self._recent[name].append(value)
        if step % _LOG_EVERY == 0 or step == self._config.steps:
            samples = len(self._recent["total"]) * self._config.batch_size
            with self._writer.as_default(step):
                for name, values in self._recent.items():
                    tf.summary.scalar(f"loss/{name}", np.mean(values))
                tf.summary.scalar("rate/learning", learning_rate)
                speed = samples / (time.perf_counter() - self._since)
                tf.summary.scalar("rate/samples_per_second", speed)
            self._show(loss=float(np.mean(self._recent["total"])))
            self._recent.clear()
            self._since = time.perf_counter()

    def validate(self, step: int) -> None:
        scores, pictures = self._validation()
        with self._writer.as_default(step):
            for name, score in scores.items():
                tf.summary.scalar(f"{self._validation.name}/{name}", score)
            for name, picture in pictures.items():
                tf.summary.image(f"{self._validation.name}/{name}", picture[None])
        self._writer.flush()
        self._show(**scores)
        if pictures:
            with files.atomic(self._run.samples) as draft:
                draft.write_bytes(images.encode_png(pictures["input_output_truth"]))

    def _show(self, **values: float) -> None:
        self._shown |= {name: f"{value:.3f}" for name, value in values.items()}
        self._bar.set_postfix(self._shown, refresh=False)

    def close(self) -> None:
        self._bar.close()
        self._writer.close()

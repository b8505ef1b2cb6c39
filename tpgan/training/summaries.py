"""What a run shows of itself: the progress bar, TensorBoard and the sample sheet."""

import collections
import logging
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_pipeline.reading import images
from data_pipeline.storage import files
from tpgan.methods.base import Validated

_LOG_EVERY = 10
_log = logging.getLogger(__name__)


class Summaries:
    def __init__(self, logs: Path, sheet: Path, steps: range, batch_size: int) -> None:
        self._sheet, self._steps, self._batch_size = sheet, steps, batch_size
        self._writer = tf.summary.create_file_writer(str(logs))
        self._recent: dict[str, list[float]] = collections.defaultdict(list)
        self._shown: dict[str, str] = {}
        self._since = time.perf_counter()
        self._bar = tqdm(disable=True)

    def add_options(self, options: Mapping[str, Any]) -> None:
        flags = "\n".join(f"    --{name}={value}" for name, value in options.items())
        with self._writer.as_default(self._steps.start):
            tf.summary.text("configuration", flags)

    def add_step(
        self, step: int, losses: dict[str, float], learning_rate: Callable[[], float]
    ) -> None:
        # The bar starts after the first step, so that compiling is not in its rate.
        if step == self._steps.start + 1:
            _log.info("First step taken, after %.0f s.", time.perf_counter() - self._since)
            self._bar = tqdm(
                desc="Training",
                total=self._steps.stop,
                initial=step,
                unit="step",
                mininterval=0.5 if sys.stderr.isatty() else 10,
                miniters=1,
            )
        else:
            self._bar.update()
        for name, value in losses.items():
            self._recent[name].append(value)
        if step % _LOG_EVERY == 0 or step == self._steps.stop:
            samples = len(self._recent["total"]) * self._batch_size
            with self._writer.as_default(step):
                for name, values in self._recent.items():
                    tf.summary.scalar(f"loss/{name}", np.mean(values))
                tf.summary.scalar("rate/learning", learning_rate())
                speed = samples / (time.perf_counter() - self._since)
                tf.summary.scalar("rate/samples_per_second", speed)
            self._show(loss=float(np.mean(self._recent["total"])))
            self._recent.clear()
            self._since = time.perf_counter()

    def add_validation(self, step: int, group: str, result: Validated) -> None:
        with self._writer.as_default(step):
            for name, score in result.scores.items():
                tf.summary.scalar(f"{group}/{name}", score)
            for name, picture in result.pictures.items():
                tf.summary.image(f"{group}/{name}", picture[None])
        self._writer.flush()
        self._show(**result.scores)
        if (sheet := result.pictures.get("input_output_truth")) is not None:
            with files.atomic(self._sheet) as draft:
                draft.write_bytes(images.encode_png(sheet))

    def _show(self, **values: float) -> None:
        self._shown |= {name: f"{value:.3f}" for name, value in values.items()}
        self._bar.set_postfix(self._shown, refresh=False)

    def close(self) -> None:
        self._bar.close()
        self._writer.close()

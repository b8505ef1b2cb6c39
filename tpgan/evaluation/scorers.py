"""Each scorer gives every candidate's image in a batch a score, for one or more metrics."""

import dataclasses
from collections.abc import Collection

import numpy as np
import tensorflow as tf

from data_pipeline.faces.alignment import SIZE
from tpgan import metrics, model_file
from tpgan.evaluation.evaluator import AVERAGED, RAW, Evaluator, Views
from tpgan.methods import gender
from tpgan.models.batching import on_bytes
from tpgan.recognizers.base import Recognizer


@dataclasses.dataclass(frozen=True)
class Metric:
    name: str
    title: str
    digits: int
    recognizer: Recognizer | None = dataclasses.field(default=None, compare=False)
    counts_misses: bool = False  # a photo with no detected face scores 0

    @property
    def key(self) -> str:
        return self.name + (f"/{self.recognizer.name}" if self.recognizer else "")


Scores = dict[Metric, dict[str, np.ndarray]]  # by candidate


class Pixels:
    def __init__(self, wanted: Collection[str]) -> None:
        self._wanted = wanted

    def __call__(self, views: Views) -> Scores:
        tables = (
            (Metric("psnr", "PSNR (dB)", 2), metrics.psnr, views.truths),
            (Metric("ssim", "SSIM", 3), metrics.ssim, views.truths),
            (
                Metric("ghosting", "Ghosting (lower is better)", 3),
                metrics.ghosting,
                views.candidates[RAW],
            ),
        )
        return {
            metric: {
                n: score(np.broadcast_to(x, other.shape), other)
                for n, x in views.candidates.items()
            }
            for metric, score, other in tables
            if metric.name in self._wanted
        }


class Recognition:
    def __init__(
        self, evaluator: Evaluator, recognizer: Recognizer, wanted: Collection[str]
    ) -> None:
        self.recognizer, self._wanted, self._evaluator = recognizer, wanted, evaluator
        self._embed, self._photos = evaluator.embedder(recognizer), evaluator.dataset.photos
        self._targets = evaluator.dataset.targets(evaluator.split)
        self._gallery = evaluator.dataset.gallery(evaluator.split)
        self._frontals = metrics.unit(
            np.concatenate([*map(self._embed, evaluator.images(self._targets))])
        )

    def _frontal(self, rows: np.ndarray) -> np.ndarray:
        return self._frontals[np.searchsorted(self._targets, rows)]

    def _hits(self, embeddings: np.ndarray, rows: np.ndarray) -> np.ndarray:
        people, gallery = self._photos["person"], self._gallery
        return 100.0 * metrics.rank1(
            embeddings, people[rows], self._frontal(gallery), people[gallery]
        )

    def frontal_check(self) -> dict[str, object]:
        """Rank-1 of real frontals. If it is not near 100, the recognizer is being fed wrongly."""
        rows = np.setdiff1d(self._targets, self._gallery)
        if len(rows):
            probes, embeddings = "other frontals", self._frontal(rows)
        else:
            probes, rows = "mirrored frontals", self._gallery
            embeddings = np.concatenate(
                [self._embed(x[:, :, ::-1]) for x in self._evaluator.images(rows)]
            )
        return {
            "probes": probes,
            "count": len(rows),
            "rank1": float(self._hits(embeddings, rows).mean()),
        }

    def embeddings(self, views: Views) -> dict[str, np.ndarray]:
        """Each candidate's. On a benchmark, also each one's mean with the raw input's."""
        result = {name: metrics.unit(self._embed(x)) for name, x in views.candidates.items()}
        if self._evaluator.dataset.has_pixel_targets:
            return result
        return result | {
            n + AVERAGED: metrics.unit(x + result[RAW]) for n, x in result.items() if n != RAW
        }

    def __call__(self, views: Views) -> Scores:
        name, truths = self.recognizer.name, self._frontal(self._photos["target"][views.rows])
        rank1 = Metric("rank1", f"Rank-1 recognition (%), {name}", 1, self.recognizer, True)
        similarity = Metric(
            "similarity", f"Cosine similarity to the true frontal, {name}", 3, self.recognizer
        )
        tables = {
            rank1: lambda x: self._hits(x, views.rows),
            similarity: lambda x: (x * truths).sum(1),
        }
        tables = {metric: score for metric, score in tables.items() if metric.name in self._wanted}
        embeddings = self.embeddings(views) if tables else {}
        return {
            metric: {n: score(x) for n, x in embeddings.items()} for metric, score in tables.items()
        }


class Gender:
    def __init__(self, evaluator: Evaluator, location: str) -> None:
        model = model_file.find(location, "gender_model").require("gender_model", gender.Gender)
        evaluator.refuse_if_seen(f"--gender_model={location}", model.description.seen)
        network = model.load().networks["gender"]
        self._logits = on_bytes(
            lambda x: network(tf.image.resize(x, (SIZE, SIZE), antialias=True)), evaluator.size
        )
        self._labels = evaluator.dataset.photos["gender"]

    def __call__(self, views: Views) -> Scores:
        labels = self._labels[views.rows]

        def score(images: np.ndarray) -> np.ndarray:
            guesses = np.take(gender.GENDERS, self._logits(images).argmax(1))
            return np.where(labels == "", np.nan, 100.0 * (guesses == labels))

        metric = Metric("gender", "Gender classification (%)", 1, counts_misses=True)
        return {metric: {name: score(images) for name, images in views.candidates.items()}}

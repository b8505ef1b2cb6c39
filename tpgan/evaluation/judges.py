"""Each judge turns a batch of candidate frontals into scores, one per image and table."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_pipeline.faces.alignment import SIZE
from tpgan import model_file, weights
from tpgan.evaluation import metrics
from tpgan.evaluation.bench import RAW, Bench, Views
from tpgan.models.classifiers import GENDERS
from tpgan.models.methods import build_networks
from tpgan.recognizers.base import Recognizer


@dataclasses.dataclass(frozen=True)
class Measure:
    metric: str
    title: str
    digits: int
    recognizer: Recognizer | None = dataclasses.field(default=None, compare=False)
    counts_misses: bool = False  # a photo with no detected face scores 0

    @property
    def key(self) -> str:
        return self.metric + (f"/{self.recognizer.name}" if self.recognizer else "")


Scores = dict[Measure, np.ndarray]


class Pixels:
    def __init__(self, wanted: Sequence[str]) -> None:
        self._wanted = wanted

    def __call__(self, images: np.ndarray, views: Views) -> Scores:
        images = np.broadcast_to(images, views.truths.shape)
        tables = (
            (Measure("psnr", "PSNR (dB)", 2), metrics.psnr, views.truths),
            (Measure("ssim", "SSIM", 3), metrics.ssim, views.truths),
            (
                Measure("ghosting", "Ghosting (lower is better)", 3),
                metrics.ghosting,
                views.candidates[RAW],
            ),
        )
        return {m: score(images, other) for m, score, other in tables if m.metric in self._wanted}


class Recognition:
    def __init__(self, bench: Bench, recognizer: Recognizer, wanted: Sequence[str]) -> None:
        self.recognizer, self._wanted, self._bench = recognizer, wanted, bench
        self._embed, self._photos = bench.embedder(recognizer), bench.dataset.photos
        self._targets = bench.dataset.targets(bench.split)
        self._gallery = bench.dataset.gallery(bench.split)
        self._frontals = metrics.unit(
            np.concatenate([*map(self._embed, bench.images(self._targets))])
        )

    def _frontal(self, rows: np.ndarray) -> np.ndarray:
        return self._frontals[np.searchsorted(self._targets, rows)]

    def _hits(self, embeddings: np.ndarray, rows: np.ndarray) -> np.ndarray:
        matches = self._gallery[metrics.nearest(embeddings, self._frontal(self._gallery))]
        return 100.0 * (self._photos["person"][matches] == self._photos["person"][rows])

    def frontal_check(self) -> dict[str, object]:
        """Rank-1 of real frontals. If it is not near 100, the recogniser is being fed wrongly."""
        rows = np.setdiff1d(self._targets, self._gallery)
        if len(rows):
            probes, embeddings = "other frontals", self._frontal(rows)
        else:
            probes, rows = "mirrored frontals", self._gallery
            embeddings = np.concatenate(
                [self._embed(x[:, :, ::-1]) for x in self._bench.images(rows)]
            )
        return {
            "probes": probes,
            "count": len(rows),
            "rank1": float(self._hits(embeddings, rows).mean()),
        }

    def __call__(self, images: np.ndarray, views: Views) -> Scores:
        embeddings, name = metrics.unit(self._embed(images)), self.recognizer.name
        cosines = (embeddings * self._frontal(self._photos["target"][views.rows])).sum(1)
        rank1 = Measure("rank1", f"Rank-1 recognition (%), {name}", 1, self.recognizer, True)
        similarity = Measure(
            "similarity", f"Cosine similarity to the true frontal, {name}", 3, self.recognizer
        )
        scores = {rank1: self._hits(embeddings, views.rows), similarity: cosines}
        return {measure: x for measure, x in scores.items() if measure.metric in self._wanted}


class Gender:
    def __init__(self, bench: Bench, location: str) -> None:
        model = model_file.find(location, "gender_model").require("gender_model", "gender")
        bench.refuse_if_seen(f"--gender_model={location}", model.description.seen)
        networks = build_networks(model.config)
        weights.assign(weights.named(networks), model.arrays(), model.path)
        self._logits = bench.on_bytes(
            lambda x: networks["gender"](tf.image.resize(x, (SIZE, SIZE), antialias=True))
        )
        self._labels = bench.dataset.photos["gender"]

    def __call__(self, images: np.ndarray, views: Views) -> Scores:
        labels, guesses = self._labels[views.rows], np.take(GENDERS, self._logits(images).argmax(1))
        scores = np.where(labels == "", np.nan, 100.0 * (guesses == labels))
        return {Measure("gender", "Gender classification (%)", 1, counts_misses=True): scores}

"""Held-out people, and the ways of turning their photos to the front that are compared."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan import model_file
from tpgan.evaluation.options import BenchConfig
from tpgan.inference.frontalizer import Frontalizer
from tpgan.recognizers.base import Recognizer

RAW, MEAN_FACE = "raw input", "mean training face"
Embed = Callable[[np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Views:
    """One batch, at the size of the comparison."""

    rows: np.ndarray
    truths: np.ndarray
    candidates: dict[str, np.ndarray]  # RAW, and each model's output


class Bench:
    def __init__(self, dataset: Dataset, config: BenchConfig) -> None:
        self.dataset, self.split = dataset, (split := config.split)
        in_range = dataset.views(split, config.min_yaw, config.max_yaw)
        self.probes = np.intersect1d(dataset.probes(split), in_range)
        missed = dataset.missed[dataset.missed["split"] == split]
        angles = abs(missed["yaw"])  # an unknown one is in any range
        self.missed = missed[~((angles < config.min_yaw) | (angles > config.max_yaw))]
        if not len(self.probes):
            raise InputError(
                f"--data_dir has no {split} views from --min_yaw={config.min_yaw:g} to "
                f"--max_yaw={config.max_yaw:g}; choose another --split or range."
            )
        self._marks = dataset.marks(dataset.rows(split))
        found = {name: model_file.find(name) for name in config.model}
        for name, model in found.items():
            self.refuse_if_seen(f"--model={name}", model.description.seen)
            dataset.require_size(model.config.image_size)
        self.models = {name: Frontalizer(model) for name, model in found.items()}
        sizes = {model.image_size for model in self.models.values()}
        self.size = min(sizes)
        self._loaders = {size: Loader(dataset, size) for size in sizes}

    def refuse_if_seen(self, what: str, seen: Sequence[str]) -> None:
        if self._marks.intersection(seen):
            raise InputError(
                f"{what} was trained on people of the {self.split} split, so its scores would be "
                "no test. Evaluate it on people whom it has not seen."
            )

    def images(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return (faces.images for faces in self._loaders[self.size].in_order(rows))

    def views(self, rows: np.ndarray) -> Iterator[Views]:
        inputs = {size: loader.in_order(rows) for size, loader in self._loaders.items()}
        done = 0
        for truths in self.images(self.dataset.photos["target"][rows]):
            faces = {size: next(batches) for size, batches in inputs.items()}
            candidates = {RAW: faces[self.size].images}
            for name, model in self.models.items():
                candidates[name] = self._resized(model.frontalize_aligned(*faces[model.image_size]))
            yield Views(rows[done : done + len(truths)], truths, candidates)
            done += len(truths)

    def _resized(self, images: np.ndarray) -> np.ndarray:
        size = self.size, self.size
        return np.array([cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in images])

    def mean_face(self) -> np.ndarray | None:
        rows = self.dataset.targets("train")
        if not len(rows):
            return None
        total = sum(images.sum(0, np.float64) for images in self.images(rows))
        return np.round(total / len(rows)).astype(np.uint8)

    def on_bytes(self, function: Callable[[tf.Tensor], tf.Tensor]) -> Embed:
        """`function` of images in [0, 1], compiled for uint8 batches."""
        compiled = tf.function(
            lambda images: function(tf.cast(images, tf.float32) / 255),
            input_signature=[tf.TensorSpec((None, self.size, self.size, 3), tf.uint8)],
            autograph=False,
        )
        return lambda images: compiled(images).numpy()

    def embedder(self, recognizer: Recognizer) -> Embed:
        self.refuse_if_seen(f"--recognizer {recognizer.name}", recognizer.seen)
        return self.on_bytes(lambda images: recognizer.features(images)["embedding"])

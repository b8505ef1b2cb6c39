"""Runs the candidates that are compared on held-out people: our models, and others' images."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import cv2
import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.reading import images
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan import model_file
from tpgan.evaluation.options import ComparisonOptions
from tpgan.evaluation.protocol import Protocol
from tpgan.inference.frontalizer import Frontalizer
from tpgan.models.batching import OnBytes
from tpgan.recognizers.base import Recognizer

RAW, MEAN_FACE = "raw input", "mean training face"
AVERAGED = " + raw"  # ends the name of a candidate whose embedding is averaged with the input's


@dataclasses.dataclass(frozen=True)
class Views:
    """One batch, at the size of the comparison."""

    rows: np.ndarray
    truths: np.ndarray
    candidates: dict[str, np.ndarray]  # RAW, then each model's and each folder's images


class Evaluator(Protocol):
    def __init__(self, dataset: Dataset, options: ComparisonOptions) -> None:
        super().__init__(dataset, options)
        self.files = {name: model_file.find(name) for name in options.model}
        for name, model in self.files.items():
            self.refuse_if_seen(f"--model={name}", model.description.seen)
            dataset.require_size(model.config.image_size)
        self._folders = {x: _find_images(Path(x), self.file_names()) for x in options.images}
        self.models = {name: Frontalizer.load(name) for name in self.files}
        sizes = {model.image_size for model in self.models.values()}
        self.size = min(sizes)
        self._loaders = {size: Loader(dataset, size) for size in sizes}

    def refuse_if_seen(self, what: str, seen: Sequence[str]) -> None:
        if known := self.dataset.known_to(seen, self.split):
            raise InputError(
                f"{what} was trained on people of the {self.split} split, such as "
                f"{known[0].partition('/')[2]}, so its scores would be no test. "
                "Evaluate it on people whom it has not seen."
            )

    def was_trained_against(self, candidate: str, recognizer: Recognizer | None) -> bool:
        model = self.files.get(candidate.removesuffix(AVERAGED))
        return bool(
            model and recognizer and recognizer.fingerprint in model.description.trained_against
        )

    def images(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return (faces.images for faces in self._loaders[self.size].in_order(rows))

    def views(self, rows: np.ndarray) -> Iterator[Views]:
        inputs = {size: loader.in_order(rows) for size, loader in self._loaders.items()}
        done = 0
        for truths in self.images(self.dataset.photos["target"][rows]):
            batch = rows[done : done + len(truths)]
            faces = {size: next(batches) for size, batches in inputs.items()}
            outputs: dict[str, Any] = {
                n: x.gan.predict(*faces[x.image_size]) for n, x in self.models.items()
            }
            outputs |= {
                n: [_read_square(x[row]) for row in batch] for n, x in self._folders.items()
            }
            resized = {name: self._resized(x) for name, x in outputs.items()}
            yield Views(batch, truths, {RAW: faces[self.size].images} | resized)
            done += len(truths)

    def _resized(self, faces: np.ndarray) -> np.ndarray:
        size = self.size, self.size
        method = cv2.INTER_AREA if len(faces[0]) >= self.size else cv2.INTER_CUBIC
        return np.array([cv2.resize(x, size, interpolation=method) for x in faces])

    def mean_face(self) -> np.ndarray | None:
        rows = self.dataset.targets("train")
        if not len(rows):
            return None
        total = sum(faces.sum(0, np.float64) for faces in self.images(rows))
        return np.round(total / len(rows)).astype(np.uint8)

    def embedder(self, recognizer: Recognizer) -> OnBytes:
        self.refuse_if_seen(f"--recognizer {recognizer.name}", recognizer.seen)
        return recognizer.embedder(self.size)


def _find_images(folder: Path, names: Mapping[int, PurePath]) -> dict[int, Path]:
    found = {}
    for row, name in names.items():
        paths = ((folder / name).with_suffix(suffix) for suffix in (".png", *images.SUFFIXES))
        if path := next(filter(Path.is_file, paths), None):
            found[row] = path
    if missing := [name for row, name in names.items() if row not in found]:
        raise InputError(
            f"--images: {folder} lacks {len(missing)} of {len(names)} faces, such as {missing[0]}. "
            "Run tpgan.probes with the same flags, and keep its names. "
            "Where the method gives nothing, copy the probe itself."
        )
    return found


def _read_square(path: Path) -> np.ndarray:
    image = images.read_image(path)
    if image.shape[0] != image.shape[1]:
        raise InputError(f"--images: {path} must be square, and framed like the probes.")
    return image

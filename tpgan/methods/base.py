"""What a method declares. Training, inference and evaluation know methods only through this."""

from __future__ import annotations  # or a NamedTuple would load TensorFlow to read its own

import functools
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan.config import TrainConfig
from tpgan.methods.deferred import geometry, loader, tf, trainer

Networks = Mapping[str, Any]  # Keras models by name


class ValidationSet(NamedTuple):
    photos: np.ndarray  # their rows of the index
    views: geometry.Faces  # uint8
    frontals: geometry.Faces


class Validated(NamedTuple):
    scores: dict[str, float]
    pictures: dict[str, np.ndarray]


class Method[ConfigT: TrainConfig]:
    Config: ClassVar[type[TrainConfig]]  # its options, which become flags
    sample_kind: ClassVar[str]  # what a sample is, for the error when the data has none
    # Up to this --width its operations are too small to fill the cores, so two run side by side.
    narrow_width: ClassVar[int] = 0
    kin: ClassVar[tuple[str, ...]] = ()  # methods with which it can exchange networks of one name
    # Switches that a run takes from the weights it goes on from. They are off if those lack them.
    inherited: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: ConfigT) -> None:
        self.config = config
        self.recognizer: Any = None  # the loaded `identity_network`, while training

    def build_networks(self) -> Networks:
        """The networks that the model file holds."""
        raise NotImplementedError

    @functools.cached_property
    def networks(self) -> Networks:
        return self.build_networks()

    def build_trainer(self, people: int) -> trainer.Trainer:
        """Builds what only training needs, for that many training people."""
        raise NotImplementedError

    @property
    def identity_network(self) -> str | None:
        """The name of the frozen recognizer that the losses use, if any."""
        return None

    def import_weights(self, path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
        """The shape options and the weights of --init_from, if it is in another tool's format."""
        return None

    def samples(self, dataset: Dataset, views: np.ndarray) -> Samples:
        """The training samples that these rows of the dataset make."""
        raise NotImplementedError

    def validation_rows(self, dataset: Dataset, split: str) -> np.ndarray:
        views = dataset.views(split, self.config.min_yaw, self.config.max_yaw)
        return np.intersect1d(views, dataset.probes(split))

    def validate(self, data: ValidationSet) -> Validated:
        raise NotImplementedError

    def step_of(self, batch: loader.Batch) -> tf.Tensor:
        return batch["position"][0] // self.config.batch_size

    def noise(
        self, batch: loader.Batch, use: str, shape: tuple[int, ...], draw: Callable | None = None
    ) -> tf.Tensor:
        """Random values for each sample, uniform unless `draw` is another stateless function.

        Each `use` has its own. They are the same on any number of replicas and after a resume.
        """
        size, draw = self.config.batch_size, draw or tf.random.stateless_uniform
        stream = zlib.crc32(f"{self.config.seed} {use}".encode())  # XLA keeps 32 bits of a seed
        values = draw((size, *shape), tf.stack([stream, self.step_of(batch)]))
        return tf.gather(values, batch["position"] % size)


def person_labels(dataset: Dataset, views: np.ndarray) -> np.ndarray:
    return np.searchsorted(dataset.people("train"), dataset.photos["person"][views])

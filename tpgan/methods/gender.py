"""The gender classifier of the TP-GAN paper's Table 3."""

import dataclasses

import numpy as np

from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan.config import TrainConfig
from tpgan.methods.base import Networks, Validated, ValidationSet
from tpgan.methods.classifier import Classifier
from tpgan.methods.deferred import loader, models, tf
from tpgan.methods.registry import register

GENDERS = ("female", "male")  # in the order of the logits


@dataclasses.dataclass(frozen=True, kw_only=True)
class GenderConfig(TrainConfig):
    method: str = "gender"
    max_yaw: float = 20.0
    steps: int = 5_000
    batch_size: int = 32


@register("gender")
class Gender(Classifier[GenderConfig]):
    Config = GenderConfig
    sample_kind = "a photo with a gender label"

    def build_networks(self) -> Networks:
        return {"gender": models.build_gender_classifier(self.config.width)}

    def samples(self, dataset: Dataset, views: np.ndarray) -> Samples:
        views = _labelled(dataset, views)
        return Samples({"face": views}, np.searchsorted(GENDERS, dataset.photos["gender"][views]))

    def logits(self, images: tf.Tensor, batch: loader.Batch) -> tf.Tensor:
        return self.networks["gender"](images, training=True)

    def validation_rows(self, dataset: Dataset, split: str) -> np.ndarray:
        return _labelled(dataset, dataset.views(split, self.config.min_yaw, self.config.max_yaw))

    def validate(self, data: ValidationSet) -> Validated:
        guesses = np.take(
            GENDERS, np.argmax(self.networks["gender"](data.views.in_unit_range().images), 1)
        )
        return Validated({"accuracy": float(np.mean(guesses == data.photos["gender"]))}, {})


def _labelled(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    return rows[np.isin(dataset.photos["gender"][rows], GENDERS)]

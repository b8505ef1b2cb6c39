"""Light CNN (Wu et al., 2018), which the TP-GAN paper fine-tunes as its identity network."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.options import option
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan import metrics
from tpgan.config import TrainConfig
from tpgan.importers import light_cnn
from tpgan.methods.base import Networks, Validated, ValidationSet, person_labels
from tpgan.methods.classifier import Classifier
from tpgan.methods.deferred import loader, models, tf
from tpgan.methods.registry import register


@dataclasses.dataclass(frozen=True, kw_only=True)
class LightCnnConfig(TrainConfig):
    method: str = "light_cnn"
    variant: str = option("29v2", "Light CNN's depth.", choices=("9", "29", "29v2"), shape=True)
    width: int = 48
    steps: int = 20_000
    batch_size: int = 32


@register("light_cnn")
class LightCnn(Classifier[LightCnnConfig]):
    Config = LightCnnConfig
    sample_kind = "a photo"

    def build_networks(self) -> Networks:
        return {"light_cnn": models.build_light_cnn(self.config.variant, self.config.width)}

    def build_auxiliary(self, people: int) -> Networks:
        return {"classifier": models.build_identity_classifier(people, dropout=0.5)}

    def import_weights(self, path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
        if not light_cnn.is_checkpoint(path):
            return None
        arrays = light_cnn.read(path)
        return light_cnn.shape_of(arrays), arrays

    def samples(self, dataset: Dataset, views: np.ndarray) -> Samples:
        return Samples({"face": views}, person_labels(dataset, views))

    def logits(self, images: tf.Tensor, batch: loader.Batch) -> tf.Tensor:
        embedding = self.networks["light_cnn"](images)["embedding"]
        dropout = self.noise(batch, "dropout", embedding.shape[1:])
        return self.trained["classifier"](
            {"identity": embedding, "dropout": dropout}, training=True
        )

    def validate(self, data: ValidationSet) -> Validated:
        people = data.photos["person"]
        if len(set(people)) < metrics.MIN_GALLERY:
            return Validated({}, {})
        probes, gallery = (
            np.asarray(self.networks["light_cnn"](x.in_unit_range().images)["embedding"], float)
            for x in (data.views, data.frontals)
        )
        return Validated(
            {"rank1": float(metrics.rank1(probes, people, gallery, people).mean())}, {}
        )

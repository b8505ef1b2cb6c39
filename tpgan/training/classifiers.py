"""The steps of the two classifiers that TP-GAN's experiments need."""

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.faces import geometry
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Batch, Samples
from tpgan import losses, models
from tpgan.config import GenderConfig, LightCnnConfig
from tpgan.models.classifiers import GENDERS
from tpgan.training.trainer import Config, Terms, Trainer


class _Classifier(Trainer[Config]):
    def logits(self, images: tf.Tensor, batch: Batch) -> tf.Tensor:
        raise NotImplementedError

    def train_step(self, batch: Batch) -> Terms:
        mirrored = self.noise(batch, "mirror", ()) < 0.5
        images = geometry.mirror_images(batch["face"].in_unit_range().images, mirrored)
        loss = losses.cross_entropy(self.logits(images, batch), batch["label"])
        self.optimizers["main"].minimize(loss)
        return {"total": loss}


class LightCnn(_Classifier[LightCnnConfig]):
    needs = "a photo"

    @staticmethod
    def samples(dataset: Dataset, views: np.ndarray) -> Samples:
        return Samples({"face": views}, Trainer.samples(dataset, views).labels)

    def build_helpers(self, people: int) -> dict[str, keras.Model]:
        return {"classifier": models.build_identity_classifier(people, dropout=0.5)}

    def logits(self, images: tf.Tensor, batch: Batch) -> tf.Tensor:
        embedding = self.learners["light_cnn"](images)["embedding"]
        dropout = self.noise(batch, "dropout", embedding.shape[1:])
        return self.helpers["classifier"](
            {"identity": embedding, "dropout": dropout}, training=True
        )


class Gender(_Classifier[GenderConfig]):
    needs = "a photo with a gender label"

    @staticmethod
    def samples(dataset: Dataset, views: np.ndarray) -> Samples:
        views = views[np.isin(dataset.photos["gender"][views], GENDERS)]
        return Samples({"face": views}, np.searchsorted(GENDERS, dataset.photos["gender"][views]))

    def logits(self, images: tf.Tensor, batch: Batch) -> tf.Tensor:
        return self.learners["gender"](images, training=True)

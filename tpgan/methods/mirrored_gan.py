"""What TP-GAN and our own methods share: varied samples, mirrored to point right."""

import dataclasses

import numpy as np

from data_pipeline.options import option
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan.config import loss_weight
from tpgan.methods.deferred import geometry, loader, tf
from tpgan.methods.gan import Gan, GanConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class MirroredGanConfig(GanConfig):
    morph: float = option(
        0.0, "The share of samples mixed with another person's. It helps small sets.", within=(0, 1)
    )
    restage: float = option(
        0.0,
        "The share of samples that get other light, skin tones, backgrounds and camera faults.",
        within=(0, 1),
    )
    balance: float = option(
        0.0, "0 draws every photo equally often, and 1 every person.", within=(0, 1)
    )
    pixel_weight: float = loss_weight(1.0, "L1 on the output")


class MirroredGan[ConfigT: MirroredGanConfig](Gan[ConfigT]):
    def samples(self, dataset: Dataset, views: np.ndarray) -> Samples:
        samples = super().samples(dataset, views)
        if not len(samples):
            return samples
        samples = samples.balanced(self.config.balance)
        return dataclasses.replace(samples, morph=self.config.morph, restage=self.config.restage)

    def preprocess(self, batch: loader.Batch) -> loader.Batch:
        """Mirrors input and target together, so that the hidden half is on the right."""
        batch = super().preprocess(batch)
        left = geometry.faces_left(batch["side"].landmarks)
        return batch | {role: geometry.mirror(batch[role], left) for role in ("side", "frontal")}

    def frontalize(self, faces: geometry.Faces) -> tf.Tensor:
        left = geometry.faces_left(faces.landmarks)
        return geometry.mirror_images(super().frontalize(geometry.mirror(faces, left)), left)

"""Pairwise-GAN (Shen et al., 2020): Pix2Pix for each side, and a loss that ties the two."""

import dataclasses

import numpy as np

from data_pipeline.options import option
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan.config import loss_weight
from tpgan.methods.base import Networks
from tpgan.methods.deferred import calling, geometry, keras, loader, models, tf
from tpgan.methods.gan import Fakes, LossTerms
from tpgan.methods.pix2pix import Pix2Pix, Pix2PixConfig
from tpgan.methods.registry import register
from tpgan.methods.unet import signed_l1


@dataclasses.dataclass(frozen=True, kw_only=True)
class PairwiseConfig(Pix2PixConfig):
    method: str = "pairwise"
    share_weights: bool = option(False, "Tie the first two decoder blocks.", shape=True)
    adversarial_weight: float = 10.0
    l1_weight: float = 3.0
    identity_mapping_weight: float = 5.0
    pair_weight: float = loss_weight(10.0, "L1 between the left and the right generator's outputs")


@register("pairwise")
class Pairwise(Pix2Pix[PairwiseConfig]):
    Config = PairwiseConfig
    sample_kind = "a left and a right view at the same angle, with their frontal"
    roles = {"left": ("left", "frontal"), "right": ("right", "frontal")}

    def build_networks(self) -> Networks:
        config, left = self.config, calling.as_generator(self.build_generator())
        if not config.share_weights:
            return {"left": left, "right": calling.as_generator(self.build_generator())}
        right = models.build_unet(config.image_size, config.width, config.norm, share_with=left)
        return {"left": left, "right": right}

    def samples(self, dataset: Dataset, views: np.ndarray) -> Samples:
        left, right = dataset.mirror_pairs(views).T
        samples = super().samples(dataset, left)
        roles = {"left": left, "right": right, "frontal": samples.roles["frontal"]}
        return dataclasses.replace(samples, roles=roles)

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        pair = {"pair": lambda: signed_l1((fakes["left"], fakes["right"]))}
        return super().generator_losses(batch, fakes) | pair

    def frontalize(self, faces: geometry.Faces) -> tf.Tensor:
        """Each face goes through the generator of its side only."""
        left = geometry.faces_left(faces.landmarks)
        sides = {"right": ~left, "left": left}
        return tf.add_n([_infer_where(self.networks[n], faces, x) for n, x in sides.items()])


def _infer_where(generator: keras.Model, faces: geometry.Faces, wanted: tf.Tensor) -> tf.Tensor:
    """Zeros for the other faces."""

    def infer() -> tf.Tensor:
        rows = tf.cast(tf.where(wanted), tf.int32)
        chosen = geometry.Faces(*(tf.gather(values, rows[:, 0]) for values in faces))
        return tf.scatter_nd(rows, calling.infer(generator, chosen), tf.shape(faces.images))

    frontals = tf.cond(tf.reduce_any(wanted), infer, lambda: tf.zeros_like(faces.images))
    return tf.ensure_shape(frontals, faces.images.shape)

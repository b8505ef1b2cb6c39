"""What every frontalizing GAN shares: the adversarial losses, inference and validation."""

from __future__ import annotations  # or a NamedTuple would load TensorFlow to read its own

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.faces import sheets
from data_pipeline.options import option
from data_pipeline.records.crops import MAX_FRONTAL_YAW
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan import metrics
from tpgan.config import TrainConfig, loss_weight
from tpgan.methods.base import Method, Networks, Validated, ValidationSet, person_labels
from tpgan.methods.deferred import calling, geometry, keras, loader, losses, tf, trainer

SHOWN = 8  # faces in a validation picture
_INFERENCE_BATCH = 8
_MIN_SIDE_VIEWS = 0.05  # as a share of the samples
Fakes = dict[str, Any]
LossTerms = dict[str, Callable[[], Any]]  # a term is computed only if its weight is not zero


@dataclasses.dataclass(frozen=True, kw_only=True)
class GanConfig(TrainConfig):
    adversarial_weight: float = loss_weight(1e-3, "the adversarial loss")
    symmetry_weight: float = loss_weight(0.3, "the symmetry loss")
    real_label: float = option(0.9, "The discriminator's target for real faces.", within=(0.5, 1))
    generator_updates: int = option(1, "Generator updates per step.", within=(1, 4))


class DiscriminatorInputs(NamedTuple):
    discriminator: keras.Model
    reals: list[Any]
    fakes: list[Any]


class Gan[ConfigT: GanConfig](Method[ConfigT]):
    sample_kind = "a view with its frontal"
    any_size = False  # whether it has `frontalize_at`
    turns_heads = False  # whether that also takes whole heads

    def build_generator(self) -> keras.Model:
        """From `image`, and perhaps other named inputs, to `frontal`. Both are RGB in [0, 1]."""
        raise NotImplementedError

    def build_networks(self) -> Networks:
        return {"generator": calling.as_generator(self.build_generator())}

    def build_auxiliary(self, people: int) -> Networks:
        """Networks that learn along with the generator, and are not kept in the model file."""
        return {}

    def build_discriminators(self) -> Networks:
        raise NotImplementedError

    def build_trainer(self, people: int) -> trainer.Trainer:
        self.generators = {**self.networks, **self.build_auxiliary(people)}
        self.discriminators = self.build_discriminators()
        groups = {"generator": self.generators, "discriminator": self.discriminators}
        return trainer.GanTrainer(self, groups)

    def samples(self, dataset: Dataset, views: np.ndarray) -> Samples:
        turned = abs(dataset.photos["yaw"][views]) >= MAX_FRONTAL_YAW
        if len(views) and turned.mean() < _MIN_SIDE_VIEWS:
            raise InputError(
                f"Only {turned.sum()} of the {len(views)} training photos are turned by "
                f"{MAX_FRONTAL_YAW} degrees or more, which is too few to learn frontalizing from. "
                f"Add side views, keep to them with --min_yaw={MAX_FRONTAL_YAW}, "
                "or have them rendered with --source=portraits."
            )
        roles = {"side": views, "frontal": dataset.photos["target"][views]}
        return Samples(roles, person_labels(dataset, views))

    def preprocess(self, batch: loader.Batch) -> loader.Batch:
        return {
            n: x.in_unit_range() if isinstance(x, geometry.Faces) else x for n, x in batch.items()
        }

    def generate(self, batch: loader.Batch, update: int) -> Fakes:
        """The generators' forward pass. `update` counts the passes within one step."""
        raise NotImplementedError

    def discriminator_inputs(self, batch: loader.Batch, fakes: Fakes) -> list[DiscriminatorInputs]:
        raise NotImplementedError

    def gan_loss(self, logits: Any, label: float) -> tf.Tensor:
        return losses.adversarial(logits, label)

    def discriminator_loss(self, batch: loader.Batch, fakes: Fakes) -> tf.Tensor:
        terms = list[Any]()
        for discriminator, real, fake in self.discriminator_inputs(batch, fakes):
            labels = [self.config.real_label] * len(real) + [0] * len(fake)
            logits = self.call_on_each(discriminator, real + fake)
            terms += [self.gan_loss(*pair) for pair in zip(logits, labels, strict=True)]
        return tf.add_n(terms) * 2 / len(terms)  # real plus fake, averaged over such pairs

    def generator_losses(self, batch: loader.Batch, fakes: Fakes) -> LossTerms:
        """Each term by name. The option `<name>_weight` weighs it."""

        def adversarial() -> tf.Tensor:
            inputs = self.discriminator_inputs(batch, fakes)
            logits = [y for x in inputs for y in self.call_on_each(x.discriminator, x.fakes)]
            return tf.add_n([self.gan_loss(x, self.config.real_label) for x in logits])

        return {"adversarial": adversarial}

    def weighted(self, terms: Mapping[str, Callable[[], Any]]) -> dict[str, tf.Tensor]:
        """The terms whose weight is not zero, and their weighted sum as `total`."""
        factors = self.config.loss_weights
        if missing := sorted(terms.keys() - factors.keys()):
            raise InputError(f"The loss term {missing[0]} needs an option {missing[0]}_weight.")
        values = {name: term() for name, term in terms.items() if factors[name]}
        if not values:
            raise InputError(f"The weights of {', '.join(terms)} are all 0; raise one.")
        return {**values, "total": tf.add_n([factors[name] * x for name, x in values.items()])}

    def call_on_each(self, network: keras.Model, batches: list[Any]) -> list[Any]:
        return calling.call_on_each(network, batches, joined=self.config.fast_kernels)

    def frontalize(self, faces: geometry.Faces) -> tf.Tensor:
        """Aligned faces to frontals, both in [0, 1]."""
        return calling.infer(self.networks["generator"], faces)

    def frontalize_at(self, faces: geometry.Faces, luma: tf.Tensor) -> tf.Tensor:
        """Faces or heads to frontals as large as `luma`, the same crops in grey with all detail."""
        raise NotImplementedError

    @functools.cached_property
    def inference_graph(self) -> Callable:
        """`frontalize` on uint8 images and landmarks. Python, evaluation and exports all use it."""

        def on_bytes(images: tf.Tensor, landmarks: tf.Tensor) -> tf.Tensor:
            return calling.to_bytes(
                self.frontalize(geometry.Faces(images, landmarks).in_unit_range())
            )

        return tf.function(on_bytes, calling.signature(self.config.image_size), autograph=False)

    def predict(self, images: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """`inference_graph` on any number of faces."""
        frontals = np.empty_like(images)
        # Even parts, because a batch of one is very slow on some CPUs.
        count = -(-len(images) // _INFERENCE_BATCH)
        for part in np.array_split(np.arange(len(images)), count) if count else ():
            frontals[part] = self.inference_graph(images[part], landmarks[part])
        return frontals

    def validate(self, data: ValidationSet) -> Validated:
        outputs, truths = self.predict(*data.views), data.frontals.images
        scores = {
            x.__name__: float(x(outputs, truths).mean()) for x in (metrics.psnr, metrics.ssim)
        }
        return Validated(scores, {"input_output_truth": rows(data.views.images, outputs, truths)})


def rows(*batches: np.ndarray) -> np.ndarray:
    """A picture with the first images of each batch in a row."""
    return sheets.grid([x for batch in batches for x in batch[:SHOWN]], len(batches[0][:SHOWN]))

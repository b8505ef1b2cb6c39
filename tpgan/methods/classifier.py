"""What the two classifiers of TP-GAN's experiments share."""

from tpgan.config import TrainConfig
from tpgan.methods.base import Method, Networks
from tpgan.methods.deferred import geometry, loader, losses, tf, trainer


class Classifier[ConfigT: TrainConfig](Method[ConfigT]):
    """Its samples have one role, `face`, and a label."""

    def build_auxiliary(self, people: int) -> Networks:
        return {}

    def build_trainer(self, people: int) -> trainer.Trainer:
        self.trained = {**self.networks, **self.build_auxiliary(people)}
        return trainer.ClassifierTrainer(self, {"main": self.trained})

    def logits(self, images: tf.Tensor, batch: loader.Batch) -> tf.Tensor:
        raise NotImplementedError

    def loss(self, batch: loader.Batch) -> tf.Tensor:
        mirrored = self.noise(batch, "mirror", ()) < 0.5
        images = geometry.mirror_images(batch["face"].in_unit_range().images, mirrored)
        return losses.cross_entropy(self.logits(images, batch), batch["label"])

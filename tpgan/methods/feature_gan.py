"""What `warp` and `head` share: frozen networks judge their texture, and they work at any size."""

import dataclasses

from tpgan.config import loss_weight
from tpgan.methods.deferred import calling, geometry, losses, tf
from tpgan.methods.gan import DiscriminatorInputs, Fakes, LossTerms
from tpgan.methods.identity_gan import IdentityGan, IdentityGanConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureGanConfig(IdentityGanConfig):
    batch_size: int = 8
    optimizer: str = "muon"
    beta_1: float = 0.5
    beta_2: float = 0.99
    real_label: float = 1.0
    adversarial_weight: float = 0.4
    symmetry_weight: float = 0.0
    perceptual_weight: float = loss_weight(1.0, "L1 on the frozen networks' early layers")


class FeatureGan[ConfigT: FeatureGanConfig](IdentityGan[ConfigT]):
    """`real` and `fake` hold an `image` relative to skin tone, and its features by layer."""

    any_size = True

    @property
    def stages(self) -> dict[str, tuple[int, ...]]:
        """The shapes of the early layers, for the perceptual loss and the discriminator."""
        return dict(self.recognizer.stages) if self.recognizer else {}

    def judged(self, real: Fakes, fake: Fakes) -> DiscriminatorInputs:
        discriminator = self.discriminators["discriminator"]
        real, fake = ({name: x[name] for name in discriminator.input} for x in (real, fake))
        return DiscriminatorInputs(discriminator, [real], [fake])

    def gan_loss(self, logits: list[tf.Tensor], label: float) -> tf.Tensor:
        return tf.add_n([losses.least_squares(x, label) for x in logits]) / len(logits)

    def feature_losses(self, real: Fakes, fake: Fakes) -> LossTerms:
        terms: LossTerms = {}
        if recognizer := self.recognizer:
            terms["identity_preserving"] = lambda: losses.identity_preserving(
                fake, real, recognizer.loss_scales
            )
        if self.stages:
            terms["perceptual"] = lambda: losses.perceptual(fake, real, list(self.stages))
        return terms

    def turn(self, faces: geometry.Faces) -> Fakes:
        """The generator's outputs for faces or heads whose nose points right."""
        generator = self.networks["generator"]
        return generator(calling.generator_inputs(generator, faces), training=False)

    def resized(self, outputs: Fakes, window: tf.Tensor, luma: tf.Tensor) -> tf.Tensor:
        """The frontal among the outputs for `window`, with the size and the detail of `luma`."""
        raise NotImplementedError

    def frontalize_at(self, faces: geometry.Faces, luma: tf.Tensor) -> tf.Tensor:
        left = geometry.faces_left(faces.landmarks)
        faces, luma = geometry.mirror(faces, left), geometry.mirror_images(luma, left)
        return geometry.mirror_images(self.resized(self.turn(faces), faces.images, luma), left)

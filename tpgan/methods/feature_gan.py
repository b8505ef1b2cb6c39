"""What `warp` and `head` share: frozen networks' early layers judge their texture."""

import dataclasses

from tpgan.config import loss_weight
from tpgan.methods.deferred import losses, tf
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

"""What TP-GAN and `warp` share: an identity loss, from a frozen recognizer."""

import dataclasses

from data_pipeline.options import option
from tpgan.config import loss_weight
from tpgan.methods.mirrored_gan import MirroredGan, MirroredGanConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class IdentityGanConfig(MirroredGanConfig):
    identity_network: str = option(
        "dlib", "dlib, a Light CNN checkpoint, a run of --method=light_cnn, or none."
    )
    identity_preserving_weight: float = loss_weight(3e-3, "L1 on the identity network's features")


class IdentityGan[ConfigT: IdentityGanConfig](MirroredGan[ConfigT]):
    @property
    def identity_network(self) -> str | None:
        return None if self.config.identity_network == "none" else self.config.identity_network

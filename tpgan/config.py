"""Each training method's options, with its paper's values as the defaults, where it has one.

Options marked `shape` define the networks: a model file records them, and a resume keeps them.
"""

import dataclasses
from typing import Any

from data_pipeline.errors import InputError
from data_pipeline.options import option
from data_pipeline.sources.listing import SourceConfig

FRONTALIZERS = ("tpgan", "warp", "pairwise", "pix2pix", "cyclegan")
METHODS = (*FRONTALIZERS, "light_cnn", "gender")
PRECISIONS = ("auto", "float32", "mixed_bfloat16", "mixed_float16")
_FRACTION, _YAW = (0, 0.99999), (0, 120)


def _weight(default: float, loss: str) -> Any:
    return option(default, f"The weight of {loss}.", within=(0, 1e6))


def _share(change: str) -> Any:
    return option(0.0, f"The share of samples that {change}.", within=(0, 1))


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(SourceConfig):
    method: str = option("tpgan", "What to train.", choices=METHODS, shape=True)
    data_dir: tuple[str, ...] = option((), "The folder of prepared data; repeat it for several.")
    run_dir: str = option("", "The folder for the model, checkpoints and logs. A run resumes.")
    init_from: str = option(
        "", "A run, an export, a Light CNN checkpoint or bundled, to fine-tune."
    )
    dry_run: bool = option(False, "Check everything, print the layer tables, and stop.")

    width: int = option(64, "Channels of the first layer.", within=(2, 256), shape=True)
    steps: int = option(200_000, "The step at which training ends.", within=(1, 10**9))
    batch_size: int = option(10, "Samples per step, over all devices.", within=(1, 4096))
    min_yaw: float = option(0.0, "Train on views turned at least this far.", within=_YAW)
    max_yaw: float = option(120.0, "Train on views turned at most this far.", within=_YAW)
    augment: bool = option(False, "Jitter colours, position and landmarks.")
    seed: int = option(0, "Decides the first weights, data order and noise.", within=(0, 2**31 - 1))

    optimizer: str = option("adam", "muon updates the wide kernels only.", choices=("adam", "muon"))
    learning_rate: float = option(1e-4, "Adam's rate.", within=(1e-12, 1))
    beta_1: float = option(0.9, "Adam's first decay.", within=_FRACTION)
    beta_2: float = option(0.999, "Adam's second decay.", within=_FRACTION)
    decay_fraction: float = option(
        0.0, "The last part of the run, in which the rate falls to zero.", within=(0, 1)
    )
    average_decay: float = option(
        0.0, "Above 0, the model is a moving average of the weights.", within=_FRACTION
    )

    precision: str = option("auto", "auto is mixed where that is faster.", choices=PRECISIONS)
    xla: str = option("auto", "auto compiles on a single GPU.", choices=("auto", "on", "off"))
    checkpoint_every: int = option(1000, "Steps between saves and validations.", within=(1, 10**9))
    keep_checkpoints: int = option(3, "How many checkpoints to keep.", within=(2, 10**9))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_yaw > self.max_yaw:
            raise InputError(f"--min_yaw={self.min_yaw} must not exceed --max_yaw={self.max_yaw}.")
        if self.image_size != 128 and not isinstance(self, UnetConfig):
            raise InputError(f"--method={self.method} works at 128 px; remove --image_size.")
        if self.loss_weights and not any(self.loss_weights.values()):
            raise InputError("Every --<term>_weight is 0, so nothing would be learned; raise one.")

    @property
    def loss_weights(self) -> dict[str, float]:
        weights = {name: value for name, value in vars(self).items() if name.endswith("_weight")}
        return {name.removesuffix("_weight"): value for name, value in weights.items()}

    @property
    def shape(self) -> dict[str, Any]:
        shape = {name: value for name, value in vars(self).items() if "shape" in self.about(name)}
        return {**shape, "image_size": self.image_size}


@dataclasses.dataclass(frozen=True, kw_only=True)
class GanConfig(TrainConfig):
    adversarial_weight: float = _weight(1e-3, "the adversarial loss")
    symmetry_weight: float = _weight(0.3, "the symmetry loss")
    real_label: float = option(0.9, "The discriminator's target for real faces.", within=(0.5, 1))
    generator_updates: int = option(1, "Generator updates per step.", within=(1, 4))


@dataclasses.dataclass(frozen=True, kw_only=True)
class IdentityGanConfig(GanConfig):
    """What TP-GAN and the warping method share."""

    identity_network: str = option(
        "dlib", "dlib, a Light CNN checkpoint, a run of --method=light_cnn, or none."
    )
    morph: float = _share("are mixed with another person's. It helps small sets")
    restage: float = _share("get other light, skin tones, backgrounds and camera faults")
    balance: float = option(
        0.0, "0 draws every photo equally often, and 1 every person.", within=(0, 1)
    )
    pixel_weight: float = _weight(1.0, "L1 on the output")
    identity_preserving_weight: float = _weight(3e-3, "L1 on the identity network's features")

    @property
    def uses_identity_network(self) -> bool:
        return self.identity_preserving_weight > 0 and self.identity_network != "none"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TpGanConfig(IdentityGanConfig):
    architecture: str = option(
        "paper", "Tables 5-7, or the authors' release.", choices=("paper", "official"), shape=True
    )
    local_pathway: bool = option(True, "Use the four patch networks.", shape=True)
    symmetry_form: str = option(
        "paper", "At 128 px, or at the authors' three scales.", choices=("paper", "official")
    )
    pixel_64_weight: float = _weight(0.25, "L1 on the 64 px side output")
    pixel_32_weight: float = _weight(0.09375, "L1 on the 32 px side output")
    pixel_global_weight: float = _weight(1.0, "L1 on the global pathway's own output (paper only)")
    patch_weight: float = _weight(3.0, "L1 on the patches, each by its share of the image's area")
    total_variation_weight: float = _weight(1e-4, "total variation")
    classification_weight: float = _weight(1e-3, "cross-entropy on the bottleneck")


@dataclasses.dataclass(frozen=True, kw_only=True)
class WarpConfig(IdentityGanConfig):
    method: str = "warp"
    width: int = 32
    batch_size: int = 8
    optimizer: str = "muon"
    learning_rate: float = 1.2e-3
    beta_1: float = 0.5
    beta_2: float = 0.99
    real_label: float = 1.0
    adversarial_weight: float = 0.4
    symmetry_weight: float = 0.0
    identity_preserving_weight: float = 0.05
    warp_weight: float = _weight(0.3, "L1 on the warped photo, before it is retouched")
    perceptual_weight: float = _weight(1.0, "L1 on dlib's early layers")

    @property
    def uses_identity_network(self) -> bool:
        """The perceptual loss and the discriminator need it even without the identity loss."""
        return self.identity_network != "none"


@dataclasses.dataclass(frozen=True, kw_only=True)
class UnetConfig(GanConfig):
    image_size: int = 256
    batch_size: int = 1
    steps: int = 261_250  # 125 epochs of FERET's 2,090 pairs, or 250 of its 1,045 triples
    min_yaw: float = 15.0
    learning_rate: float = 2e-4
    beta_1: float = 0.5
    real_label: float = 1.0
    adversarial_weight: float = 1.0
    symmetry_weight: float = 0.0
    identity_mapping_weight: float = _weight(0.0, "L1 between a frontal and the output for it")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pix2PixConfig(UnetConfig):
    method: str = "pix2pix"
    norm: str = option(
        "instance",
        "At batch 1 batch norm is instance norm, which also serves photo by photo.",
        choices=("instance", "batch"),
        shape=True,
    )
    l1_weight: float = _weight(120.0, "L1 on the output")
    gradient_difference_weight: float = _weight(0.0, "the gradient difference loss")
    gradient_difference_power: int = option(1, "Its exponent.", choices=(1, 2))


@dataclasses.dataclass(frozen=True, kw_only=True)
class PairwiseConfig(Pix2PixConfig):
    method: str = "pairwise"
    share_weights: bool = option(False, "Tie the first two decoder blocks.", shape=True)
    adversarial_weight: float = 10.0
    l1_weight: float = 3.0
    identity_mapping_weight: float = 5.0
    pair_weight: float = _weight(10.0, "L1 between the left and the right generator's outputs")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CycleGanConfig(UnetConfig):
    method: str = "cyclegan"
    identity_mapping_weight: float = 5.0
    cycle_weight: float = _weight(10.0, "L1 after the way there and back")


@dataclasses.dataclass(frozen=True, kw_only=True)
class LightCnnConfig(TrainConfig):
    method: str = "light_cnn"
    variant: str = option("29v2", "Light CNN's depth.", choices=("9", "29", "29v2"), shape=True)
    width: int = 48
    steps: int = 20_000
    batch_size: int = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class GenderConfig(TrainConfig):
    method: str = "gender"
    max_yaw: float = 20.0
    steps: int = 5_000
    batch_size: int = 32


CONFIGS: dict[str, type[TrainConfig]] = {
    config.method: config
    for config in (
        TpGanConfig,
        WarpConfig,
        PairwiseConfig,
        Pix2PixConfig,
        CycleGanConfig,
        LightCnnConfig,
        GenderConfig,
    )
}

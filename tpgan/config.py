"""The options that every method has, grouped by the part of training that reads them.

Options marked `shape` define the networks: a model file records them, and a resume keeps them.
"""

import dataclasses
from typing import Any, ClassVar

from data_pipeline.errors import InputError
from data_pipeline.faces.alignment import SIZE
from data_pipeline.options import Options, option
from data_pipeline.sources.listing import SourceConfig

PRECISIONS = ("auto", "float32", "mixed_bfloat16", "mixed_float16")
_MIN_SHARE = 0.005  # a smaller one would repeat the other samples hundreds of times
_FRACTION, _YAW = (0, 0.99999), (0, 120)


def loss_weight(default: float, loss: str) -> Any:
    """An option `<term>_weight` weighs the loss term of that name."""
    return option(default, f"The weight of {loss}.", within=(0, 1e6))


@dataclasses.dataclass(frozen=True, kw_only=True)
class SamplingOptions(Options):
    batch_size: int = option(10, "Samples per step, over all devices.", within=(1, 4096))
    min_yaw: float = option(0.0, "Train on views turned at least this far.", within=_YAW)
    max_yaw: float = option(120.0, "Train on views turned at most this far.", within=_YAW)
    augment: bool = option(False, "Jitter colours, position and landmarks.")
    seed: int = option(0, "Decides the first weights, data order and noise.", within=(0, 2**31 - 1))


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerOptions(Options):
    steps: int = option(200_000, "The step at which training ends.", within=(1, 10**9))
    optimizer: str = option("adam", "muon updates the wide kernels only.", choices=("adam", "muon"))
    learning_rate: float = option(1e-4, "Adam's rate.", within=(1e-12, 1))
    beta_1: float = option(0.9, "Adam's first decay.", within=_FRACTION)
    beta_2: float = option(0.999, "Adam's second decay.", within=_FRACTION)
    decay_fraction: float = option(
        0.0, "The last part of the run, in which the rate falls to zero.", within=(0, 1)
    )
    average_decay: float = option(
        0.0, "Above 0, the model is the weights' exponential moving average.", within=_FRACTION
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeviceOptions(Options):
    device: str = option("auto", "auto uses the GPUs, if there are any.", choices=("auto", "cpu"))
    precision: str = option("auto", "auto is mixed where that is faster.", choices=PRECISIONS)
    xla: str = option("auto", "auto compiles on a single GPU.", choices=("auto", "on", "off"))
    fast_kernels: bool = option(True, "Use our faster convolutions and batch norm.")
    run_eagerly: bool = option(False, "Run steps uncompiled on one device, for debugging.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ValidationOptions(Options):
    validation_dir: str = option("", "Prepared data, such as CFP, to follow rank-1 on.")
    validation_recognizer: tuple[str, ...] = option(("hse",), "The recognizers for that.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(
    ValidationOptions, DeviceOptions, OptimizerOptions, SamplingOptions, SourceConfig
):
    fixed_size: ClassVar[bool] = True  # whether the networks work at 128 px only

    method: str = option("tpgan", "What to train.", shape=True)
    data_dir: tuple[str, ...] = option((), "The folder of prepared data; repeat it for several.")
    data_share: tuple[float, ...] = option(
        (), "Each --data_dir's share of the samples. Without it, they count by their size."
    )
    run_dir: str = option("", "The folder for the model, checkpoints and logs. A run resumes.")
    init_from: str = option(
        "", "What to fine-tune: a run, an export, bundled, bundled_tpgan or a Light CNN checkpoint."
    )
    dry_run: bool = option(False, "Check everything, print the layer tables, and stop.")
    width: int = option(64, "Channels of the first layer.", within=(2, 256), shape=True)
    checkpoint_every: int = option(1000, "Steps between saves and validations.", within=(1, 10**9))
    keep_checkpoints: int = option(3, "How many checkpoints to keep.", within=(2, 10**9))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_yaw > self.max_yaw:
            raise InputError(f"--min_yaw={self.min_yaw} must not exceed --max_yaw={self.max_yaw}.")
        if self.fixed_size and self.image_size != SIZE:
            raise InputError(f"--method={self.method} works at {SIZE} px; remove --image_size.")
        if self.loss_weights and not any(self.loss_weights.values()):
            raise InputError("Every --<term>_weight is 0, so nothing would be learned; raise one.")
        if (shares := self.data_share) and len(shares) != len(set(self.data_dir)):
            raise InputError(
                f"--data_share has {len(shares)} values for {len(set(self.data_dir))} different "
                "--data_dir; give one for each, or --data_share= for none."
            )
        if any(share <= _MIN_SHARE * sum(shares) for share in shares):
            raise InputError(f"Each --data_share must be over {_MIN_SHARE:.1%} of their sum.")
        if self.run_eagerly and self.xla == "on":
            raise InputError("--run_eagerly does not compile; remove --xla=on.")

    @property
    def loss_weights(self) -> dict[str, float]:
        weights = {name: value for name, value in vars(self).items() if name.endswith("_weight")}
        return {name.removesuffix("_weight"): value for name, value in weights.items()}

    @property
    def shape(self) -> dict[str, Any]:
        shape = {name: value for name, value in vars(self).items() if "shape" in self.about(name)}
        return {**shape, "image_size": self.image_size}

    @property
    def fixed_on_resume(self) -> dict[str, Any]:
        """The options that give a checkpoint's arrays their meaning."""
        return self.shape | {"optimizer": self.optimizer}

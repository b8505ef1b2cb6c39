"""Everything that a run needs, put together: data, networks, and where to start from."""

import dataclasses
from pathlib import Path

import keras
import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Samples
from tpgan import hardware, model_file, weights
from tpgan.config import IdentityGanConfig, TrainConfig
from tpgan.recognizers import light_cnn, load_recognizer
from tpgan.training.classifiers import Gender, LightCnn
from tpgan.training.devices import Devices
from tpgan.training.tp_gan import TpGan
from tpgan.training.trainer import Trainer
from tpgan.training.unet_gans import CycleGan, Pairwise, Pix2Pix
from tpgan.training.warp_gan import WarpGan

TRAINERS: dict[str, type[Trainer]] = {
    "tpgan": TpGan,
    "warp": WarpGan,
    "pairwise": Pairwise,
    "pix2pix": Pix2Pix,
    "cyclegan": CycleGan,
    "light_cnn": LightCnn,
    "gender": Gender,
}


@dataclasses.dataclass
class History:
    """Whom a model has seen and which recognisers taught it, over all the runs that made it."""

    seen: set[str]
    trained_against: set[str]

    def add(self, seen: list[str], trained_against: list[str]) -> None:
        self.seen.update(seen)
        self.trained_against.update(trained_against)

    def as_lists(self) -> dict[str, list[str]]:
        return {name: sorted(values) for name, values in vars(self).items()}


def choose_samples(config: TrainConfig, dataset: Dataset) -> Samples:
    dataset.require_size(config.image_size)
    kind = TRAINERS[config.method]
    samples = kind.samples(dataset, dataset.views("train", config.min_yaw, config.max_yaw))
    if not len(samples):
        raise InputError(
            f"--method={config.method} needs {kind.needs}, and the training split has none from "
            f"--min_yaw={config.min_yaw:g} to --max_yaw={config.max_yaw:g}; check them."
        )
    if isinstance(config, IdentityGanConfig):
        samples = samples.balanced(config.balance)
        return dataclasses.replace(samples, morph=config.morph, restage=config.restage)
    return samples


def build_trainer(config: TrainConfig, people: int, devices: Devices) -> Trainer:
    keras.utils.set_random_seed(config.seed)
    with devices.strategy.scope(), hardware.layers_in(config.precision):
        identity = None
        if isinstance(config, IdentityGanConfig) and config.uses_identity_network:
            identity = load_recognizer(config.identity_network, "identity_network")
        return TRAINERS[config.method](config, people, identity)


def warm_start(trainer: Trainer, history: History) -> None:
    """Takes the networks for use from --init_from. Discriminators and classifiers start anew."""
    config, path = trainer.config, Path(trainer.config.init_from)
    if config.method == "light_cnn" and light_cnn.is_torch_checkpoint(path):
        arrays = light_cnn.read_torch_checkpoint(path)
        shape = dict(zip(("variant", "width"), light_cnn.shape_of(arrays), strict=True))
    else:
        model = model_file.find(config.init_from, "init_from").require("init_from", config.method)
        arrays, shape = model.arrays(), model.description.shape
        history.add(model.description.seen, model.description.trained_against)
    if needed := [f"--{name}={x}" for name, x in shape.items() if config.shape[name] != x]:
        raise InputError(f"--init_from: {path} has other networks; add {' '.join(needed)}.")
    weights.assign(weights.named(trainer.learners), arrays, path)


def restore(trainer: Trainer, path: Path, arrays: weights.Arrays) -> int:
    """Sets the whole training state from a checkpoint, and returns its step."""
    step, state = int(arrays.pop("step")), trainer.state()
    # Only mixed_float16 has a loss scale, and a run may move to other hardware.
    for name in [name for name in state.keys() ^ arrays.keys() if "/loss_scale/" in name]:
        state.pop(name, None)
        arrays.pop(name, None)
    weights.assign(state, arrays, path)
    return step


def snapshot(trainer: Trainer, step: int) -> weights.Arrays:
    arrays = weights.values(trainer.state())
    for name, values in arrays.items():
        if not np.isfinite(values).all():
            raise diverged(name, step)
    return {**arrays, "step": np.array(step)}


def diverged(name: str, step: int) -> InputError:
    return InputError(
        f"Stopped at step {step}: {name} is not finite. That state was not saved. "
        "Lower --learning_rate or the term's weight, or try --precision=float32."
    )

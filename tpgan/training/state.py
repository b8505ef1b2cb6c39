"""Everything that a run needs, put together: data, networks, and where to start from."""

import dataclasses
from pathlib import Path

import keras
import numpy as np

from data_pipeline.errors import DamagedError, InputError
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples
from tpgan import hardware, model_file, weights
from tpgan.methods.base import Method
from tpgan.recognizers import load_recognizer
from tpgan.steps.trainer import Trainer
from tpgan.training.devices import Devices


@dataclasses.dataclass
class History:
    """Whom a model has seen and which recognizers taught it, over all the runs that made it."""

    seen: set[str]
    trained_against: set[str]

    def add(self, seen: list[str], trained_against: list[str]) -> None:
        self.seen.update(seen)
        self.trained_against.update(trained_against)

    def as_lists(self) -> dict[str, list[str]]:
        return {name: sorted(values) for name, values in vars(self).items()}


def choose_samples(method: Method, dataset: Dataset) -> Samples:
    config = method.config
    dataset.require_size(config.image_size)
    if not dataset.has_pixel_targets:
        raise InputError(
            "--data_dir: CFP and LFW are for measuring only; give one as --validation_dir."
        )
    samples = method.samples(dataset, dataset.views("train", config.min_yaw, config.max_yaw))
    if not len(samples):
        raise InputError(
            f"--method={config.method} needs {method.sample_kind}, and the training split has none "
            f"from --min_yaw={config.min_yaw:g} to --max_yaw={config.max_yaw:g}; check them."
        )
    samples = dataclasses.replace(samples, yaw_range=(config.min_yaw, config.max_yaw))
    if not config.data_share:
        return samples
    used = set(dataset.folder_numbers[samples.first_rows])
    if len(used) < len(config.data_share):
        unused = [folder for number, folder in enumerate(dataset.folders) if number not in used]
        raise InputError(
            f"--data_share: {unused[0] if unused else 'a repeated --data_dir'} has no samples "
            f"of its own for --method={config.method}; leave it out."
        )
    return samples.mixed(dataset.folder_numbers, config.data_share)


def build_trainer(method: Method, people: int, devices: Devices) -> Trainer:
    keras.utils.set_random_seed(method.config.seed)
    with devices.strategy.scope(), hardware.layers_in(method.config.precision):
        if method.identity_network:
            method.recognizer = load_recognizer(method.identity_network, "identity_network")
        return method.build_trainer(people)


def warm_start(method: Method, location: str, history: History) -> None:
    """Takes the weights of --init_from. Discriminators and auxiliary networks start anew."""
    networks = method.networks
    if imported := method.import_weights(Path(location)):
        shape, arrays = imported
    else:
        model = model_file.find(location, "init_from")
        shape, arrays = dict(model.description.shape), model.arrays()
        history.add(model.description.seen, model.description.trained_against)
        if isinstance(method, type(model.method())):  # a subclass may go on from its parent's
            del shape["method"]
        elif model.config.method in method.kin:
            shape = {n: x for n, x in shape.items() if n in method.config.shape and n != "method"}
            arrays = {n: x for n, x in arrays.items() if n.partition("/")[0] in networks}
            networks = {n: networks[n] for n in {name.partition("/")[0] for name in arrays}}
    if needed := [
        f"--{name}={x}" for name, x in shape.items() if method.config.shape.get(name) != x
    ]:
        raise InputError(f"--init_from: {location} has other networks; add {' '.join(needed)}.")
    weights.assign(weights.named(networks), arrays, location)


def restore(trainer: Trainer, path: Path, arrays: weights.Arrays) -> int:
    """Sets the whole training state from a checkpoint, and returns its step."""
    if "step" not in arrays:
        raise DamagedError(path, "remove it")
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

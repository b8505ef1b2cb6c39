"""Everything up to the first step, with nothing written."""

from collections.abc import Iterator

import keras

from data_pipeline import sources
from data_pipeline.records.dataset import Dataset
from tpgan.config import TrainConfig
from tpgan.runs import Run
from tpgan.training import preflight, state
from tpgan.training.devices import Devices


def dry_run(config: TrainConfig) -> Iterator[str]:
    """The lines to print."""
    preflight.check(config)
    devices = Devices()
    devices.check(config)
    if preflight.is_prepared(config):
        dataset = Dataset(*config.data_dir)
        people, data = len(dataset.people("train")), dataset.summary()
        data += f"\n{len(state.choose_samples(config, dataset))} training samples"
        resuming = config.run_dir and Run(config.run_dir).check(config, dataset.contents)
    else:
        photos, resuming = sources.list_photos(config).photos, None
        people = len({photo.subject for photo in photos if photo.split == "train"})
        data = f"{len(photos)} photos would be prepared in {config.data_dir[0]}"
    trainer = state.build_trainer(config, max(people, 1), devices)
    if config.init_from and not resuming:
        state.warm_start(trainer, state.History(set(), set()))
    for name, network in trainer.networks.items():
        yield from layer_table(name, network)
    yield data
    yield f"Ready to train {config.method} on {devices} in {trainer.dtype_policy.name}."


def layer_table(name: str, network: keras.Model) -> Iterator[str]:
    yield f"{name:<28}{'filter':>8}{'output':>16}{'parameters':>14}"
    for layer in network.layers:
        if layer.weights and not layer.name.endswith("_norm") or layer.name in ("fc2", "local"):
            kernel = getattr(layer, "kernel_size", None)
            shape = f"{kernel[0]}x{kernel[1]}/{layer.strides[0]}" if kernel else "-"
            output = "x".join(map(str, layer.output.shape[1:]))
            yield f"  {layer.name:<26}{shape:>8}{output:>16}{layer.count_params():>14,}"
    total = sum(weight.numpy().size for weight in network.trainable_weights)
    yield f"  {'trainable, with normalisation':<50}{total:>14,}\n"

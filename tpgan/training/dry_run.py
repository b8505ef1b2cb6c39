"""Everything up to the first step, with nothing written."""

from collections.abc import Iterator
from pathlib import Path

import keras

from data_pipeline import sources
from data_pipeline.records import store
from data_pipeline.records.dataset import Dataset
from tpgan.methods.base import Method
from tpgan.models.layers import MaxOut, Template
from tpgan.runs import Run
from tpgan.training import state
from tpgan.training.devices import Devices

_NORMS = keras.layers.BatchNormalization, keras.layers.GroupNormalization


def dry_run(method: Method) -> Iterator[str]:
    """The lines to print."""
    config = method.config
    devices = Devices(config, config.batch_size)
    if store.is_prepared(Path(config.data_dir[0])):
        dataset = Dataset(*config.data_dir)
        people, data = len(dataset.people("train")), dataset.summary()
        data += f"\n{len(state.choose_samples(method, dataset))} training samples"
        resuming = config.run_dir and Run(config.run_dir).check(
            config.fixed_on_resume, dataset.contents
        )
    else:
        photos, resuming = sources.list_photos(config).photos, None
        people = len({photo.subject for photo in photos if photo.split == "train"})
        data = f"{len(photos)} photos would be prepared in {config.data_dir[0]}"
    trainer = state.build_trainer(method, max(people, 1), devices)
    if config.init_from and not resuming:
        state.warm_start(method, config.init_from, state.History(set(), set()))
    for name, network in trainer.networks.items():
        yield from layer_table(name, network)
    yield data
    yield f"Ready to train {config.method} on {devices} in {trainer.dtype_policy.name}."


def layer_table(name: str, network: keras.Model) -> Iterator[str]:
    yield f"{name:<28}{'filter':>8}{'output':>16}{'parameters':>14}"
    for layer in network.layers:
        if isinstance(layer, MaxOut | Template) or (
            layer.weights and not isinstance(layer, _NORMS)
        ):
            kernel = getattr(layer, "kernel_size", None)
            shape = f"{kernel[0]}x{kernel[1]}/{layer.strides[0]}" if kernel else "-"
            output = "x".join(map(str, layer.output.shape[1:]))
            yield f"  {layer.name:<26}{shape:>8}{output:>16}{layer.count_params():>14,}"
    total = sum(weight.numpy().size for weight in network.trainable_weights)
    yield f"  {'trainable, with normalization':<50}{total:>14,}\n"

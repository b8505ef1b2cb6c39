"""The timed work. Each function runs in a process of its own, and returns seconds by name."""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from data_pipeline import parallel
from data_pipeline.reading import images
from data_pipeline.reading.landmark_files import LandmarkFiles
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from data_pipeline.storage.outputs import Outputs
from tpgan import hardware, methods, model_file, weights
from tpgan.benchmarks import plain
from tpgan.inference import collection, serving
from tpgan.inference.framing import Framing
from tpgan.inference.frontalizer import Frontalizer
from tpgan.methods.tp_gan import TpGan, TpGanConfig
from tpgan.steps import optimizer
from tpgan.training import state
from tpgan.training.devices import Devices

Seconds = dict[str, float]
BATCHES = (1, 16)


def _median(work: Callable, *arguments: object, seconds: float = 3) -> float:
    """After one call to warm up, of at least two calls."""
    work(*arguments)
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def training_step(work: Path, baseline: str, options: dict[str, Any]) -> Seconds:
    """`baseline` is empty for our own step, or the precision in which stock Keras takes it."""
    method = methods.create(**options, precision=baseline or "auto", fast_kernels=not baseline)
    config = method.config
    if baseline:
        optimizer.OPTIMIZERS["adam"] = plain.KerasAdam
    elif config.width <= method.narrow_width:
        hardware.share_cores()
    dataset = Dataset(work / f"data{config.image_size}")
    devices = Devices(config, config.batch_size)
    loader, samples = Loader(dataset, config.image_size), state.choose_samples(method, dataset)
    batches = devices.batches(loader, samples, config, 0)
    step = devices.compile(state.build_trainer(method, len(dataset.people("train")), devices))
    return {"": _median(lambda: float(step(next(batches), tf.constant(0.0))["total"]), seconds=6)}


def _by_batch(work: Path, label: str, run: Callable[[np.ndarray, np.ndarray], Any]) -> Seconds:
    loader = Loader(Dataset(work / "data128"), 128)
    batches = {size: loader.all(np.arange(size)) for size in BATCHES}
    return {f"batch {n}{label}": _median(run, *x, seconds=1.5) for n, x in batches.items()}


def plain_inference(work: Path, width: int) -> Seconds:
    """It also leaves the model for the other timings. Random weights take as long as any."""
    method = TpGan(TpGanConfig(width=width))
    arrays = weights.values(weights.named(method.networks))
    model_file.write(
        work / f"{width}.npz", model_file.Description(method.config.shape, 0, [], []), arrays
    )
    return _by_batch(work, "", lambda *faces: method.inference_graph(*faces).numpy())


def _export(model: Frontalizer, work: Path) -> Path:
    return serving.export(model, work / "exports", Framing.of(model.gan, "aligned"))


def inference(work: Path, path: Path, precision: str) -> Seconds:
    model = Frontalizer.load(path, precision)
    served = tf.saved_model.load(_export(model, work)).signatures
    return _by_batch(work, ", Python", model.frontalize_aligned) | _by_batch(
        work,
        ", SavedModel",
        lambda image, points: served["serving_default"](image=image, landmarks=points)[
            "frontal"
        ].numpy(),
    )


def mtcnn_detection(work: Path) -> Seconds:
    import mtcnn

    sys.unraisablehook = lambda _: None  # its loader leaves files that fail to close
    detector = mtcnn.MTCNN()
    return {
        path.stem: _median(lambda x: detector.detect_faces(images.read_image(x)), path)
        for path in sorted((work / "photos").iterdir())
    }


def photo_to_frontal(work: Path) -> Seconds:
    """Each name starts with its photo's."""
    model, seconds = Frontalizer.load(), Seconds()
    served = tf.saved_model.load(_export(model, work)).signatures["from_photo"]
    ways: dict[str, Callable[[Path], Any]] = {
        "Python": model.frontalize,
        "from_photo": lambda x: served(photo_bytes=tf.constant([x.read_bytes()]))["found"].numpy(),
        "512 px face": lambda x: model.frontalize(x, size=512),
        "512 px head": lambda x: model.frontalize(x, framing="head"),
        "1,024 px head": lambda x: model.frontalize(x, framing="head", size=1024),
    }
    for path in sorted((work / "photos").iterdir()):
        seconds |= {f"{path.stem}, {name}": _median(way, path) for name, way in ways.items()}
    return seconds


def folder(work: Path) -> Seconds:
    hardware.share_cores(parallel.cores())
    model = Frontalizer.load()

    def per_photo(name: str, largest_only: bool, framing: str = "aligned") -> float:
        photos = dict.fromkeys(images.walk(work / name), work / "frontal")
        chosen = collection.CollectionOptions(largest_only=largest_only)
        options = Outputs(True), LandmarkFiles(), chosen, [Framing.of(model.gan, framing)]
        seconds = _median(collection.frontalize_all, model, photos, work / "frontal", *options)
        return seconds / len(photos)

    return {
        "675 px, main face": per_photo("folder", True),
        "675 px, main head": per_photo("folder", True, "head"),
        "675 px, every face": per_photo("folder", False),
        "a group of 30": per_photo("groups", False),
    }


def input_pipeline(work: Path) -> Seconds:
    dataset = Dataset(work / "data128")
    samples, seconds = state.choose_samples(methods.create(), dataset), {}
    for name, augment in (("plain", False), ("augmented", True)):
        batches = iter(Loader(dataset, 128).shuffled(samples, 10, augment=augment))
        seconds[name] = _median(lambda x: [next(x) for _ in range(50)], batches) / 500
    return seconds

"""What this machine computes fastest in."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import keras
import tensorflow as tf

from data_pipeline import parallel
from tpgan.config import TrainConfig


def configure_process() -> None:
    """For our own commands only: a program that imports tpgan keeps its settings."""
    with contextlib.suppress(RuntimeError):  # TensorFlow is already running
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


def share_cores(config: TrainConfig) -> None:
    """A narrow network's operations are too small to fill the cores, so two run side by side."""
    if config.width <= {"tpgan": 16, "warp": 32}.get(config.method, 0):
        with contextlib.suppress(RuntimeError):  # TensorFlow is already running
            tf.config.threading.set_intra_op_parallelism_threads(max(parallel.cores() // 2, 1))


def _cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def device_names() -> list[str]:
    gpus = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    cpu = re.findall(r"model name\s*: (.+)", _cpu_info())[:1]
    return cpu + [gpu.get("device_name", "GPU") for gpu in gpus]


def cpu_has_bfloat16() -> bool:
    """TensorFlow has fast bfloat16 convolutions only on Linux, through oneDNN."""
    return "avx512_bf16" in _cpu_info()


def choose_precision(precision: str) -> str:
    if precision != "auto":
        return precision
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        generation = min(gpu.get("compute_capability", (0, 0))[0] for gpu in details)
        return {7: "mixed_float16", 8: "mixed_bfloat16"}.get(min(generation, 8), "float32")
    return "mixed_bfloat16" if cpu_has_bfloat16() else "float32"


@contextlib.contextmanager
def layers_in(precision: str) -> Iterator[None]:
    """Layers made inside compute in `precision`. The caller's own policy is left as it was."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(choose_precision(precision))
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)

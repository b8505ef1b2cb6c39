"""What this machine computes fastest in."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import keras
import tensorflow as tf


def cpu_has_bfloat16() -> bool:
    """TensorFlow has fast bfloat16 convolutions only on Linux, through oneDNN."""
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "avx512_bf16" in cpu.read_text()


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

"""This machine's processors, and the precision that they compute fastest in."""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import keras
import tensorflow as tf

from data_pipeline import parallel
from data_pipeline.errors import InputError


def configure_process() -> None:
    """For our own commands only: a program that imports tpgan keeps its settings."""
    with contextlib.suppress(RuntimeError):  # TensorFlow is already running
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


def share_cores(operations: int = 2) -> None:
    """Gives each operation a share of the cores, so that this many run side by side."""
    with contextlib.suppress(RuntimeError):  # TensorFlow is already running
        tf.config.threading.set_intra_op_parallelism_threads(max(parallel.cores() // operations, 1))


def choose_device(device: str) -> None:
    """Hides the GPUs for --device=cpu. Otherwise refuses to leave an NVIDIA card unused."""
    if device == "cpu":
        try:
            tf.config.set_visible_devices([], "GPU")
        except RuntimeError:
            raise InputError(
                "--device=cpu: this process already uses a GPU; start another."
            ) from None
    elif not tf.config.list_physical_devices("GPU") and _has_nvidia_card():
        remedy = {"win32": "train in WSL2, since TensorFlow has no GPU build for Windows"}
        raise InputError(
            "This machine has an NVIDIA GPU that TensorFlow cannot use. To use it, "
            + remedy.get(
                sys.platform, 'run pip install ".[cuda]" in the clone, and check the driver'
            )
            + ". To train on the CPU, add --device=cpu."
        )


def _has_nvidia_card() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):  # the user has chosen the CPU
        return False
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=30).stdout
    except OSError, subprocess.TimeoutExpired:
        listing = b""
    return listing.startswith(b"GPU ") or any(Path("/dev").glob("nvidia[0-9]*"))


def device_names() -> list[str]:
    gpus = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    cpu = re.findall(r"model name\s*: (.+)", parallel.cpu_info())[:1]
    return cpu + [gpu.get("device_name", "GPU") for gpu in gpus]


def cpu_has_bfloat16() -> bool:
    """TensorFlow has fast bfloat16 convolutions only on Linux, through oneDNN."""
    return "avx512_bf16" in parallel.cpu_info()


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

"""Face frontalization with TP-GAN, Pairwise-GAN and their baselines."""

import importlib
from typing import Any

__version__ = "0.2.0"
_HOMES = {
    "Frontalizer": "tpgan.inference.frontalizer",
    "Face": "tpgan.inference.faces",
    "align_faces": "tpgan.inference.faces",
    "InputError": "data_pipeline.errors",
    "NoFaceError": "data_pipeline.errors",
}
__all__ = ["models", *_HOMES]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` need not wait for TensorFlow."""
    if name == "models":
        return importlib.import_module("tpgan.models")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'tpgan' has no attribute {name!r}")

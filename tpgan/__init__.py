"""Face frontalization with TP-GAN, Pairwise-GAN and their baselines."""

import importlib
from typing import Any

__version__ = "0.3.0"
_HOMES = {
    "Frontalizer": "tpgan.inference.frontalizer",
    "Face": "tpgan.inference.faces",
    "align_faces": "tpgan.inference.faces",
    **dict.fromkeys(("prepare_data", "train_model", "evaluate_model", "export_model"), "tpgan.api"),
    "load_networks": "tpgan.api",
    "register": "tpgan.methods",
    "InputError": "data_pipeline.errors",
    "NoFaceError": "data_pipeline.errors",
}
__all__ = ["losses", "methods", "models", *_HOMES]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` need not wait for TensorFlow."""
    if name in ("losses", "methods", "models"):
        return importlib.import_module(f"tpgan.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'tpgan' has no attribute {name!r}")

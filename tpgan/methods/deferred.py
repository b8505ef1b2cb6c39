"""Modules that load TensorFlow, imported only when a method first uses them.

So a method's options and its networks can share a file, while --help still answers at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = [
    "calling",
    "detail",
    "geometry",
    "head_layers",
    "keras",
    "loader",
    "losses",
    "models",
    "tf",
    "tones",
    "trainer",
]


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self._module), name)


if TYPE_CHECKING:
    import keras
    import tensorflow as tf

    from data_pipeline.faces import geometry
    from data_pipeline.records import loader
    from tpgan import losses, models
    from tpgan.models import calling, detail, head_layers, tones
    from tpgan.steps import trainer
else:
    keras, tf = _Deferred("keras"), _Deferred("tensorflow")
    geometry = _Deferred("data_pipeline.faces.geometry")
    loader = _Deferred("data_pipeline.records.loader")
    losses, models = _Deferred("tpgan.losses"), _Deferred("tpgan.models")
    calling, tones = _Deferred("tpgan.models.calling"), _Deferred("tpgan.models.tones")
    detail, head_layers = _Deferred("tpgan.models.detail"), _Deferred("tpgan.models.head_layers")
    trainer = _Deferred("tpgan.steps.trainer")

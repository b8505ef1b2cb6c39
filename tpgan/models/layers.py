"""The few layers that Keras lacks."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from data_pipeline.alignment import SIZE
from data_pipeline.geometry import PATCHES

Tensor = Any
register = keras.saving.register_keras_serializable("tpgan")


@register
class MaxOut(keras.Layer):
    """The larger of the first and the second half of the channels: Light CNN's activation."""

    def call(self, x: Tensor) -> Tensor:
        return ops.maximum(*ops.split(x, 2, axis=-1))


@register
class Template(keras.Layer):
    """Lays the four patches on zero canvases at their frontal places, and takes the maximum."""

    def call(self, patches: Sequence[Tensor]) -> Tensor:
        canvases = [
            ops.pad(x, [(0, 0), _margins(p.top, p.height), _margins(p.left, p.width), (0, 0)])
            for x, p in zip(patches, PATCHES.values(), strict=True)
        ]
        return ops.maximum(ops.maximum(*canvases[:2]), ops.maximum(*canvases[2:]))


def _margins(start: int, length: int) -> tuple[int, int]:
    return start, SIZE - start - length


@register
class NoiseDropout(keras.Layer):
    """Dropout that reads its coin flips from an input, so that a step can be repeated exactly.

    The second input is uniform in [0, 1), and has as many values as the first.
    """

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.rate = rate

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        x, noise = inputs
        if not training:
            return x
        kept = ops.reshape(noise, (-1, *x.shape[1:])) >= self.rate
        return x * ops.cast(kept, x.dtype) / (1 - self.rate)

    def get_config(self) -> dict[str, Any]:
        config = {**super().get_config(), "rate": self.rate}
        config.pop("autocast", None)
        return config

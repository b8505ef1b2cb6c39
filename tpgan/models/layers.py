"""The few layers that Keras lacks."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from data_pipeline.faces.alignment import SIZE
from data_pipeline.faces.geometry import PATCHES

Tensor = Any
register = keras.saving.register_keras_serializable("tpgan")


class Float32Layer(keras.Layer):
    """Computes in float32 under any policy: 16 bits are too coarse for coordinates and colours."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})


@register
class MaxOut(keras.Layer):
    """The larger of the first and the second half of the channels: Light CNN's activation."""

    def call(self, x: Tensor) -> Tensor:
        return ops.maximum(*ops.split(x, 2, axis=-1))


@register
class Template(keras.Layer):
    """Lays the four patches on zero canvases at their frontal places, and takes the maximum."""

    def call(self, patches: Sequence[Tensor]) -> Tensor:
        # The canvases cover only the box around the patches, under half of the image.
        places = np.array([(p.top, p.left, p.height, p.width) for p in PATCHES.values()])
        starts, ends = places[:, :2], places[:, :2] + places[:, 2:]
        first, last = starts.min(0), ends.max(0)
        a, b, c, d = (_framed(*x) for x in zip(patches, starts - first, last - ends, strict=True))
        return _framed(ops.maximum(ops.maximum(a, b), ops.maximum(c, d)), first, SIZE - last)


def _framed(x: Tensor, top_left: np.ndarray, bottom_right: np.ndarray) -> Tensor:
    return ops.pad(x, [(0, 0), *zip(top_left.tolist(), bottom_right.tolist(), strict=True), (0, 0)])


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

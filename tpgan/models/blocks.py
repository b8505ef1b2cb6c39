"""Named building blocks: a linear map, a normalization, an activation.

The initializers, the slope of 0.2 and batch norm's settings are those of the TP-GAN authors' code.
"""

import dataclasses
from collections.abc import Callable
from typing import Literal

import keras
from keras import initializers, layers

from tpgan.models.layers import Tensor

NORM_EPSILON = 1e-5
Activation = Literal["leaky", "relu", "none"]


@dataclasses.dataclass(frozen=True)
class Blocks:
    """Makes a network's layers in one style. `replace` gives a variation of it."""

    norm: str = "batch"  # or instance, or none
    activation: Activation = "leaky"
    bias: bool = True
    padding: str = "same"
    prefix: str = ""
    initializer: str = ""  # the name of a Keras initializer to use in place of the papers'
    reuse: Callable[[keras.Layer], keras.Layer] = lambda layer: layer

    def replace(self, **changes: object) -> Blocks:
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def conv(self, x: Tensor, name: str, filters: int, kernel: int = 3, stride: int = 1) -> Tensor:
        start = initializers.TruncatedNormal(stddev=0.02)
        return self._block(x, name, layers.Conv2D, start, filters, kernel, stride)

    def deconv(
        self, x: Tensor, name: str, filters: int, kernel: int = 3, stride: int = 2
    ) -> Tensor:
        start = initializers.RandomNormal(stddev=0.02)
        return self._block(x, name, layers.Conv2DTranspose, start, filters, kernel, stride)

    def _block(
        self, x: Tensor, name: str, kind: type, start: initializers.Initializer, *sizes: int
    ) -> Tensor:
        bias, start = self.bias, initializers.get(self.initializer or start)
        full_name = self.prefix + name
        linear = kind(*sizes, self.padding, use_bias=bias, kernel_initializer=start, name=full_name)
        x = self.reuse(linear)(x)
        if self.norm in ("batch", "instance"):
            x = self.reuse(_normalization(self.norm, f"{full_name}_norm"))(x)
        return self.activate(x, name)

    def activate(self, x: Tensor, name: str) -> Tensor:
        name = f"{self.prefix}{name}_{self.activation}"
        if self.activation == "leaky":
            return layers.LeakyReLU(0.2, name=name)(x)
        return layers.Activation("relu", name=name)(x) if self.activation == "relu" else x

    def residual(self, x: Tensor, name: str, kernel: int = 3, count: int = 1) -> Tensor:
        for block in (f"{name}_res{number}" for number in range(count)):
            y = self.conv(x, f"{block}a", x.shape[-1], kernel)
            y = self.replace(activation="none").conv(y, f"{block}b", x.shape[-1], kernel)
            x = self.activate(layers.Add(name=f"{self.prefix}{block}_add")([x, y]), block)
        return x

    def join(self, name: str, *parts: Tensor) -> Tensor:
        if len(parts) == 1:
            return parts[0]
        return layers.Concatenate(name=f"{self.prefix}{name}_input")(list(parts))

    def rgb(self, x: Tensor, name: str) -> Tensor:
        x = self.replace(norm="none", activation="none").conv(x, name, 3)
        return to_image(x, self.prefix + name)


def _normalization(norm: str, name: str) -> keras.Layer:
    if norm == "batch":
        return layers.BatchNormalization(
            momentum=0.9, epsilon=NORM_EPSILON, synchronized=True, name=name
        )
    scale = initializers.RandomNormal(1, 0.02)
    return layers.GroupNormalization(-1, epsilon=NORM_EPSILON, gamma_initializer=scale, name=name)


def dense(x: Tensor, name: str, units: int, **options: str) -> Tensor:
    kernel, bias = initializers.RandomNormal(stddev=0.02), initializers.Constant(0.1)
    layer = layers.Dense(
        units, kernel_initializer=kernel, bias_initializer=bias, name=name, **options
    )
    return layer(x)


def signed(image: Tensor, name: str) -> Tensor:
    """The networks work in [-1, 1] inside."""
    return layers.Rescaling(2, -1, name=f"{name}_signed")(image)


def to_image(x: Tensor, name: str) -> Tensor:
    """In float32, because bfloat16 cannot tell all 256 levels apart."""
    x = layers.Activation("tanh", dtype="float32", name=f"{name}_tanh")(x)
    return layers.Rescaling(0.5, 0.5, dtype="float32", name=f"{name}_image")(x)

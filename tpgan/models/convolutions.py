"""Keras's convolutions, by faster routes while they train on a CPU. The weights are the same."""

import keras
import numpy as np
import tensorflow as tf

from tpgan.models import spectral
from tpgan.models.layers import Tensor, register


@register
class Conv(keras.layers.Conv2D):
    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if training and _on_cpu():
            if _is_deep(self.compute_output_shape(inputs.shape)):
                return _biased(self, _convolve_deep(self, inputs, transposed=False))
            size, _, *channels = self.kernel.shape
            # With a smaller kernel or fewer channels, the transforms cost what they save.
            if size in (5, 7) and min(channels) >= 64 and self.strides == (1, 1):
                return _biased(self, spectral.convolve(inputs, tf.convert_to_tensor(self.kernel)))
        return super().call(inputs)


@register
class Deconv(keras.layers.Conv2DTranspose):
    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not (training and _on_cpu()):
            return super().call(inputs)
        if _is_deep(inputs.shape):
            return _biased(self, _convolve_deep(self, inputs, transposed=True))
        outputs = keras.ops.conv_transpose(inputs, self.kernel, self.strides, self.padding)
        return _biased(self, outputs)


def _on_cpu() -> bool:
    return not tf.config.get_visible_devices("GPU")


def _is_deep(shape: tuple[int, ...]) -> bool:
    _, height, width, channels = shape
    return height * width <= channels


def _biased(layer: keras.Layer, x: Tensor) -> Tensor:
    """Not `bias_add`: on a CPU it sums its gradient in bfloat16, and can lose most of it."""
    return x + tf.convert_to_tensor(layer.bias) if layer.use_bias else x


def _convolve_deep(layer: keras.Layer, inputs: Tensor, transposed: bool) -> Tensor:
    """The kernel's gradient is one matrix product. TensorFlow's own mostly rearranges weights."""
    strides, padding = [1, *layer.strides, 1], layer.padding.upper()
    fine_shape = (layer.compute_output_shape(inputs.shape) if transposed else inputs.shape)[1:]

    def down(fine: Tensor, kernel: Tensor) -> Tensor:
        return tf.nn.conv2d(fine, kernel, strides, padding)

    def up(coarse: Tensor, kernel: Tensor) -> Tensor:
        shape = keras.ops.shape(coarse)[0], *fine_shape
        return tf.nn.conv2d_transpose(coarse, kernel, shape, strides, padding)

    forward, backward = (up, down) if transposed else (down, up)

    @tf.custom_gradient
    def convolve(x: Tensor, kernel: Tensor) -> tuple[Tensor, object]:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            fine, coarse = (upstream, x) if transposed else (x, upstream)
            windows = _windows(fine, coarse.shape[1:3], layer.kernel_size[0], strides[1])
            product = tf.matmul(windows, tf.reshape(coarse, (-1, coarse.shape[-1])), True)
            return backward(upstream, kernel), tf.reshape(product, kernel.shape)

        return forward(x, kernel), gradients

    return convolve(inputs, tf.convert_to_tensor(layer.kernel))


def _windows(x: Tensor, counts: tuple[int, int], size: int, stride: int) -> Tensor:
    """A row for each place of the kernel. `extract_patches` is several times slower."""
    spare = np.maximum((np.array(counts) - 1) * stride + size - x.shape[1:3], 0)
    x = tf.pad(x, [(0, 0), *((n // 2, n - n // 2) for n in spare), (0, 0)])
    _, height, width, channels = x.shape
    pixels = np.arange(height * width).reshape(height, width)
    places = np.lib.stride_tricks.sliding_window_view(pixels, (size, size))[::stride, ::stride]
    windows = tf.gather(tf.reshape(x, (-1, height * width, channels)), places.ravel(), axis=1)
    return tf.reshape(windows, (-1, size * size * channels))

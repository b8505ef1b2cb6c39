"""Keras's convolutions, by routes that train faster on a CPU."""

import keras
import numpy as np
import tensorflow as tf

from tpgan.kernels import spectral
from tpgan.models.layers import Tensor, register

# With a smaller kernel or fewer channels, the spectral transforms cost what they save.
_SPECTRAL_SIZES, _SPECTRAL_MIN_CHANNELS = (5, 7), 64


@register
class Conv(keras.layers.Conv2D):
    def call(self, inputs: Tensor) -> Tensor:
        if _is_plain(self, inputs):
            if _is_deep(self.compute_output_shape(inputs.shape)):
                return _finish(self, _convolve_deep(self, inputs, transposed=False))
            size, _, *channels = self.kernel.shape
            is_large = size in _SPECTRAL_SIZES and min(channels) >= _SPECTRAL_MIN_CHANNELS
            if is_large and (self.strides, self.padding) == ((1, 1), "same"):
                return _finish(self, spectral.convolve(inputs, tf.convert_to_tensor(self.kernel)))
        return super().call(inputs)


@register
class Deconv(keras.layers.Conv2DTranspose):
    def call(self, inputs: Tensor) -> Tensor:
        if not _is_plain(self, inputs):
            return super().call(inputs)
        if _is_deep(inputs.shape) and self.padding == "same":
            return _finish(self, _convolve_deep(self, inputs, transposed=True))
        outputs = keras.ops.conv_transpose(inputs, self.kernel, self.strides, self.padding)
        return _finish(self, outputs)


def _is_plain(layer: keras.Layer, inputs: Tensor) -> bool:
    """Whether the layer uses only the options that our routes implement."""
    return (
        len({*layer.kernel_size}) == len({*layer.strides}) == 1
        and (layer.dilation_rate, layer.data_format) == ((1, 1), "channels_last")
        and getattr(layer, "groups", 1) == 1
        and getattr(layer, "output_padding", None) is None
        and None not in inputs.shape[1:]
    )


def _is_deep(shape: tuple[int, ...]) -> bool:
    _, height, width, channels = shape
    return height * width <= channels


def _finish(layer: keras.Layer, x: Tensor) -> Tensor:
    # Not `bias_add`: on a CPU it sums its gradient in bfloat16, and can lose most of it.
    return layer.activation(x + tf.convert_to_tensor(layer.bias) if layer.use_bias else x)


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

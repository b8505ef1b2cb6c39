"""A convolution with a large kernel, in about a third of the multiplications.

Strips of rows are taken to the frequency domain, where the kernel is one row high. A complex
product costs three real ones, as three cosines 60 degrees apart. Unlike Winograd's, this
transform is well conditioned, so it suits bfloat16.
"""

import numpy as np
import tensorflow as tf

_STRIP = 16  # output rows


def _transforms(height: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the input's rows, the kernel's and the output's. The first axis is the cosine."""
    length = _STRIP + size - 1
    frequencies = np.arange(1, length, 2) * np.pi / length
    speed, phase = (x.reshape(-1, 1, 1) for x in np.meshgrid(frequencies, np.radians([0, 60, 120])))
    written = np.arange(height) - np.arange(0, height, _STRIP)[:, None]  # a row's place in a strip
    read = written + size // 2
    inward = np.cos(phase + speed * read) * ((read >= 0) & (read < length))
    taps = np.cos(phase - speed * np.arange(size))
    outward = np.cos(2 * phase + speed * written) * ((written >= 0) & (written < _STRIP))
    return inward, taps, outward / length * 8 / 3


def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`tf.nn.conv2d(x, kernel, 1, "SAME")`, for a kernel of an odd size."""
    (_, height, width, _), (size, _, channels, filters) = x.shape, kernel.shape
    inward, taps, outward = (
        tf.constant(m.reshape(-1, m.shape[-1]), x.dtype) for m in _transforms(height, size)
    )
    spectra = inward @ tf.reshape(tf.transpose(x, [1, 0, 2, 3]), (height, -1))
    kernels = taps @ tf.reshape(kernel, (size, -1))
    count = taps.shape[0]
    pairs = zip(
        tf.split(tf.reshape(spectra, (-1, 1, width, channels)), count),
        tf.split(tf.reshape(kernels, (count, size, channels, filters)), count),
        strict=True,
    )
    products = tf.concat([tf.nn.conv2d(*pair, 1, "SAME") for pair in pairs], 0)
    rows = tf.matmul(outward, tf.reshape(products, (outward.shape[0], -1)), transpose_a=True)
    return tf.transpose(tf.reshape(rows, (height, -1, width, filters)), [1, 0, 2, 3])

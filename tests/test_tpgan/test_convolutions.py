"""The fast convolutions against Keras's own."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import signal

from tpgan.hardware import choose_precision
from tpgan.kernels import spectral
from tpgan.kernels.convolutions import Conv, Deconv

CASES = [
    (Conv, (2, 4, 5, 3), (24, 3, 1, "same"), "MatMul"),
    (Conv, (2, 4, 4, 3), (24, 2, 1, "same"), "MatMul"),
    (Conv, (2, 5, 6, 3), (24, 3, 2, "same"), "MatMul"),
    (Conv, (1, 2, 2, 3), (24, 4, 2, "same"), "MatMul"),
    (Conv, (2, 7, 6, 3), (24, 4, 1, "valid"), "MatMul"),
    (Deconv, (2, 4, 5, 24), (3, 3, 2, "same"), "MatMul"),
    (Deconv, (2, 1, 1, 24), (3, 4, 2, "same"), "MatMul"),
    (Deconv, (2, 4, 4, 24), (3, 3, 4, "same"), "MatMul"),
    (Deconv, (2, 64, 64, 4), (3, 4, 2, "same"), "AddV2"),
    (Conv, (2, 128, 128, 4), (3, 3, 1, "same"), "BiasAdd"),
    (Conv, (2, 32, 9, 65), (64, 5, 1, "same"), "Split"),
    (Conv, (2, 21, 9, 64), (66, 7, 1, "same"), "Split"),
    (Conv, (2, 21, 9, 64), (64, 5, 1, "valid"), "BiasAdd"),
    (Conv, (2, 4, 5, 3), (24, (3, 1), (1, 2), "same"), "BiasAdd"),
    (Conv, (2, 4, 5, 3), (24, 3, 1, "same", None, 2), "BiasAdd"),
    (Deconv, (2, 4, 4, 24), (3, 3, 2, "valid"), "AddV2"),
    (Deconv, (2, 4, 4, 24), (3, 3, 2, "valid", 1), "BiasAdd"),
]


@pytest.mark.parametrize(("precision", "error"), [("float32", 1e-5), ("auto", 0.02)])
@pytest.mark.parametrize(("kind", "shape", "arguments", "route"), CASES)
def test_outputs_and_gradients_match_keras(kind, shape, arguments, route, precision, error):
    x = tf.random.stateless_normal(shape, (0, 0))
    start = keras.initializers.RandomNormal(seed=0)

    @tf.function(autograph=False)
    def both_ways(layer, **options):
        y = tf.cast(layer(x, **options), tf.float32)
        upstream = tf.random.stateless_normal(y.shape, (1, 1), mean=0.1)
        return [y, *tf.gradients(y, [x, layer.kernel.value, layer.bias.value], upstream)]

    ours, stock = (
        make(
            *arguments,
            activation="tanh",
            kernel_initializer=start,
            bias_initializer=start,
            dtype=dtype,
        )
        for make, dtype in ((kind, choose_precision(precision)), (kind.__base__, "float32"))
    )
    ours.build(shape)
    stock.build(shape)
    fast = both_ways.get_concrete_function(ours)
    assert route in {op.type for op in fast.graph.get_operations()}
    for result, expected in zip(fast(), both_ways(stock), strict=True):
        assert np.linalg.norm(result - expected) < error * np.linalg.norm(expected)


@pytest.mark.parametrize("seed", range(5))
def test_spectral_convolution_matches_scipy(seed):
    random = np.random.default_rng(seed)
    image = random.normal(size=random.integers(1, 50, 2))
    kernel = random.normal(size=[random.choice([3, 5, 7])] * 2)
    ours = spectral.convolve(
        tf.constant(image[None, :, :, None]), tf.constant(kernel[:, :, None, None])
    )
    np.testing.assert_allclose(
        ours[0, :, :, 0], signal.correlate2d(image, kernel, "same"), atol=1e-9
    )

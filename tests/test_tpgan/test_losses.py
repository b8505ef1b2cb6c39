import numpy as np
import pytest
import scipy.ndimage
import scipy.special
import tensorflow as tf

from tpgan import losses

A, B = np.random.default_rng(0).random((2, 2, 128, 128, 3), np.float32)


def pooled(x, factor):
    return x.reshape(2, -1, factor, x.shape[2] // factor, factor, 3).mean((2, 4))


def asymmetry(x):
    return np.abs(x - x[:, :, ::-1]).mean()


def symmetry(x):
    box = scipy.ndimage.convolve(x, np.ones((1, 3, 3, 1)), mode="constant")
    return asymmetry(x) + asymmetry(9 * x - box)


def steps(x):
    return [np.abs(np.diff(x, axis=axis)) for axis in (1, 2)]


def check(ours, expected):
    np.testing.assert_allclose(ours, expected, rtol=1e-4)


def test_pixels():
    check(losses.l1(A, B), np.abs(A - B).mean())
    check(losses.downsample(A, 32), pooled(A, 4))


def test_symmetry():
    check(losses.symmetry(A), symmetry(A))
    small, smaller = pooled(B, 2), pooled(B, 4)
    expected = (
        0.0375 * asymmetry(pooled(A, 2))
        + 0.01875 * symmetry(small)
        + 0.00703125 * symmetry(smaller)
    )
    check(0.3 * losses.official_symmetry(A, small, smaller), expected)


def test_symmetry_pulls_only_the_hidden_half():
    image = tf.Variable(A)
    with tf.GradientTape() as tape:
        loss = losses.symmetry(image)
    left, right = np.split(tape.gradient(loss, image).numpy(), 2, axis=2)
    assert not left.any()
    assert (right != 0).mean() > 0.7


def test_total_variation():
    check(losses.total_variation(A), sum(x.mean() for x in steps(A)))


@pytest.mark.parametrize("power", [1, 2])
def test_gradient_difference(power):
    expected = sum((np.abs(a - b) ** power).mean() for a, b in zip(steps(A), steps(B), strict=True))
    check(losses.gradient_difference(A, B, power), expected)


@pytest.mark.parametrize("label", [0, 0.9, 1])
def test_adversarial(label):
    p = scipy.special.expit(logits := 8 * A - 4)
    check(
        losses.adversarial(logits, label), -np.mean(label * np.log(p) + (1 - label) * np.log(1 - p))
    )


def test_cross_entropy():
    logits = A[0, :3, :5, 0]
    check(
        losses.cross_entropy(logits, [4, 0, 2]),
        -scipy.special.log_softmax(logits, 1)[range(3), [4, 0, 2]].mean(),
    )


def test_identity_preserving():
    ours = losses.identity_preserving(
        {"map": A, "embedding": A[0]}, {"map": B, "embedding": B[0]}, {"map": 64, "embedding": 1}
    )
    check(ours, 64 * np.abs(A - B).mean() + np.abs(A[0] - B[0]).mean())

"""The loss terms of both papers, as means over a batch of images [B, H, W, C]."""

from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf
from tensorflow import Tensor


def l1(a: Tensor, b: Tensor) -> Tensor:
    return tf.reduce_mean(tf.abs(tf.cast(a, tf.float32) - tf.cast(b, tf.float32)))


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Within each sample, and then over the batch. A sample with no weight counts as 0."""
    axes = tuple(range(1, len(values.shape)))
    totals = tf.reduce_mean(weights, axes) + 1e-3
    return tf.reduce_mean(tf.reduce_mean(values * weights, axes) / totals)


def downsample(images: Tensor, size: int) -> Tensor:
    factor = images.shape[1] // size
    return tf.nn.avg_pool2d(images, factor, factor, "VALID")


def _filter(images: Tensor, kernel: list[list[int]], padding: str = "VALID") -> Tensor:
    """Filters each channel. On a CPU its gradient is many times faster than that of slices."""
    diagonal = np.multiply.outer(kernel, np.eye(images.shape[-1]))
    return tf.nn.conv2d(images, diagonal.astype(np.float32), 1, padding)


def laplacian(images: Tensor) -> Tensor:
    return _filter(images, [[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]], "SAME")


def asymmetry(images: Tensor, one_sided: bool = True) -> Tensor:
    """L1 between the halves. One-sided, it pulls only the hidden right half towards the left."""
    left, right = tf.split(images, 2, axis=2)
    return l1(tf.stop_gradient(left) if one_sided else left, tf.reverse(right, [2]))


def symmetry(images: Tensor) -> Tensor:
    """TP-GAN's, in pixel and in Laplacian space."""
    left, right = tf.split(images, 2, axis=2)
    # Stopped here, because the Laplacian reaches one pixel across the midline.
    images = tf.concat([tf.stop_gradient(left), right], axis=2)
    return asymmetry(images) + asymmetry(laplacian(images))


def official_symmetry(image_128: Tensor, image_64: Tensor, image_32: Tensor) -> Tensor:
    """The authors' sums over three scales, as weights on means."""
    pooled = asymmetry(downsample(image_128, 64))
    return pooled / 8 + symmetry(image_64) / 16 + symmetry(image_32) * 1.5 / 64


def _steps(images: Tensor) -> tuple[Tensor, Tensor]:
    return tf.abs(_filter(images, [[-1], [1]])), tf.abs(_filter(images, [[-1, 1]]))


def total_variation(images: Tensor) -> Tensor:
    return tf.add_n([tf.reduce_mean(steps) for steps in _steps(images)])


def gradient_difference(images: Tensor, targets: Tensor, power: int = 1) -> Tensor:
    pairs = zip(_steps(images), _steps(targets), strict=True)
    return tf.add_n([tf.reduce_mean(tf.abs(ours - theirs) ** power) for ours, theirs in pairs])


def adversarial(logits: Tensor, label: float) -> Tensor:
    logits = tf.cast(logits, tf.float32)
    labels = tf.fill(tf.shape(logits), float(label))
    return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits))


def least_squares(scores: Tensor, label: float) -> Tensor:
    return tf.reduce_mean(tf.square(tf.cast(scores, tf.float32) - label))


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    return tf.reduce_mean(weights * tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def identity_preserving(
    features: Mapping[str, Tensor], targets: Mapping[str, Tensor], scales: Mapping[str, float]
) -> Tensor:
    """L1 on an identity network's last two layers, each at its own scale."""
    return tf.add_n(
        [scale * l1(features[n], tf.stop_gradient(targets[n])) for n, scale in scales.items()]
    )


def perceptual(
    features: Mapping[str, Tensor], targets: Mapping[str, Tensor], layers: Sequence[str]
) -> Tensor:
    """The mean over `layers` of L1, as a share of the size of each sample's own target."""

    def shares(name: str) -> Tensor:
        ours, target = (tf.cast(x[name], tf.float32) for x in (features, targets))
        axes = tuple(range(1, len(target.shape)))
        return tf.reduce_mean(tf.abs(ours - target), axes) / tf.reduce_mean(tf.abs(target), axes)

    return tf.reduce_mean(tf.add_n([*map(shares, layers)])) / len(layers)

"""Keras's normalisation layers on TensorFlow's fused kernel: the same numbers, sooner."""

import keras
import tensorflow as tf

from tpgan.models.layers import Tensor, register

_LANES = 16  # on a CPU the kernel is ten times slower unless this divides the channels


def _normalise(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> list[Tensor]:
    """The output, the mean and the unbiased variance."""
    channels = x.shape[-1]
    if spare := -(channels or 0) % _LANES:
        zeros = tf.zeros((*keras.ops.shape(x)[:3], spare), x.dtype)
        padded = [tf.concat([x, zeros], -1), *(tf.pad(w, [[0, spare]]) for w in (gamma, beta))]
        return [tf.split(y, [channels, spare], -1)[0] for y in _normalise(*padded, epsilon)]
    return tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma, offset=beta, mean=[], variance=[], epsilon=epsilon
    )[:3]


@register
class BatchNorm(keras.layers.BatchNormalization):
    def call(self, inputs: Tensor, training: bool = False, mask: None = None) -> Tensor:
        if (
            not (training and self.trainable)
            or tf.distribute.get_strategy().num_replicas_in_sync > 1
        ):
            return super().call(inputs, training=training)
        y, mean, variance = _normalise(inputs, self.gamma.value, self.beta.value, self.epsilon)
        count = tf.cast(tf.size(inputs) // inputs.shape[-1], tf.float32)
        variance *= (count - 1) / count  # the kernel's is the unbiased estimate
        for moving, value in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(moving * self.momentum + value * (1 - self.momentum))
        return y


@register
class InstanceNorm(keras.layers.GroupNormalization):
    """For groups=-1. Every image's channels become channels of one image."""

    def call(self, inputs: Tensor) -> Tensor:
        batch, height, width, channels = keras.ops.shape(inputs)
        merged = tf.reshape(tf.transpose(inputs, [1, 2, 0, 3]), [1, height, width, -1])
        gamma, beta = (tf.tile(w.value, [batch]) for w in (self.gamma, self.beta))
        y = _normalise(merged, *(tf.cast(w, tf.float32) for w in (gamma, beta)), self.epsilon)[0]
        return tf.transpose(tf.reshape(y, [height, width, batch, channels]), [2, 0, 1, 3])

"""Keras's batch norm on TensorFlow's fused kernel: the same numbers, sooner."""

import keras
import tensorflow as tf

from tpgan.models.layers import Tensor, register

_LANES = 16  # on a CPU the kernel is ten times slower unless this divides the channels


def _normalize(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> list[Tensor]:
    """The output, the mean and the unbiased variance."""
    channels = x.shape[-1]
    if spare := -(channels or 0) % _LANES:
        zeros = tf.zeros((*keras.ops.shape(x)[:3], spare), x.dtype)
        gamma, beta = (tf.pad(w, [[0, spare]]) for w in (gamma, beta))
        padded = _normalize(tf.concat([x, zeros], -1), gamma, beta, epsilon)
        return [tf.split(y, [channels, spare], -1)[0] for y in padded]
    return tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma, offset=beta, mean=[], variance=[], epsilon=epsilon
    )[:3]


def _by_channel(x: Tensor) -> Tensor:
    """The mean, in two stages: one long float32 sum loses three digits."""
    return tf.reduce_mean(tf.reduce_mean(x, 1), (0, 1))


@register
class BatchNorm(keras.layers.BatchNormalization):
    """Always synchronized: on several replicas it uses the statistics of the global batch."""

    def call(self, inputs: Tensor, training: bool = False, mask: None = None) -> Tensor:
        is_plain = inputs.shape.rank == 4 and self.axis in (-1, 3) and self.scale and self.center
        if not (training and self.trainable and is_plain):
            return super().call(inputs)
        alone = tf.distribute.get_strategy().num_replicas_in_sync == 1
        y, *statistics = self._alone(inputs) if alone else self._together(inputs)
        for moving, value in zip((self.moving_mean, self.moving_variance), statistics, strict=True):
            change = (value - moving.value) * (1 - self.momentum)
            tf.raw_ops.AssignAddVariableOp(resource=moving.value.handle, value=change)
        return y

    def _alone(self, x: Tensor) -> list[Tensor]:
        y, mean, unbiased = _normalize(x, self.gamma.value, self.beta.value, self.epsilon)
        batch, height, width, _ = keras.ops.shape(x)
        return [y, mean, unbiased * tf.cast(1 - 1 / (batch * height * width), tf.float32)]

    def _together(self, inputs: Tensor) -> list[Tensor]:
        """One exchange a layer, where Keras has three, and no squares of large means."""
        x, replica = tf.cast(inputs, tf.float32), tf.distribute.get_replica_context()
        mean = _by_channel(x)
        own = tf.stack([mean, _by_channel(tf.square(x - mean))])
        slot = tf.one_hot(replica.replica_id_in_sync_group, replica.num_replicas_in_sync)
        means, variances = tf.unstack(replica.all_reduce("SUM", own[..., None] * slot))
        mean = tf.reduce_mean(means, 1)
        variance = tf.reduce_mean(variances + tf.square(means - mean[:, None]), 1)
        scale = self.gamma.value * tf.math.rsqrt(variance + self.epsilon)
        return [tf.cast((x - mean) * scale + self.beta.value, inputs.dtype), mean, variance]

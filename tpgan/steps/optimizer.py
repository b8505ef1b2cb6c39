"""Adam and Muon, with loss scaling.

Each replica applies the summed gradients to its own copy of the variables, with no `merge_call`
and no branch. Keras's optimizers need both in float16, which XLA cannot compile on a GPU.
"""

from collections.abc import Mapping
from typing import NamedTuple

import keras
import tensorflow as tf

from tpgan.config import OptimizerOptions

_EPSILON = 1e-8  # as in the TP-GAN authors' code
_FIRST_LOSS_SCALE, _STEPS_TO_DOUBLE_IT = 2.0**15, 2000  # as in Keras's LossScaleOptimizer


def assign(variable: tf.Variable, value: tf.Tensor) -> None:
    """Sets this replica's copy alone."""
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)


class Update(NamedTuple):
    rate: tf.Tensor
    count: tf.Tensor  # of updates so far, this one included
    applies: tf.Tensor  # false after an overflow in float16, when nothing may change


class Adam:
    """Updates some named variables, each once however many names it has."""

    def __init__(
        self, variables: Mapping[str, keras.Variable], options: OptimizerOptions, compute_dtype: str
    ) -> None:
        first_names = {id(variable): name for name, variable in reversed(list(variables.items()))}
        self._variables = {n: x.value for n, x in variables.items() if first_names[id(x)] == n}
        self._betas, self._compute_dtype = (options.beta_1, options.beta_2), compute_dtype
        self._rate = _variable(options.learning_rate)
        self.state = {"iterations": _variable(tf.constant(0, tf.int64))}  # what a checkpoint holds
        for name, variable in self._variables.items():
            for moment in ("momentum", "velocity"):
                self.state[f"{name}/{moment}"] = _variable(tf.zeros(variable.shape))
        if compute_dtype == "float16":
            self.state["loss_scale/scale"] = _variable(_FIRST_LOSS_SCALE)
            self.state["loss_scale/steps"] = _variable(tf.constant(0, tf.int64))

    @property
    def learning_rate(self) -> tf.Variable:
        """Before any decay. Keras's callbacks read and set it."""
        return self._rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._rate.assign(rate)

    def minimize(self, loss: tf.Tensor, decay: tf.Tensor, tape: tf.GradientTape | None) -> None:
        """One update, at `decay` times the rate. Only eager execution needs a `tape`."""
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        scale = self.state.get("loss_scale/scale")
        gradients = self._gradients(loss, (1.0 if scale is None else scale) / replicas, tape)
        if replicas > 1:
            gradients = tf.distribute.get_replica_context().all_reduce("SUM", gradients)
        finite = tf.constant(True)
        if scale is not None:
            finite = tf.reduce_all(
                [tf.reduce_all(tf.math.is_finite(x)) for x in gradients.values()]
            )
            gradients = {name: tf.where(finite, x / scale, 0.0) for name, x in gradients.items()}
            self._adapt_loss_scale(finite)
        count = self.state["iterations"] + 1
        assign(self.state["iterations"], tf.where(finite, count, count - 1))
        rate = tf.where(finite, self._rate * decay, 0.0)
        self.apply(gradients, Update(rate, tf.cast(count, tf.float32), finite))

    def _gradients(
        self, loss: tf.Tensor, factor: tf.Tensor, tape: tf.GradientTape | None
    ) -> dict[str, tf.Tensor]:
        variables, factor = list(self._variables.values()), tf.convert_to_tensor(factor)
        if tape:
            with tape.stop_recording():
                gradients = tape.gradient(loss, variables, factor)
        else:
            # A tape would add several terms at once, in an order that changes from run to run.
            in_pairs = tf.AggregationMethod.EXPERIMENTAL_TREE
            handles = [variable.handle for variable in variables]
            gradients = tf.gradients(loss, handles, factor, aggregation_method=in_pairs)
        # The identity gives the sum for a reused variable a device, which the all-reduce needs.
        pairs = zip(self._variables, gradients, strict=True)
        return {name: tf.identity(tf.convert_to_tensor(x)) for name, x in pairs if x is not None}

    def _adapt_loss_scale(self, finite: tf.Tensor) -> None:
        scale, steps = self.state["loss_scale/scale"], self.state["loss_scale/steps"]
        due = steps + 1 >= _STEPS_TO_DOUBLE_IT
        assign(scale, scale * tf.where(finite, tf.where(due, 2.0, 1.0), 0.5))
        assign(steps, (steps + 1) * tf.cast(finite & ~due, tf.int64))

    def apply(self, gradients: Mapping[str, tf.Tensor], update: Update) -> None:
        settings = {"lr": update.rate, "epsilon": tf.constant(_EPSILON)}
        for name, beta in zip(("beta1", "beta2"), self._betas, strict=True):
            settings[name] = tf.where(update.applies, float(beta), 1.0)  # 1 keeps the moments
            settings[f"{name}_power"] = float(beta) ** update.count
        for name, gradient in gradients.items():
            m, v = (self.state[f"{name}/{moment}"].handle for moment in ("momentum", "velocity"))
            variable = self._variables[name].handle
            tf.raw_ops.ResourceApplyAdam(var=variable, m=m, v=v, grad=gradient, **settings)


class Muon(Adam):
    """Muon (Jordan et al., 2024) for the wide kernels, and Adam for the rest."""

    MOMENTUM, WEIGHT_DECAY, MIN_CHANNELS = 0.9, 0.1, 16

    def apply(self, gradients: Mapping[str, tf.Tensor], update: Update) -> None:
        wide = [
            n
            for n, x in gradients.items()
            if len(x.shape) > 1 and min(x.shape[-2:]) >= self.MIN_CHANNELS
        ]
        super().apply({name: x for name, x in gradients.items() if name not in wide}, update)
        for name in wide:
            gradient, variable = gradients[name], self._variables[name]
            momentum = self.state[f"{name}/momentum"]
            velocity = gradient + tf.where(update.applies, self.MOMENTUM, 1.0) * momentum
            assign(momentum, velocity)
            nesterov = tf.reshape(gradient + self.MOMENTUM * velocity, (-1, variable.shape[-1]))
            size = 0.2 * max(nesterov.shape) ** 0.5  # as large as Adam's step, so they share a rate
            step = size * tf.reshape(orthogonalize(nesterov, self._compute_dtype), variable.shape)
            change = update.rate * (step + self.WEIGHT_DECAY * variable)
            tf.raw_ops.AssignSubVariableOp(resource=variable.handle, value=change)


def orthogonalize(matrix: tf.Tensor, dtype: str) -> tf.Tensor:
    """The matrix with its singular values near 1, by Muon's five Newton-Schulz steps."""
    if matrix.shape[0] < matrix.shape[1]:  # the Gram matrix should be the smaller of the two
        return tf.transpose(orthogonalize(tf.transpose(matrix), dtype))
    x = tf.cast(tf.nn.l2_normalize(matrix, epsilon=1e-24), dtype)
    for _ in range(5):
        gram = tf.matmul(x, x, transpose_a=True)
        x @= 3.4445 * tf.eye(x.shape[1], dtype=x.dtype) - 4.775 * gram + 2.0315 * gram @ gram
    return tf.cast(x, tf.float32)


def _variable(value: object) -> tf.Variable:
    return tf.Variable(value, trainable=False)


OPTIMIZERS = {"adam": Adam, "muon": Muon}

"""Adam with one fused kernel per variable, Muon, and loss scaling that suits several replicas."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tpgan.config import TrainConfig

_MOMENTUM, _WEIGHT_DECAY = 0.9, 0.1  # Muon's


class FusedAdam(keras.optimizers.Adam):
    def _backend_update_step(self, grads: list, variables: list, learning_rate: Any) -> None:
        """Each replica applies the summed gradients to its own copy of the variables."""
        if tf.distribute.get_strategy().num_replicas_in_sync > 1:
            grads = tf.distribute.get_replica_context().all_reduce("SUM", grads)
        step = tf.cast(self.iterations + 1, tf.float32)
        settings = {"lr": learning_rate, "epsilon": self.epsilon}
        for name, beta in (("beta1", self.beta_1), ("beta2", self.beta_2)):
            settings |= {name: beta, f"{name}_power": beta**step}
        settings = {name: tf.convert_to_tensor(value) for name, value in settings.items()}
        for gradient, variable in zip(grads, variables, strict=True):
            self._update(gradient, variable, settings)

    def _update(self, gradient: tf.Tensor, variable: keras.Variable, settings: dict) -> None:
        index = self._get_variable_index(variable)
        state = variable, self._momentums[index], self._velocities[index]
        var, m, v = (x.value.handle for x in state)
        tf.raw_ops.ResourceApplyAdam(var=var, m=m, v=v, grad=gradient, **settings)


class Muon(FusedAdam):
    """Muon (Jordan et al., 2024) for the wide kernels, and Adam for the rest."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._precision = keras.config.dtype_policy().compute_dtype

    def _update(self, gradient: tf.Tensor, variable: keras.Variable, settings: dict) -> None:
        if len(variable.shape) < 2 or min(variable.shape[-2:]) < 16:
            super()._update(gradient, variable, settings)
            return
        momentum = self._momentums[self._get_variable_index(variable)].value
        velocity = gradient + _MOMENTUM * momentum
        tf.raw_ops.AssignVariableOp(resource=momentum.handle, value=velocity)
        direction = tf.reshape(gradient + _MOMENTUM * velocity, (-1, variable.shape[-1]))
        size = 0.2 * max(direction.shape) ** 0.5  # as large as Adam's step, so they share a rate
        step = size * tf.reshape(self._orthogonal(direction), variable.shape)
        change = settings["lr"] * (step + _WEIGHT_DECAY * variable.value)
        tf.raw_ops.AssignSubVariableOp(resource=variable.value.handle, value=change)

    def _orthogonal(self, matrix: tf.Tensor) -> tf.Tensor:
        """The matrix with its singular values near 1, by five Newton-Schulz steps."""
        x = tf.cast(tf.nn.l2_normalize(matrix, epsilon=1e-24), self._precision)
        for _ in range(5):
            gram = tf.matmul(x, x, transpose_a=True)
            x @= 3.4445 * tf.eye(x.shape[1], dtype=x.dtype) - 4.775 * gram + 2.0315 * gram @ gram
        return tf.cast(x, tf.float32)


class Optimizer:
    """Updates some named variables, each once however many names it has."""

    def __init__(
        self,
        variables: Mapping[str, keras.Variable],
        config: TrainConfig,
        scale_loss: bool,
    ) -> None:
        unique = {id(v): (name, v) for name, v in reversed(list(variables.items()))}
        self._variables = dict(reversed(unique.values()))
        kind = Muon if config.optimizer == "muon" else FusedAdam
        self.adam = kind(config.learning_rate, config.beta_1, config.beta_2, epsilon=1e-8)
        self.keras = keras.optimizers.LossScaleOptimizer(self.adam) if scale_loss else self.adam
        self.keras.build(list(self._variables.values()))

    def minimize(self, loss: tf.Tensor) -> None:
        """One update, inside a `tf.function`. Replicas' gradients are summed: each has a share."""
        variables = list(self._variables.values())
        gradients = tf.gradients(
            self.keras.scale_loss(loss / tf.distribute.get_strategy().num_replicas_in_sync),
            [variable.value.handle for variable in variables],
            # A tape would add several terms at once, in an order that changes from run to run.
            aggregation_method=tf.AggregationMethod.EXPERIMENTAL_TREE,
        )
        # The identity gives the sum for a reused variable a device, which the all-reduce needs.
        pairs = [
            (tf.identity(gradient), variable)
            for gradient, variable in zip(gradients, variables, strict=True)
            if gradient is not None
        ]
        gradients, variables = map(list, zip(*pairs, strict=True))
        if self.keras is not self.adam:
            gradients[0] += _overflow_anywhere(gradients)
        self.keras.apply(gradients, variables)

    def state(self) -> dict[str, keras.Variable]:
        state = {"iterations": self.adam._iterations}
        for name, variable in self._variables.items():
            index = self.adam._get_variable_index(variable)
            state[f"{name}/momentum"] = self.adam._momentums[index]
            state[f"{name}/velocity"] = self.adam._velocities[index]
        if self.keras is not self.adam:
            state["loss_scale/scale"] = self.keras.dynamic_scale
            state["loss_scale/steps"] = self.keras.step_counter
        return state


def _overflow_anywhere(gradients: Sequence[tf.Tensor]) -> tf.Tensor:
    """Zero, or NaN if any replica overflowed: Keras checks the first replica's gradients only."""
    mark = tf.add_n([tf.reduce_sum(gradient * 0) for gradient in gradients])
    return tf.distribute.get_replica_context().all_reduce("SUM", mark)

"""Keras's Adam with one fused kernel per variable, and loss scaling that suits several replicas."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tpgan.config import TrainConfig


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
            index = self._get_variable_index(variable)
            state = variable, self._momentums[index], self._velocities[index]
            var, m, v = (x.value.handle for x in state)
            tf.raw_ops.ResourceApplyAdam(var=var, m=m, v=v, grad=gradient, **settings)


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
        self.adam = FusedAdam(config.learning_rate, config.beta_1, config.beta_2, epsilon=1e-8)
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

"""The baseline's optimizer: stock Keras Adam in the place of ours."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from tpgan.config import OptimizerOptions
from tpgan.steps.optimizer import Adam, Update


class KerasAdam(Adam):
    def __init__(
        self, variables: Mapping[str, keras.Variable], options: OptimizerOptions, compute_dtype: str
    ) -> None:
        super().__init__(variables, options, compute_dtype)
        self._keras_variables = variables
        self._keras = keras.optimizers.Adam(
            options.learning_rate, options.beta_1, options.beta_2, epsilon=1e-8
        )
        self._keras.build([variables[name] for name in self._variables])
        self.state = {
            n: x for n, x in self.state.items() if not x.shape.rank
        }  # Keras has the moments

    def apply(self, gradients: Mapping[str, tf.Tensor], update: Update) -> None:
        self._keras.apply(list(gradients.values()), [self._keras_variables[x] for x in gradients])

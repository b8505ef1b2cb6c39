"""Convolutions whose output goes straight into a normalization, and what follows from that."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import layers

from tpgan import weights

Networks = Mapping[str, keras.Model]


def _is_per_channel_norm(layer: keras.Layer) -> bool:
    if isinstance(layer, layers.GroupNormalization):
        return layer.groups in (-1, layer.input.shape[-1])
    return isinstance(layer, layers.BatchNormalization) and layer.axis in (-1, 3)


def _normalized_convolutions(network: keras.Model) -> list[tuple[keras.Layer, keras.Layer]]:
    """Each linear convolution with a bias whose only reader is a norm layer, and that layer."""
    if not isinstance(network, keras.Function) or not any(
        map(_is_per_channel_norm, network.layers)
    ):
        return []
    calls, uses = [], Counter[int]()

    def record(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        output = layer(*args, **kwargs)
        calls.append((layer, args, output))
        uses.update(map(id, [layer, *keras.tree.flatten((args, kwargs))]))
        return output

    traced = keras.models.clone_model(network, clone_function=lambda x: x, call_function=record)
    uses.update(map(id, traced.outputs))
    convolutions = {
        id(output): layer
        for layer, _, output in calls
        if isinstance(layer, layers.Conv2D | layers.Conv2DTranspose)
        and layer.use_bias
        and layer.activation is keras.activations.linear
        and uses[id(layer)] == uses[id(output)] == 1
    }
    return [
        (convolutions[id(args[0])], layer)
        for layer, args, _ in calls
        if _is_per_channel_norm(layer) and uses[id(layer)] == 1 and id(args[0]) in convolutions
    ]


def learnable(networks: Networks) -> dict[str, keras.Variable]:
    """The trainable weights, less biases that a norm cancels: their gradient is only rounding."""
    cancelled = {
        id(conv.bias) for x in networks.values() for conv, _ in _normalized_convolutions(x)
    }
    return {
        n: x for n, x in weights.named(networks).items() if x.trainable and id(x) not in cancelled
    }


def load_folded(networks: Networks, arrays: weights.Arrays, origin: object) -> Networks:
    """The networks with the weights in `arrays`, and batch norm multiplied into the kernels."""
    variables, arrays, folded = weights.named(networks), dict(arrays), set()
    weights.require_fit(variables, arrays, origin)
    names = {id(variable): name for name, variable in variables.items()}
    for conv, norm in (
        x for network in networks.values() for x in _normalized_convolutions(network)
    ):
        if isinstance(norm, layers.BatchNormalization) and norm.scale and norm.center:
            statistics = norm.gamma, norm.beta, norm.moving_mean, norm.moving_variance
            gamma, beta, mean, variance = (arrays[names[id(x)]] for x in statistics)
            scale = gamma / np.sqrt(variance + norm.epsilon)
            is_transposed = isinstance(conv, layers.Conv2DTranspose)  # its kernel ends in [out, in]
            kernel, bias = names[id(conv.kernel)], names[id(conv.bias)]
            arrays[kernel] = arrays[kernel] * (scale[:, None] if is_transposed else scale)
            arrays[bias] = (arrays[bias] - mean) * scale + beta
            folded.add(id(norm))
    weights.assign(variables, arrays, origin)
    if not folded:
        return networks

    def skip_folded(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        return args[0] if id(layer) in folded else layer(*args, **kwargs)

    return {
        name: keras.models.clone_model(x, clone_function=lambda x: x, call_function=skip_folded)
        for name, x in networks.items()
    }

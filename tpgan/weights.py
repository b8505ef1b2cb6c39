"""Keras weights as arrays with stable names, which is how model files and checkpoints hold them."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from data_pipeline.errors import InputError

Arrays = dict[str, np.ndarray]


def named(networks: Mapping[str, Any]) -> dict[str, Any]:
    """The variables of Keras models, as network/layer/weight.

    A layer that Keras named, and a name that repeats within a nested model, are numbered in order.
    """
    variables, counts = {}, Counter[str]()
    for network_name, network in networks.items():
        for layer in network.layers:
            # An automatic name such as conv2d_17 depends on what else the process has built.
            stem = re.sub(r"_\d+$", "", layer.name)
            is_automatic = stem.replace("_", "") in (
                x.__name__.lower() for x in type(layer).__mro__
            )
            for weight in layer.weights:
                name = f"{network_name}/{stem if is_automatic else layer.name}/{weight.name}"
                variables[f"{name}:{counts[name]}" if counts[name] else name] = weight
                counts[name] += 1
    return variables


def values(variables: Mapping[str, Any]) -> Arrays:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}


def require_fit(variables: Mapping[str, Any], arrays: Arrays, origin: object) -> None:
    problems = [f"it lacks {name}" for name in variables if name not in arrays]
    problems += [f"{name} has no place" for name in arrays if name not in variables]
    problems += [
        f"its {name} is {list(arrays[name].shape)}, not {list(variable.shape)}"
        for name, variable in variables.items()
        if name in arrays and arrays[name].shape != tuple(variable.shape)
    ]
    if problems:
        more = f" (and {len(problems) - 1} more)" * (len(problems) > 1)
        raise InputError(f"{origin} does not fit these networks: {problems[0]}{more}.")


def require_finite(arrays: Arrays, origin: object) -> None:
    for name, array in arrays.items():
        if array.dtype.kind in "SU" or not np.isfinite(array).all():
            raise InputError(f"{origin}: {name} is not finite; use an earlier copy of the weights.")


def assign(variables: Mapping[str, Any], arrays: Arrays, origin: object) -> None:
    """Sets every variable from the array of its name, or none of them."""
    require_fit(variables, arrays, origin)
    require_finite(arrays, origin)
    for name, variable in variables.items():
        variable.assign(arrays[name])

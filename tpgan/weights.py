"""Weights as named arrays in one .npz file, which has checksums and cannot run code."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.storage import files

Arrays = dict[str, np.ndarray]


class DamagedError(InputError):
    """A stored file is cut short or fails its checksum."""


def named(networks: Mapping[str, Any]) -> dict[str, Any]:
    """The variables of Keras models, as network/layer/weight."""
    return {
        f"{name}/{layer.name}/{weight.name}": weight
        for name, network in networks.items()
        for layer in network.layers
        for weight in layer.weights
    }


def values(variables: Mapping[str, Any]) -> Arrays:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}


def assign(variables: Mapping[str, Any], arrays: Arrays, origin: object) -> None:
    """Sets every variable from the array of its name, or none of them."""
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
    for name, variable in variables.items():
        variable.assign(arrays[name])


def write(path: Path, arrays: Mapping[str, Any]) -> None:
    with files.atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def read(path: Path, only: str = "") -> Arrays:
    try:
        with np.load(path) as file:
            return {name: file[name] for name in ([only] if only else file)}
    except (OSError, ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile, zlib.error):
        raise DamagedError(f"{path} is damaged, or is not one of our files.") from None

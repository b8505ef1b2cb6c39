"""`model.npz`: trained weights and their description, with nothing else of the run."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.storage import files
from tpgan import methods, weights
from tpgan.config import TrainConfig
from tpgan.methods.base import Method

NAME = "model.npz"
IN_EXPORT = Path("assets.extra", NAME)
BUNDLED = "bundled"  # the default model
_FOLDER = Path(__file__).with_name(BUNDLED)
INSTALLED = {BUNDLED: _FOLDER / NAME, "bundled_tpgan": _FOLDER / "tpgan.npz"}
MODEL_HELP = f"A run folder, an export, {' or '.join(INSTALLED)}."
_DESCRIPTION = "description"
_SCHEMA = {"shape": {"method": str}, "step": int, "seen": [str], "trained_against": [str]}
_RESTORE = "restore it from a copy"


@dataclasses.dataclass(frozen=True)
class Description:
    shape: dict[str, Any]  # the options that define the networks
    step: int
    seen: list[str]  # marks of the training people
    trained_against: list[str]  # fingerprints of identity networks


@dataclasses.dataclass(frozen=True)
class ModelFile:
    path: Path
    description: Description

    @property
    def shape(self) -> dict[str, Any]:
        """A warp model that was stored without --finish goes on giving the faces that it did."""
        shape = self.description.shape
        return ({"finish": False} if shape["method"] == "warp" else {}) | shape

    def method(self) -> Method:
        """A new instance of its method, whose networks do not have the weights yet."""
        try:
            return methods.create(**self.shape)
        except InputError as error:
            raise InputError(f"{self.path} cannot be rebuilt: {error}") from None

    @property
    def config(self) -> TrainConfig:
        return self.method().config

    def arrays(self) -> weights.Arrays:
        arrays = files.read_arrays(self.path, _RESTORE)
        del arrays[_DESCRIPTION]
        # Some of the installed models' kernels are stored in float16, to save space.
        return {n: x.astype(np.float32) if x.dtype == np.float16 else x for n, x in arrays.items()}

    def load(self) -> Method:
        """Its method, with the trained weights."""
        method = self.method()
        weights.assign(weights.named(method.networks), self.arrays(), self.path)
        return method

    def require(self, flag: str, kind: type[Method]) -> ModelFile:
        if not isinstance(self.method(), kind):
            fitting = (name for name, method in methods.METHODS.items() if issubclass(method, kind))
            raise InputError(
                f"--{flag}: {self.path} is a {self.config.method} model; "
                f"name one of --method={' or '.join(fitting)}."
            )
        return self


def write(path: Path, description: Description, arrays: weights.Arrays) -> None:
    text = json.dumps({"format": files.FORMAT, **vars(description)})
    files.write_arrays(path, {_DESCRIPTION: np.bytes_(text), **arrays})


def locate(location: str | os.PathLike[str]) -> Path:
    """A user's own file or folder comes before an installed model of that name."""
    path = Path(os.path.expanduser(location))
    return INSTALLED[location] if location in INSTALLED and not path.exists() else path


def find(location: str | os.PathLike[str], flag: str = "model") -> ModelFile:
    """The model of a run, of an export, or of the newest version in a folder of exports."""
    if not location:
        raise InputError(f"--{flag} is missing; name a run folder of tpgan.train, or an export.")
    folder = locate(location)
    places = [folder, folder / NAME, folder / IN_EXPORT]
    places += [folder / str(version) / IN_EXPORT for version in versions(folder)[-1:]]
    if not (path := next(filter(Path.is_file, places), None)):
        raise InputError(f"--{flag}: {location} holds no model; name a run folder or an export.")
    text = files.read_arrays(path, _RESTORE, [_DESCRIPTION])[_DESCRIPTION].tobytes()
    content = files.parse_json(text, path, _SCHEMA, _RESTORE)
    return ModelFile(path, Description(**{name: content[name] for name in _SCHEMA}))


def versions(exports: Path) -> list[int]:
    return sorted(int(path.name) for path in exports.glob("*") if path.name.isdecimal())

"""`model.npz`: trained weights and their description, with nothing else of the run."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.storage import files
from tpgan import weights
from tpgan.config import CONFIGS, TrainConfig

NAME = "model.npz"
IN_EXPORT = Path("assets.extra", NAME)
BUNDLED = "bundled"  # names the model that installs with the package, wherever one is named
INSTALLED = Path(__file__).with_name(BUNDLED) / NAME
_DESCRIPTION = "description"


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
    def config(self) -> TrainConfig:
        return CONFIGS[self.description.shape["method"]](**self.description.shape)

    def arrays(self) -> weights.Arrays:
        arrays = weights.read(self.path)
        del arrays[_DESCRIPTION]
        return arrays

    def require(self, flag: str, *methods: str) -> "ModelFile":
        if self.config.method not in methods:
            raise InputError(
                f"--{flag}: {self.path} is a {self.config.method} model; "
                f"name one of --method={' or '.join(methods)}."
            )
        return self


def write(path: Path, description: Description, arrays: weights.Arrays) -> None:
    text = json.dumps({"format": files.FORMAT, **vars(description)})
    weights.write(path, {_DESCRIPTION: np.bytes_(text), **arrays})


def locate(location: str | os.PathLike[str]) -> Path:
    """A user's own file or folder named `bundled` comes first."""
    path = Path(location).expanduser()
    return INSTALLED if location == BUNDLED and not path.exists() else path


def find(location: str | os.PathLike[str], flag: str = "model") -> ModelFile:
    """The model of a run, of an export, or of the newest version in a folder of exports."""
    if not location:
        raise InputError(f"--{flag} is missing; name a run folder of tpgan.train, or an export.")
    folder = locate(location)
    places = [folder, folder / NAME, folder / IN_EXPORT]
    places += [folder / str(version) / IN_EXPORT for version in versions(folder)[-1:]]
    if not (path := next(filter(Path.is_file, places), None)):
        raise InputError(f"--{flag}: {location} holds no model; name a run folder or an export.")
    content = files.parse_json(weights.read(path, _DESCRIPTION)[_DESCRIPTION].item(), path)
    del content["format"]
    return ModelFile(path, Description(**content))


def versions(exports: Path) -> list[int]:
    return sorted(int(path.name) for path in exports.glob("*") if path.name.isdecimal())

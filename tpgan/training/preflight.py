"""The checks that need no TensorFlow, so that a mistake is reported at once."""

import functools
from collections.abc import Callable
from pathlib import Path

from data_pipeline import sources
from data_pipeline.errors import InputError
from data_pipeline.records.dataset import DESCRIPTION, Dataset
from tpgan import model_file, recognizers
from tpgan.config import IdentityGanConfig, TrainConfig
from tpgan.runs import Run


def is_prepared(config: TrainConfig) -> bool:
    return Path(config.data_dir[0], DESCRIPTION).exists()


def must_prepare(config: TrainConfig) -> bool:
    """Prepared data is checked against its photos, unless those have since been put away."""
    if not (config.source or config.input):
        return False
    return not is_prepared(config) or Path(config.input).exists()


def check(config: TrainConfig) -> None:
    """Reports everything that is missing together."""
    config.require("data_dir", *([] if config.dry_run else ["run_dir"]))
    to_prepare = int(must_prepare(config))
    checks: list[Callable[[], object]] = []
    checks += [lambda: sources.check_input(config)] if to_prepare else []
    checks += [functools.partial(Dataset, folder) for folder in config.data_dir[to_prepare:]]
    checks += [lambda: _check_identity_network(config), lambda: _check_run(config)]
    problems = []
    for run_check in checks:
        try:
            run_check()
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))


def _check_identity_network(config: TrainConfig) -> None:
    if isinstance(config, IdentityGanConfig) and config.uses_identity_network:
        if config.identity_network == "hse":
            raise InputError("--identity_network=hse: hse is kept for evaluation; use dlib.")
        config.require("identity_network")
        recognizers.locate(config.identity_network, "identity_network")


def _check_run(config: TrainConfig) -> None:
    resuming = config.run_dir and Run(config.run_dir).check(config)
    if config.init_from and not resuming and not model_file.locate(config.init_from).exists():
        raise InputError(f"--init_from: {config.init_from} does not exist; check the path.")

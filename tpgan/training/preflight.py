"""The checks that need no TensorFlow, so that a mistake is reported at once."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from data_pipeline import sources
from data_pipeline.errors import InputError
from data_pipeline.records import preparation, store
from data_pipeline.records.dataset import Dataset
from tpgan import model_file, recognizers
from tpgan.config import TrainConfig, ValidationOptions
from tpgan.methods.base import Method
from tpgan.runs import Run


def must_prepare(config: TrainConfig) -> bool:
    """Prepared data is checked against its photos, unless those have since been put away."""
    if not (config.source or config.input):
        return False
    run = Run(config.run_dir)
    used = (
        run.read_description()["config"].get("input")
        if config.run_dir and run.description.is_file()
        else None
    )
    return not preparation.can_do_without_input(config, Path(config.data_dir[0]), used)


def check(method: Method) -> None:
    """Reports everything that is missing together, and sets the method's `inherited` options."""
    config = method.config
    config.require("data_dir", *([] if config.dry_run else ["run_dir"]))
    checks: list[Callable[[], object]] = [
        lambda: _check_first_data_dir(config),
        *(functools.partial(Dataset, folder) for folder in config.data_dir[1:]),
        lambda: _check_identity_network(method.identity_network),
        lambda: _check_validation(config),
        lambda: _check_run(method),
    ]
    problems = []
    for run_check in checks:
        try:
            run_check()
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))


def _check_first_data_dir(config: TrainConfig) -> None:
    folder = Path(config.data_dir[0])
    if not must_prepare(config):
        Dataset(folder)
        return
    try:
        sources.check_input(config)
    except InputError as error:
        hint = f" To train on what {folder} already holds, add --input= with no value."
        raise InputError(f"{error}{hint * store.is_prepared(folder)}") from None


def _check_identity_network(name: str | None) -> None:
    if name in ("", "hse"):
        raise InputError(
            f"--identity_network={name}: use dlib or none; hse is kept for evaluation."
        )
    if name:
        recognizers.locate(name, "identity_network")


def _check_validation(options: ValidationOptions) -> None:
    if options.validation_dir:
        if not store.is_prepared(Path(options.validation_dir)):
            raise InputError(
                f"--validation_dir: {options.validation_dir} holds no prepared data; "
                "run tpgan.prepare first."
            )
        options.require("validation_recognizer")
        for name in options.validation_recognizer:
            recognizers.locate(name, "validation_recognizer")


def _check_run(method: Method) -> None:
    config, run = method.config, Run(method.config.run_dir)
    if config.run_dir and run.description.is_file() and run.checkpoints():
        _inherit(method, run.read_description()["config"])
    resuming = config.run_dir and run.check(method.config.fixed_on_resume)
    if config.init_from and not resuming:
        if not model_file.locate(config.init_from).exists():
            raise InputError(f"--init_from: {config.init_from} does not exist; check the path.")
        if method.inherited:  # other methods may start from another tool's file
            _inherit(method, model_file.find(config.init_from, "init_from").shape)


def _inherit(method: Method, stored: dict[str, Any]) -> None:
    values = {name: stored.get(name, False) for name in method.inherited}
    method.config = dataclasses.replace(method.config, **values)

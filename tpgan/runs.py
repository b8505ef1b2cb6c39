"""A run folder: its description, its checkpoints, and the lock that keeps it to one process."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from data_pipeline.errors import InputError
from data_pipeline.storage import files
from tpgan import model_file, weights
from tpgan.config import TrainConfig

_log = logging.getLogger(__name__)


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.description = self.folder / "run.json"
        self.model = self.folder / model_file.NAME
        self.samples = self.folder / "samples.png"
        self.logs = self.folder / "logs"
        self._checkpoints = self.folder / "checkpoints"

    def checkpoints(self) -> list[Path]:
        """Newest first."""
        return sorted(self._checkpoints.glob("step-*[0-9].npz"), reverse=True)

    def check(self, config: TrainConfig, data: list[str] | None = None) -> dict[str, Any]:
        """The description of the run to resume, if any. Refuses to spoil what the folder holds."""
        if not self.description.is_file():
            if not files.is_vacant(self.folder):
                raise InputError(f"--run_dir: {self.folder} holds other files; name a new folder.")
            return {}
        before = files.read_json(self.description)
        if not self.checkpoints():
            if self.model.exists():
                raise InputError(
                    f"{self.folder} has a model but no checkpoint to resume. "
                    f"Name another --run_dir, with --init_from={self.folder} to train it further."
                )
            return {}
        changes = _changes(before["config"], config.shape)
        if data is not None and data != before["data"]:
            changes.append(f"other data ({', '.join(before['config']['data_dir'])} as it was then)")
        if changes:
            raise InputError(
                f"{self.folder} was trained with {', '.join(changes)}. Go back to that, "
                "or name another --run_dir; --init_from fine-tunes on other data."
            )
        return before

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another process is training in {self.folder}; stop it, or name another --run_dir."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def describe(self, config: TrainConfig, **facts: Any) -> None:
        if self.checkpoints():
            before = files.read_json(self.description)["config"]
            if changes := _changes(before, vars(config)):
                _log.info("This run had %s.", ", ".join(changes))
        files.write_json(self.description, {"config": vars(config), **facts})

    def save_checkpoint(self, step: int, arrays: weights.Arrays, keep: int) -> None:
        for unfinished in self._checkpoints.glob(".*.partial"):
            unfinished.unlink()
        weights.write(self._checkpoints / f"step-{step:010}.npz", arrays)
        for old in self.checkpoints()[keep:]:
            old.unlink()

    def read_checkpoint(self, may_write: bool) -> tuple[Path, weights.Arrays]:
        """The newest whole checkpoint. Damaged ones are set aside, so that they prune no others."""
        damaged = []
        for path in self.checkpoints():
            try:
                arrays = weights.read(path)
            except weights.DamagedError:
                damaged.append(path)
                continue
            for newer in damaged if may_write else ():
                _log.warning("%s is damaged; going back to %s.", newer, path.name)
                newer.replace(newer.with_suffix(".damaged"))
            return path, arrays
        raise InputError(
            f"Every checkpoint in {self._checkpoints} is damaged. Restore one from a copy, "
            f"or name another --run_dir with --init_from={self.folder}."
        )


def _changes(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    now = {name: list(x) if isinstance(x, tuple) else x for name, x in now.items()}
    return [
        f"--{name}={before[name]} (now {value})"
        for name, value in now.items()
        if before.get(name, value) != value
    ]

"""A run folder: its description, its checkpoints, and the lock that keeps it to one process."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from data_pipeline.errors import DamagedError, InputError
from data_pipeline.storage import files
from tpgan import model_file, weights

_SCHEMA = {
    "config": {"method": str, "data_dir": [str]},
    "data": [str],
    "history": {"seen": [str], "trained_against": [str]},
}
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

    def read_description(self) -> dict[str, Any]:
        remedy = f"restore it from a copy, or name another --run_dir with --init_from={self.folder}"
        content = files.parse_json(self.description.read_bytes(), self.description, _SCHEMA, remedy)
        content["config"].setdefault("optimizer", "adam")  # format 1 may leave it out
        return content

    def check(self, fixed: dict[str, Any], data: list[str] | None = None) -> dict[str, Any]:
        """The description of the run to resume, if any. It must have the `fixed` options."""
        if not self.description.is_file():
            if not files.is_vacant(self.folder):
                raise InputError(f"--run_dir: {self.folder} holds other files; name a new folder.")
            return {}
        before = self.read_description()
        if not self.checkpoints():
            if self.model.exists():
                raise InputError(
                    f"{self.folder} has a model but no checkpoint to resume. "
                    f"Name another --run_dir, with --init_from={self.folder} to train it further."
                )
            return {}
        changes = _changes(before["config"], fixed)
        if data is not None and data != before["data"]:
            changes.append(f"other data ({', '.join(before['config']['data_dir'])} as it was then)")
        if changes:
            raise InputError(
                f"{self.folder} was trained with {', '.join(changes)}. Go back to that, "
                "or name another --run_dir; --init_from goes on from its model."
            )
        return before

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / files.LOCK)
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

    def describe(self, options: dict[str, Any], **facts: Any) -> None:
        if self.checkpoints():
            before = self.read_description()["config"]
            if changes := _changes(before, options):
                _log.info("This run had %s.", ", ".join(changes))
        files.write_json(self.description, {"config": options, **facts})

    def save_checkpoint(self, step: int, arrays: weights.Arrays, keep: int) -> None:
        for unfinished in self._checkpoints.glob(".*.partial"):
            unfinished.unlink()
        files.write_arrays(self._checkpoints / f"step-{step:010}.npz", arrays)
        for old in self.checkpoints()[keep:]:
            old.unlink()

    def read_checkpoint(self, may_write: bool) -> tuple[Path, weights.Arrays]:
        """The newest whole checkpoint. Damaged ones are set aside, so that they prune no others."""
        damaged = []
        for path in self.checkpoints():
            try:
                arrays = files.read_arrays(path, "remove it")
            except DamagedError:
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

"""Keeps a prepared folder in step with its source: builds it, or checks that it is current."""

import contextlib
import dataclasses
import os
import tempfile
from pathlib import Path
from typing import Any

import filelock

from data_pipeline import sources
from data_pipeline.errors import InputError
from data_pipeline.faces.detection import BUNDLED_DETECTOR
from data_pipeline.records import fingerprints, store
from data_pipeline.records.builder import Builder
from data_pipeline.records.dataset import Dataset
from data_pipeline.sources.listing import RENDERED, Listing, SourceConfig
from data_pipeline.storage import files


def prepare(config: SourceConfig, data_dir: Path, overwrite: bool = False) -> bool:
    """Makes `data_dir` hold the source's photos as they are now. False if it already did."""
    listing = sources.list_photos(config)
    origin = _options(config) | {
        "protocol": listing.protocol,
        "files": fingerprints.by_time(listing),
    }
    data_dir = data_dir.resolve()

    def is_current() -> bool:
        if files.is_vacant(data_dir):
            return False
        if not store.is_prepared(data_dir):
            raise InputError(
                f"--data_dir: {data_dir} holds other files, or damaged data; "
                "name a new or empty folder."
            )
        if not overwrite:
            _require_same_photos(config, listing, origin, data_dir)
        return not overwrite

    if is_current():  # needs no lock, so the folder may be read-only
        return False
    data_dir.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(data_dir.with_name(f".{data_dir.name}{files.LOCK}")):
        if is_current():  # another process has just made it
            return False
        inputs = {"input": _spellings(config.input), "photos": fingerprints.by_content(listing)}
        with store.rewriting(data_dir) as draft:
            description = Builder(config, listing, draft).run()
            files.write_json(draft / store.DESCRIPTION, {"origin": origin, **inputs, **description})
    return True


def can_do_without_input(config: SourceConfig, data_dir: Path, used_before: str | None) -> bool:
    """Whether --input is empty or names photos that were prepared and then put away.

    Any other missing --input is a mistake, unless it is the one that a run has `used_before`.
    """
    if (config.input and os.path.exists(config.input)) or not store.is_prepared(data_dir):
        return False
    description = store.read_description(data_dir)
    known = {*_spellings(config.input)} & {*description.get("input", ())}
    if config.source == "synthetic" or not (known or config.input in ("", used_before)):
        return False
    _require_same_options(
        {"source": config.source, "protocol": config.protocol}, description, data_dir
    )
    return True


def report(data_dir: Path) -> str:
    dataset = Dataset(data_dir)
    detector, skipped = (dataset.descriptions[0][name] for name in ("detector", "skipped"))
    return (
        f"{dataset.summary()}\n"
        f"Detector: {detector}. Check the landmarks in {data_dir / store.CONTACT_SHEET}\n"
        f"Skipped: {skipped}" + f". The reasons are in {data_dir / store.SKIPPED}" * bool(skipped)
    )


def _options(config: SourceConfig) -> dict[str, Any]:
    """The options that decide the result. The fingerprints cover what the paths hold."""
    names = (field.name for field in dataclasses.fields(SourceConfig))
    return {x: getattr(config, x) for x in names if x not in ("input", "landmarks")}


def _spellings(path: str) -> list[str]:
    """As typed, which survives a move of the project, and in full."""
    return [os.path.normpath(path), os.path.realpath(path)]


def _require_same_options(now: dict[str, Any], description: dict[str, Any], data_dir: Path) -> None:
    before = description["origin"]
    if now.get("detector") == BUNDLED_DETECTOR:  # no choice was made, so any detector's faces do
        now = now | {"detector": ""}
    if now.get("heads") and not before.get("heads") and now["source"] != RENDERED:
        raise _stale(data_dir, "--noheads")
    now = now | {"heads": ""}  # data with heads serves every method
    if changed := [x for x in now if x != "files" and now[x] not in ("", before.get(x, now[x]))]:
        raise _stale(data_dir, " and ".join(f"--{name}={before[name]}" for name in changed))


def _require_same_photos(
    config: SourceConfig, listing: Listing, origin: dict[str, Any], data_dir: Path
) -> None:
    description = store.read_description(data_dir)
    _require_same_options(origin, description, data_dir)
    if description["origin"]["files"] == origin["files"]:
        return
    photos = fingerprints.by_content(listing)
    if "photos" in description:
        is_same = description["photos"] == photos
    elif description["detector"] != "none":  # format 1 does not require that hash
        is_same = fingerprints.is_source_of(listing, Dataset(data_dir))
    else:  # without a detector, the same photos and landmarks give the same faces
        with tempfile.TemporaryDirectory() as folder:
            is_same = (
                description["content"] == Builder(config, listing, Path(folder)).run()["content"]
            )
    if not is_same:
        raise _stale(data_dir, "other photos or labels")
    with contextlib.suppress(OSError):  # only so that the next check is quick
        files.write_json(
            data_dir / store.DESCRIPTION, description | {"origin": origin, "photos": photos}
        )


def _stale(data_dir: Path, difference: str) -> InputError:
    return InputError(
        f"{data_dir} was prepared with {difference}. "
        "Name another --data_dir, or rebuild it with tpgan.prepare --overwrite."
    )

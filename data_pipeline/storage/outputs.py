"""Results written among a user's files. We replace only what we wrote, and only when asked.

Each folder that we write to has a hidden manifest with the hash and the name of each of our files.
A file that is not listed, or has changed since, or is a link, belongs to the user.
"""

import contextlib
import hashlib
import itertools
import os
import unicodedata
import urllib.parse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from data_pipeline.errors import InputError

MANIFEST = ".tpgan-outputs"
_MAX_STEM_BYTES = 230  # leaves room for a number and a suffix within a file system's 255


class Manifest:
    def __init__(self, folder: Path) -> None:
        self._path = folder / MANIFEST
        lines = self._path.read_text("ascii", "replace") if self._path.is_file() else ""
        self._entries = {tuple(line.split()) for line in lines.splitlines()}
        self._names = {entry[-1] for entry in self._entries if entry}

    def lists(self, path: Path) -> bool:
        """Whether `path` is a file that we wrote, and is still as we left it."""
        if _quoted(path) not in self._names or path.is_symlink() or not path.is_file():
            return False
        return _entry(path) in self._entries

    def add(self, path: Path) -> None:
        if (entry := _entry(path)) not in self._entries:
            with self._path.open("a") as file:
                file.write(" ".join(entry) + "\n")


def _quoted(path: Path) -> str:
    return urllib.parse.quote(os.fsencode(path.name))


def _entry(path: Path) -> tuple[str, str]:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest(), _quoted(path)


class Outputs:
    """The files that one command writes. Its `inputs` are kept even if we wrote them earlier."""

    def __init__(self, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
        self._overwrite = overwrite
        self._taken = {_key(path) for path in inputs}
        self._manifests: dict[Path, Manifest] = {}

    def _manifest(self, path: Path) -> Manifest:
        if path.parent not in self._manifests:
            self._manifests[path.parent] = Manifest(path.parent)
        return self._manifests[path.parent]

    def _is_free(self, path: Path) -> bool:
        if _key(path) in self._taken:
            return False
        return not os.path.lexists(path) or (self._overwrite and self._manifest(path).lists(path))

    def require_free(self, *paths: Path) -> None:
        for path in itertools.filterfalse(self._is_free, paths):
            if self._manifest(path).lists(path):
                raise InputError(f"{path} exists; name another --output, or add --overwrite.")
            raise InputError(
                f"{path} exists, and is not as tpgan wrote it, so --overwrite keeps it; "
                "move it away, or name another --output."
            )

    def free_name(self, path: Path) -> Path:
        """anna.png if that may be written, or else anna-2.png, and so on."""
        stem = os.fsencode(path.stem)[:_MAX_STEM_BYTES].decode(errors="ignore")
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        return next(
            filter(self._is_free, (path.with_name(stem + x + path.suffix) for x in endings))
        )

    @contextlib.contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        self.require_free(path)
        self._taken.add(_key(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        if self._overwrite:
            path.unlink(missing_ok=True)
        file = path.open("xb")
        try:
            with file:
                yield file
        finally:
            self._manifest(path).add(path)

    def write(self, path: Path, content: bytes) -> Path:
        with self.open(path) as file:
            file.write(content)
        return path


def _key(path: Path) -> str:
    """Some file systems ignore case and the form of accents."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()

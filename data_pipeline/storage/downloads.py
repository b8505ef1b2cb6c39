"""Third-party weights: from TPGAN_MODELS_DIR, else the user's cache, else their makers."""

import bz2
import dataclasses
import os
from pathlib import Path

import pooch

from data_pipeline.errors import InputError


@dataclasses.dataclass(frozen=True)
class Weights:
    name: str
    url: str
    sha256: str  # of the unpacked file

    def fetch(self) -> Path:
        cache = Path(pooch.os_cache("tpgan"))
        for folder in (os.environ.get("TPGAN_MODELS_DIR"), cache):
            if folder and (path := Path(os.path.expanduser(folder), self.name)).is_file():
                if pooch.file_hash(str(path)) != self.sha256:
                    raise InputError(f"{path} is damaged; replace it with {self.url}")
                return path
        try:
            return Path(pooch.retrieve(self.url, self.sha256, self.name, cache, downloader=_get))
        except (OSError, ValueError, EOFError) as error:
            cause = "its hash is wrong" if type(error) is ValueError else type(error).__name__
            raise InputError(
                f"Could not download {self.name} ({cause}). Get it from {self.url} and put it, "
                f"unpacked, in {cache} or in the folder that TPGAN_MODELS_DIR names."
            ) from None


def _get(url: str, output: str, _: object) -> None:
    pooch.HTTPDownloader(timeout=10)(url, output, None)
    if url.endswith(".bz2"):
        Path(output).write_bytes(bz2.decompress(Path(output).read_bytes()))

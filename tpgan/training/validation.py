"""Scores and pictures of held-out people during a run. Test people are never used."""

from collections.abc import Collection, Sequence

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan import metrics
from tpgan.methods.base import Method, Validated, ValidationSet
from tpgan.methods.gan import Gan, rows
from tpgan.recognizers import load_recognizer

_MAX_VIEWS = 64
_MAX_PROBES = 400  # those of two of CFP's folds


class Validation:
    """The method's own scores, on views of the yaws that it trains on."""

    def __init__(self, method: Method, dataset: Dataset, loader: Loader) -> None:
        self._method, self.name = method, "validation"
        chosen = method.validation_rows(dataset, "validation")
        if not len(chosen):
            self.name, chosen = "training_people", method.validation_rows(dataset, "train")
        chosen = _some(chosen if len(chosen) else dataset.rows("train"), _MAX_VIEWS)
        photos = dataset.photos[chosen]
        self._data = ValidationSet(photos, loader.all(chosen), loader.all(photos["target"]))

    def __call__(self) -> Validated:
        return self._method.validate(self._data)


class RecognitionValidation:
    """Rank-1 of frontalized probes, on the validation people of other data, such as CFP."""

    name = "recognition"

    def __init__(
        self, method: Method, folder: str, recognizers: Sequence[str], seen: Collection[str]
    ) -> None:
        if not isinstance(method, Gan):
            raise InputError("--validation_dir is for methods that frontalize; remove it.")
        dataset, size = Dataset(folder), method.config.image_size
        dataset.require_size(size)
        gallery = dataset.gallery("validation")
        probes = _some(dataset.probes("validation"), _MAX_PROBES)
        if len(gallery) < metrics.MIN_GALLERY or not len(probes):
            raise InputError(f"--validation_dir: {folder} needs two validation people or more.")
        if known := dataset.known_to(seen, "validation"):
            raise InputError(f"--validation_dir: this run trains on {known[0]}; name other data.")
        loader, people = Loader(dataset, size), dataset.photos["person"]
        self._method = method
        self._probes = loader.all(probes)
        frontals = loader.all(gallery).images
        self._people, self._gallery_people = people[probes], people[gallery]
        self._frontals = frontals[np.searchsorted(self._gallery_people, self._people)]
        self._embedders = {
            x: load_recognizer(x, "validation_recognizer").embedder(size) for x in recognizers
        }
        self._galleries = {name: embed(frontals) for name, embed in self._embedders.items()}

    def __call__(self) -> Validated:
        outputs, scores = self._method.predict(*self._probes), {}
        for name, embed in self._embedders.items():
            hits = metrics.rank1(
                embed(outputs), self._people, self._galleries[name], self._gallery_people
            )
            scores[f"rank1_{name}"] = float(100 * hits.mean())
        return Validated(
            scores, {"input_output_gallery": rows(self._probes.images, outputs, self._frontals)}
        )


def _some(rows: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:count]

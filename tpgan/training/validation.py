"""Scores and pictures of held-out people during a run. Test people are never used."""

import numpy as np
import tensorflow as tf

from data_pipeline.faces import geometry, sheets
from data_pipeline.faces.geometry import Faces
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan.inference import graph
from tpgan.training.trainer import Trainer

_SCORED, _SHOWN = 64, 8
Scores = dict[str, float]
Pictures = dict[str, np.ndarray]


class Validation:
    def __init__(self, trainer: Trainer, dataset: Dataset, loader: Loader) -> None:
        self._config, self._networks = trainer.config, trainer.published
        split = "validation" if len(dataset.probes("validation")) else "train"
        self.name = "validation" if split == "validation" else "training_people"
        rows = dataset.probes(split)
        if self._config.method == "gender":  # it is meant for the poses that it trains on
            rows = dataset.views(split, self._config.min_yaw, self._config.max_yaw)
        rows = rows if len(rows) else dataset.rows(split)
        rows = np.random.default_rng(0).permutation(rows)[:_SCORED]
        self._photos = dataset.photos[rows]
        self._sides, self._truths = loader.all(rows), loader.all(self._photos["target"])
        self._frontalize = graph.compiled(
            self._config.method, self._networks, self._config.image_size
        )

    def __call__(self) -> tuple[Scores, Pictures]:
        if self._config.method == "gender":
            return self._gender(), {}
        if self._config.method == "light_cnn":
            return self._recognition(), {}
        sides, truths = self._sides.images, self._truths.images
        chunks = [[x[at : at + _SHOWN] for x in self._sides] for at in range(0, len(sides), _SHOWN)]
        outputs = np.concatenate([self._frontalize(*chunk) for chunk in chunks])
        scores = {
            "psnr": float(np.mean(tf.image.psnr(outputs, truths, 255))),
            "ssim": float(np.mean(tf.image.ssim(outputs, truths, 255))),
        }
        pictures = {"input_output_truth": _rows(sides, outputs, truths)}
        if self._config.shape.get("local_pathway"):
            pictures["patches"] = self._patches()
        return scores, pictures

    def _patches(self) -> np.ndarray:
        """Rows of input, output and true patches, as the generator sees them."""
        left = geometry.faces_left(self._sides.landmarks[:_SHOWN])
        side, truth = (
            geometry.mirror(Faces(*(tf.constant(x[:_SHOWN]) for x in faces)).in_unit_range(), left)
            for faces in (self._sides, self._truths)
        )
        generator = self._networks["generator"]
        inputs = graph.generator_inputs(generator, side)
        outputs = {name.removeprefix("frontal_"): x for name, x in generator(inputs).items()}

        def tiled(patches: dict[str, tf.Tensor]) -> np.ndarray:
            a, b, c, d = (
                tf.image.resize_with_crop_or_pad(patches[n], 42, 50) for n in geometry.PATCHES
            )
            return graph.to_bytes(np.block([[[a], [b]], [[c], [d]]])).numpy()

        return _rows(tiled(inputs), tiled(outputs), tiled(geometry.crop_patches(truth)))

    def _gender(self) -> Scores:
        logits = self._networks["gender"](self._sides.in_unit_range().images)
        is_male, known = self._photos["gender"] == "male", self._photos["gender"] != ""
        right = (np.argmax(logits, 1) == is_male)[known]
        return {"accuracy": float(right.mean())} if known.any() else {}

    def _recognition(self) -> Scores:
        embeddings = (
            self._networks["light_cnn"](faces.in_unit_range().images)["embedding"]
            for faces in (self._sides, self._truths)
        )
        sides, truths = (tf.nn.l2_normalize(tf.cast(x, tf.float32), 1).numpy() for x in embeddings)
        people = self._photos["person"]
        return {"rank1": float(np.mean(people[(sides @ truths.T).argmax(1)] == people))}


def _rows(*images: np.ndarray) -> np.ndarray:
    return sheets.grid([tile for row in images for tile in row[:_SHOWN]], len(images[0][:_SHOWN]))

"""The landmark network's losses, and its training."""

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_pipeline.faces.alignment import EYES_TO_MOUTH
from data_pipeline.faces.detection.network import CELLS, HEATMAP_SIZE
from data_pipeline.faces.detection.windows import FACE_WINDOW
from data_pipeline.parallel import ordered_map
from tpgan import kernels, weights
from tpgan.config import OptimizerOptions
from tpgan.landmarks.batches import Batches
from tpgan.steps.optimizer import OPTIMIZERS
from tpgan.steps.trainer import rate_decay

_WEIGHTS = {"landmarks": 0.3, "heatmaps": 0.3, "pose": 0.04, "face": 3.0}
_WARM_UP = 50


def losses(outputs: dict[str, tf.Tensor], batch: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Landmarks are measured in pixels of an aligned face, and the pose in degrees."""
    shares = batch["is_face"] / tf.maximum(tf.reduce_sum(batch["is_face"]), 1)
    errors = (outputs["landmarks"] - batch["landmarks"]) * FACE_WINDOW * EYES_TO_MOUTH
    distances = tf.reduce_sum(tf.square(batch["landmarks"][:, :, None] - CELLS), -1)
    peaks = tf.nn.softmax(-distances * HEATMAP_SIZE**2)
    per_face = {
        "landmarks": tf.sqrt(tf.reduce_sum(tf.square(errors), -1) + 0.1),
        "heatmaps": tf.nn.softmax_cross_entropy_with_logits(peaks, outputs["heatmaps"]),
        "pose": abs(outputs["pose"] - batch["pose"]),
    }
    face = tf.nn.sigmoid_cross_entropy_with_logits(batch["is_face"], outputs["logit"])
    terms = {name: tf.reduce_sum(shares * tf.reduce_mean(x, 1)) for name, x in per_face.items()}
    return terms | {"face": tf.reduce_mean(face)}


def fit(network: keras.Model, batches: Batches, options: OptimizerOptions, batch_size: int) -> None:
    kernels.accelerate([network])
    variables = weights.named({"network": network})
    optimizer = OPTIMIZERS[options.optimizer](variables, options, network.compute_dtype)

    @tf.function(autograph=False)
    def train_step(step: tf.Tensor, batch: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        terms = losses(network(batch["image"]), batch)
        warm_up = tf.minimum(tf.cast(step + 1, tf.float32) / _WARM_UP, 1)
        total = tf.add_n([_WEIGHTS[name] * x for name, x in terms.items()])
        optimizer.minimize(total, warm_up * rate_decay(options, step), None)
        return terms

    draws = ordered_map(
        lambda x: batches.draw(batch_size, np.random.default_rng(x)), range(options.steps)
    )
    means: dict[str, float] = {}
    with tqdm(draws, "Training", options.steps, unit="step", mininterval=10) as bar:
        for step, batch in enumerate(bar):
            for name, value in train_step(tf.constant(step), batch).items():
                means[name] = 0.98 * means.get(name, float(value)) + 0.02 * float(value)
            bar.set_postfix(means, refresh=False)

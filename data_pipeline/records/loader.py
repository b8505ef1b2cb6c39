"""tf.data batches of images and landmarks. Their order depends on the seed and the step alone."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from data_pipeline.augmentation import jitter, morphing, randomization
from data_pipeline.faces.geometry import Faces
from data_pipeline.records.dataset import Dataset

Batch = dict[str, Any]  # Faces by role, with "position", "label" and, if morphed, "partner"


@dataclasses.dataclass(frozen=True)
class Samples:
    """The rows that play each role, such as "side" and "frontal", and a class for each sample."""

    roles: Mapping[str, np.ndarray]
    labels: np.ndarray
    unpaired: bool = False  # each role is shuffled on its own
    morph: float = 0  # the share of samples that are mixed with another of the same pose
    restage: float = 0  # the share that get other light, backgrounds and faults

    def __len__(self) -> int:
        return len(self.labels)

    def balanced(self, power: float) -> "Samples":
        """Repeats the samples of small classes. A power of 1 evens the classes out."""
        counts = np.bincount(self.labels)[self.labels]
        repeats = np.round((counts.max() / counts) ** power).astype(int)
        roles = {role: rows.repeat(repeats) for role, rows in self.roles.items()}
        return dataclasses.replace(self, roles=roles, labels=self.labels.repeat(repeats))


class Loader:
    def __init__(self, dataset: Dataset, image_size: int) -> None:
        self._size = image_size
        # A folder has one studio's light, and its poses mean the same.
        self._poses = dataset.angles(dataset.photos["yaw"]) + 1000 * dataset.folder_numbers
        with tf.device("CPU"):
            self._shards = tf.constant([bytes(shard) for shard in dataset.shards])
            self._shard_numbers = tf.constant(dataset.shard_numbers)
            self._offsets = tf.constant(dataset.photos["offset"], tf.int64)

    def _read(self, row: tf.Tensor) -> Faces:
        shard = tf.gather(self._shards, tf.gather(self._shard_numbers, row))
        from_offset = tf.raw_ops.TFRecordDatasetV2(
            filenames=shard[None],
            compression_type="",
            buffer_size=0,
            byte_offsets=tf.gather(self._offsets, row)[None],
        )
        records = tf.data.experimental.from_variant(from_offset, tf.TensorSpec([], tf.string))
        features = {
            "image": tf.io.FixedLenFeature([], tf.string),
            "landmarks": tf.io.FixedLenFeature([5, 2], tf.float32),
        }
        record = tf.io.parse_single_example(records.take(1).get_single_element(), features)
        image = tf.io.decode_png(record["image"], channels=3)
        zoom = self._size / tf.cast(tf.shape(image)[0], tf.float32)
        if zoom != 1:
            reduced = tf.image.resize(image, (self._size, self._size), "area")
            image = tf.cast(tf.round(reduced), tf.uint8)
        image = tf.ensure_shape(image, (self._size, self._size, 3))
        return Faces(image, (record["landmarks"] + 0.5) * zoom - 0.5)

    def in_order(self, rows: np.ndarray, batch_size: int = 32) -> Iterator[Faces]:
        """NumPy batches of `rows`, read as they are needed."""
        faces = tf.data.Dataset.from_tensor_slices(rows).map(self._read, tf.data.AUTOTUNE)
        return _untuned(faces.batch(batch_size).prefetch(1)).as_numpy_iterator()

    def all(self, rows: np.ndarray) -> Faces:
        return next(self.in_order(rows, len(rows)))

    def _varied(
        self, faces: dict[str, Faces], samples: Samples, number: tf.Tensor, seed: tf.Tensor
    ) -> tuple[dict[str, Faces], dict[str, tf.Tensor]]:
        """Morphs and randomizes a sample, in OpenCV. Also the partner's label and share of it."""
        poses = self._poses[next(iter(samples.roles.values()))]
        by_pose = np.argsort(poses, stable=True)
        ends = [np.searchsorted(poses[by_pose], poses, side) for side in ("left", "right")]
        start, end = (tf.gather(x, number) for x in ends)
        place = tf.random.stateless_uniform([], seed, start, end, tf.int64)
        partner = [self._read(tf.gather(samples.roles[role][by_pose], place)) for role in faces]

        def vary(seed: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
            random, views = np.random.default_rng(seed), list(map(Faces, arrays[::2], arrays[1::2]))
            ours, theirs = views[: len(faces)], views[len(faces) :]
            share = 0.0
            if random.random() < samples.morph:
                ours, share = morphing.morph(ours, theirs, random)
            if random.random() < samples.restage:
                ours = randomization.randomize(ours[0], ours[1], random)
            return [np.array(share, np.float32), *tf.nest.flatten(ours)]

        before = tf.nest.flatten(list(faces.values()))
        arguments = [seed, *before, *tf.nest.flatten(partner)]
        dtypes = [tf.float32, *(x.dtype for x in before)]
        share, *after = tf.numpy_function(vary, arguments, dtypes, stateful=False)
        after = [tf.ensure_shape(x, like.shape) for x, like in zip(after, before, strict=True)]
        mix = {
            "label": tf.gather(samples.labels[by_pose], place),
            "share": tf.ensure_shape(share, ()),
        }
        return dict(zip(faces, map(Faces, after[::2], after[1::2]), strict=True)), mix

    def shuffled(
        self,
        samples: Samples,
        batch_size: int,
        seed: int = 0,
        first_step: int = 0,
        augment: bool = False,
        context: tf.distribute.InputContext | None = None,
    ) -> tf.data.Dataset:
        """Endless batches for one worker's replicas. Together they make up each global batch."""
        context = context or tf.distribute.InputContext()
        start, share = first_step * batch_size, batch_size // context.num_input_pipelines
        picks = {
            role: _epochs(len(rows), seed, number * samples.unpaired, start)
            for number, (role, rows) in enumerate(samples.roles.items())
        }

        def is_ours(position: tf.Tensor, _: object) -> tf.Tensor:
            return position % batch_size // share == context.input_pipeline_id

        def load(position: tf.Tensor, pick: dict[str, tf.Tensor]) -> Batch:
            faces = {role: self._read(tf.gather(samples.roles[role], pick[role])) for role in picks}
            first = pick[next(iter(picks))]
            labels = {"label": tf.gather(samples.labels, first), "position": position}
            if samples.morph or samples.restage:
                key = tf.stack([seed + 2**31, position])
                faces, labels["partner"] = self._varied(faces, samples, first, key)
            if augment:
                faces = jitter.jitter(faces, tf.stack([seed, position]))
            return faces | labels

        return _untuned(
            tf.data.Dataset.zip(picks)
            .enumerate(start)
            .filter(is_ours)
            .map(load, tf.data.AUTOTUNE, deterministic=True)
            .batch(context.get_per_replica_batch_size(batch_size), drop_remainder=True)
            .prefetch(2 * context.num_replicas_in_sync)
        )


def _untuned(batches: tf.data.Dataset) -> tf.data.Dataset:
    """AUTOTUNE then means every core. The tuner's thread can take a minute to stop."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return batches.with_options(options)


def _epochs(count: int, seed: int, stream: int, start: int) -> tf.data.Dataset:
    """One permutation after another, from position `start`. Earlier epochs are never drawn."""

    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        key = tf.stack([seed + (stream << 32), number])
        order = tf.argsort(tf.random.stateless_uniform([count], key, dtype=tf.float64))
        return tf.data.Dataset.from_tensor_slices(order)

    return tf.data.Dataset.range(start // count, 2**62).flat_map(epoch).skip(start % count)

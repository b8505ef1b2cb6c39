"""tf.data batches of images and landmarks. Their order depends on the seed and the step alone."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from data_pipeline.augmentation import jitter, morphing, randomization
from data_pipeline.faces.geometry import Faces
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.samples import Samples

Batch = dict[str, Any]  # Faces by role, with "position", "label" and, if morphed, "partner"
_BYTES, _LANDMARKS = tf.io.FixedLenFeature([], tf.string), tf.io.FixedLenFeature([5, 2], tf.float32)


class Loader:
    def __init__(self, dataset: Dataset, image_size: int) -> None:
        self._dataset, self._size = dataset, image_size
        # A folder has one studio's light, and its poses mean the same.
        self._poses = dataset.angles(dataset.photos["yaw"]) + 1000 * dataset.folder_numbers
        with tf.device("CPU"):
            self._shards = tf.constant([bytes(shard) for shard in dataset.shards])
            self._shard_numbers = tf.constant(dataset.shard_numbers)
            self._offsets = tf.constant(dataset.photos["offset"], tf.int64)

    def _record(self, row: tf.Tensor, **features: tf.io.FixedLenFeature) -> dict[str, tf.Tensor]:
        shard = tf.gather(self._shards, tf.gather(self._shard_numbers, row))
        from_offset = tf.raw_ops.TFRecordDatasetV2(
            filenames=shard[None],
            compression_type="",
            buffer_size=0,
            byte_offsets=tf.gather(self._offsets, row)[None],
        )
        records = tf.data.experimental.from_variant(from_offset, tf.TensorSpec([], tf.string))
        return tf.io.parse_single_example(records.take(1).get_single_element(), features)

    def _read(self, row: tf.Tensor) -> Faces:
        record = self._record(row, image=_BYTES, landmarks=_LANDMARKS)
        image = tf.io.decode_png(record["image"], channels=3)
        zoom = self._size / tf.cast(tf.shape(image)[0], tf.float32)

        def reduced() -> tf.Tensor:
            smaller = tf.image.resize(image, (self._size, self._size), "area")
            return tf.cast(tf.round(smaller), tf.uint8)

        image = tf.cond(zoom != 1, reduced, lambda: image)
        image = tf.ensure_shape(image, (self._size, self._size, 3))
        return Faces(image, (record["landmarks"] + 0.5) * zoom - 0.5)

    def in_order(self, rows: np.ndarray, batch_size: int = 32) -> Iterator[Faces]:
        """NumPy batches of `rows`, read as they are needed."""
        faces = tf.data.Dataset.from_tensor_slices(rows).map(self._read, tf.data.AUTOTUNE)
        return _untuned(faces.batch(batch_size).prefetch(1)).as_numpy_iterator()

    def all(self, rows: np.ndarray) -> Faces:
        return next(self.in_order(rows, len(rows)))

    def busts(self, split: str) -> Iterator[bytes]:
        """Each turned portrait's stored `Bust`."""
        rows = self._dataset.targets(split)
        rows = tf.data.Dataset.from_tensor_slices(rows[self._dataset.is_rendered[rows]])
        return rows.map(lambda row: self._record(row, bust=_BYTES)["bust"]).as_numpy_iterator()

    def _partner(self, samples: Samples, number: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """The number of another sample of the same pose."""
        poses = self._poses[samples.first_rows]
        by_pose = np.argsort(poses, stable=True)
        ends = [np.searchsorted(poses[by_pose], poses, side) for side in ("left", "right")]
        start, end = (tf.gather(x, number) for x in ends)
        return tf.gather(by_pose, tf.random.stateless_uniform([], seed, start, end, tf.int64))

    def _varied(
        self, faces: dict[str, Faces], samples: Samples, number: tf.Tensor, seed: tf.Tensor
    ) -> Batch:
        """Morphs and randomizes a sample, in OpenCV. Adds the partner's label and share of it."""
        other = self._partner(samples, number, seed)
        partner = [self._read(tf.gather(samples.roles[role], other)) for role in faces]

        def vary(seed: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
            random, views = np.random.default_rng(seed), _as_faces(arrays[::2], arrays[1::2])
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
            "label": tf.gather(samples.labels, other),
            "share": tf.ensure_shape(share, ()),
        }
        return dict(zip(faces, _as_faces(after[::2], after[1::2]), strict=True)) | {"partner": mix}

    def _rendered(self, rows: dict[str, tf.Tensor], samples: Samples, seed: tf.Tensor) -> dict:
        """A sample of a turned portrait, with new views near the yaws of its stored ones."""
        from data_pipeline.portraits import poses  # loads Numba
        from data_pipeline.portraits.bust import Bust
        from data_pipeline.portraits.samples import fresh_sample

        def render(seed: np.ndarray, views: np.ndarray, stored: bytes) -> list[np.ndarray]:
            random = np.random.default_rng(seed)
            yaws = poses.draw_yaws(self._dataset.photos["yaw"][views], samples.yaw_range, random)
            restage = random.random() < samples.restage
            faces = fresh_sample(Bust.from_bytes(stored), yaws, self._size, random, restage)
            return tf.nest.flatten(faces)

        views = {role: row for role, row in rows.items() if role != "frontal"}
        target = tf.gather(self._dataset.photos["target"], next(iter(views.values())))
        arguments = [seed, list(views.values()), self._record(target, bust=_BYTES)["bust"]]
        arrays = tf.numpy_function(
            render, arguments, [tf.uint8, tf.float32] * (len(views) + 1), stateful=False
        )
        images = (tf.ensure_shape(x, (self._size, self._size, 3)) for x in arrays[::2])
        landmarks = (tf.ensure_shape(x, (5, 2)) for x in arrays[1::2])
        faces = dict(zip([*views, "frontal"], _as_faces(images, landmarks), strict=True))
        if samples.unpaired:
            faces["frontal"] = self._read(rows["frontal"])
        return {role: faces[role] for role in rows}

    def _head_pair(self, samples: Samples, number: tf.Tensor, seed: tf.Tensor) -> Batch:
        """The fields of a `HeadPair`."""
        from data_pipeline.heads import pairs  # loads Numba

        numbers = number, self._partner(samples, number, seed)
        rows = [tf.gather(x, n) for n in numbers for x in samples.roles.values()]
        yaw = tf.gather(self._dataset.photos["yaw"], rows[0])
        # A portrait's target has a bust, and any other photo has a head.
        stored = tf.cond(
            tf.gather(self._dataset.is_rendered, rows[0]),
            lambda: self._record(rows[1], bust=_BYTES)["bust"][None],
            lambda: tf.stack([self._record(row, head=_BYTES)["head"] for row in rows]),
        )

        def draw(seed: np.ndarray, yaw: float, stored: np.ndarray) -> list[np.ndarray]:
            return tf.nest.flatten(
                pairs.draw(list(stored), yaw, samples, np.random.default_rng(seed))
            )

        specs = tf.nest.flatten(pairs.SPECS)
        arrays = tf.numpy_function(
            draw, [seed, yaw, stored], [x.dtype for x in specs], stateful=False
        )
        shaped = [tf.ensure_shape(x, spec.shape) for x, spec in zip(arrays, specs, strict=True)]
        return tf.nest.pack_sequence_as(pairs.SPECS, shaped)._asdict()

    def _sample(self, samples: Samples, pick: dict[str, tf.Tensor], seed: tf.Tensor) -> Batch:
        """`pick` has the sample's number for each role."""
        if samples.heads:
            return self._head_pair(samples, pick["side"], seed)
        rows = {role: tf.gather(x, pick[role]) for role, x in samples.roles.items()}
        first, is_varied = next(iter(rows)), bool(samples.morph or samples.restage)
        label = tf.gather(samples.labels, pick[first])

        def stored() -> Batch:
            faces = {role: self._read(row) for role, row in rows.items()}
            return self._varied(faces, samples, pick[first], seed) if is_varied else faces

        def rendered() -> Batch:
            unmixed = {"partner": {"label": label, "share": tf.constant(0.0)}}
            return self._rendered(rows, samples, seed) | (unmixed if is_varied else {})

        if not self._dataset.is_rendered.any():
            return stored() | {"label": label}
        is_rendered = tf.gather(self._dataset.is_rendered, rows[first])
        return tf.cond(is_rendered, rendered, stored) | {"label": label}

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
            sample = self._sample(samples, pick, tf.stack([seed + 2**31, position]))
            if augment:
                faces = {role: sample[role] for role in picks}
                sample |= jitter.jitter(faces, tf.stack([seed, position]))
            return sample | {"position": position}

        return _untuned(
            tf.data.Dataset.zip(picks)
            .enumerate(start)
            .filter(is_ours)
            .map(load, tf.data.AUTOTUNE, deterministic=True)
            .batch(context.get_per_replica_batch_size(batch_size), drop_remainder=True)
            .prefetch(2 * context.num_replicas_in_sync)
        )


def _as_faces(images: Iterable, landmarks: Iterable) -> list[Faces]:
    return [Faces(*pair) for pair in zip(images, landmarks, strict=True)]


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

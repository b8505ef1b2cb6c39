"""The TFDS dataset of TFRecords: one record per photo, which the loader reads by its offset."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

from data_pipeline.records.crops import Crop

_PER_SHARD, _PER_WRITE = 4096, 256


class RecordWriter:
    def __init__(self, folder: Path, size: int, rendered: bool, heads: bool = False) -> None:
        features = {
            "image": tfds.features.Image(shape=(size, size, 3), encoding_format="png"),
            "landmarks": tfds.features.Tensor(shape=(5, 2), dtype=np.float32),
            "yaw": np.float32,
            "is_target": np.bool_,
            **dict.fromkeys(("subject", "capture", "gender"), tfds.features.Text()),
        }
        if rendered:
            features |= {
                "pitch": np.float32,
                "head_mask": tfds.features.Image(shape=(size, size, 1), encoding_format="png"),
                "bust": tfds.features.Tensor(shape=(), dtype=np.str_),  # in a target's record
            }
        elif heads:
            features["head"] = tfds.features.Tensor(shape=(), dtype=np.str_)
        folder.mkdir(parents=True)
        identity = tfds.core.DatasetIdentity("faces", tfds.core.Version("1.0.0"), folder, __name__)
        info = tfds.core.DatasetInfo(
            builder=identity,
            description="Aligned faces. A capture's target is the frontal for its other views.",
            features=tfds.features.FeaturesDict(features),
        )
        self._folder = folder
        self._writer = tfds.core.SequentialWriter(info, _PER_SHARD)
        self._waiting: dict[str, list[dict[str, object]]] = {}

    def add(self, crop: Crop, is_target: bool) -> None:
        photo = crop.photo
        if photo.split not in self._waiting:
            self._writer.initialize_splits([photo.split])
        labels = {"subject": photo.subject, "capture": photo.capture, "gender": photo.gender}
        self._waiting.setdefault(photo.split, []).append(
            {
                "image": io.BytesIO(crop.png),
                "landmarks": crop.landmarks,
                "yaw": crop.yaw,
                "is_target": is_target,
                **crop.extras,
                **{name: text.encode(errors="backslashreplace") for name, text in labels.items()},
            }
        )
        if len(self._waiting[photo.split]) == _PER_WRITE:  # each write rewrites the metadata
            self._writer.add_examples({photo.split: self._waiting[photo.split]})
            self._waiting[photo.split] = []

    def close(self) -> dict[str, Iterator[tuple[str, int]]]:
        """For each split, the shard and the offset of each record in the order of writing."""
        self._writer.add_examples(self._waiting)
        self._writer.close_all()
        return {split: self._locations(split) for split in self._waiting}

    def _locations(self, split: str) -> Iterator[tuple[str, int]]:
        for shard in sorted(self._folder.glob(f"faces-{split}.tfrecord-*")):
            with shard.open("rb") as file:
                while length := file.read(8):
                    yield shard.name, file.tell() - 8
                    file.seek(struct.unpack("<Q", length)[0] + 8, io.SEEK_CUR)  # and two CRCs

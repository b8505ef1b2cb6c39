"""dlib's ResNet face recognizer (Davis King, public domain), read from its own file into Keras."""

import io
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops

from tpgan.models.layers import Tensor
from tpgan.recognizers.base import Recognizer
from tpgan.recognizers.framing import reframe

_MEAN = np.array([122.782, 117.001, 104.298], np.float32)
_STAGES = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))  # width and blocks
# Each puts two strangers among London's training frontals about 5 apart.
_LOSS_SCALES = {"map": 24.0, "embedding": 85.0}


def load(path: Path) -> Recognizer:
    network = build(path)

    def features(faces: Tensor) -> dict[str, Tensor]:
        return network((reframe(faces, 150, 0.31, 0.70) * 255 - _MEAN) / 256)

    stages = {name: network.output[name].shape[1:] for name in ("stage0", "stage1", "stage2")}
    return Recognizer("dlib", "dlib", features, _LOSS_SCALES, stages=stages)


def build(path: Path) -> keras.Model:
    tensors = _tensors(path.read_bytes())

    def conv(x: Tensor, filters: int, size: int, stride: int, activation: str | None) -> Tensor:
        """A convolution with the affine layer after it multiplied in."""
        values, (scale, offset) = next(tensors), next(tensors).reshape(2, filters)
        kernel = values[:-filters].reshape(filters, -1, size, size).transpose(2, 3, 1, 0)
        padding = "same" if stride == 1 else "valid"
        layer = layers.Conv2D(
            filters, size, stride, padding, activation=activation, kernel_initializer="zeros"
        )
        x = layer(x)
        layer.set_weights([kernel * scale, values[-filters:] * scale + offset])
        return x

    image = keras.Input((150, 150, 3))
    x = layers.MaxPooling2D(3, 2)(conv(image, 32, 7, 2, "relu"))
    stages = {}
    for stage, (filters, count) in enumerate(_STAGES):
        for number in range(count):
            stride = 2 if stage and not number else 1
            y = conv(conv(x, filters, 3, stride, "relu"), filters, 3, 1, None)
            if stride == 2:
                x, y = _pad_to_match(layers.AveragePooling2D(2)(x), y)
            x = layers.Activation("relu")(layers.Add()([x, y]))
        stages[f"stage{stage}"] = x
    pooled = layers.GlobalAveragePooling2D()(x)
    last = layers.Dense(128, use_bias=False, dtype="float32")
    network = keras.Model(image, stages | {"map": pooled, "embedding": last(pooled)}, name="dlib")
    last.set_weights([next(tensors).reshape(256, 128)])
    network.trainable = False
    return network


def _pad_to_match(*branches: Tensor) -> list[Tensor]:
    shape = np.max([x.shape[1:] for x in branches], axis=0)
    return [
        ops.pad(x, [(0, 0), *((0, int(extra)) for extra in shape - x.shape[1:])]) for x in branches
    ]


def _tensors(content: bytes) -> Iterator[np.ndarray]:
    """Each layer's parameters, flat, from the first layer to the last."""
    stream, tags = io.BytesIO(content), re.compile(rb"con_\d|affine_|fc_\d")

    def integers() -> Iterator[int]:
        while True:
            yield int.from_bytes(stream.read(stream.read(1)[0] & 15), "little")

    while tag := tags.search(content, stream.tell()):
        stream.seek(tag.end())
        *_, a, b, c, d = itertools.islice(integers(), 7 if tag[0].startswith(b"fc") else 5)
        yield np.frombuffer(stream.read(4 * math.prod((a, b, c, d))), "<f4")

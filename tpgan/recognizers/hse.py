"""Savchenko's MobileNet, trained on VGGFace2. No model trains against it."""

from pathlib import Path

import tensorflow as tf

from tpgan.recognizers.base import Recognizer
from tpgan.recognizers.framing import reframe

_BGR_MEAN = (103.939, 116.779, 123.68)


def load(path: Path) -> Recognizer:
    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    imported = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph, name=""), [])
    network = imported.prune("input_1:0", "global_pooling/Mean:0")

    def features(faces: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"embedding": network(reframe(faces, 224, 0.40, 0.74)[..., ::-1] * 255 - _BGR_MEAN)}

    return Recognizer("hse", "hse", features)

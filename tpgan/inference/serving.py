"""The SavedModel for TF Serving: a folder of versions, each with warm-up requests."""

import shutil
from pathlib import Path

import filelock
import numpy as np
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from data_pipeline.reading import images
from data_pipeline.sources.heads import Head
from data_pipeline.storage import files
from tpgan import model_file
from tpgan.inference.framing import Framing
from tpgan.inference.frontalizer import Frontalizer
from tpgan.inference.signatures import Served

WARMUP = Path("assets.extra", "tf_serving_warmup_requests")


def export(model: Frontalizer, exports: Path, framing: Framing) -> Path:
    """Writes the next version. It appears all at once, since TF Serving watches the folder."""
    if (exports / "saved_model.pb").exists() or exports.is_file():
        raise InputError(f"--output: {exports} must be a folder of versions; name its parent.")
    served = Served(model, framing)
    exports.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(exports / files.LOCK):
        folder = exports / str(max(model_file.versions(exports), default=0) + 1)
        with files.atomic(folder) as draft:
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(served, str(draft), dict(served.functions), options)
            (draft / WARMUP).parent.mkdir()
            if model.model:
                shutil.copyfile(model.model.path, draft / model_file.IN_EXPORT)
            _write_warmup(draft / WARMUP, model.image_size)
    return folder


def _write_warmup(path: Path, size: int) -> None:
    grey = np.full((2, size, size, 3), 128, np.uint8)
    landmarks = np.stack([alignment.TEMPLATE] * 2).astype(np.float32)
    landmarks[:, 2, 0] += [-20, 20]  # one face each way, for Pairwise-GAN's two generators
    landmarks *= size / alignment.SIZE
    encoded = [images.encode_png(image) for image in grey]
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(prediction_log("serving_default", image=grey, landmarks=landmarks))
        writer.write(prediction_log("from_bytes", image_bytes=encoded, landmarks=landmarks))
        writer.write(
            prediction_log("from_photo", photo_bytes=[images.encode_png(Head(0).draw(45))])
        )


def prediction_log(signature: str, **inputs: object) -> bytes:
    """TF Serving's PredictionLog, written out because its package pins TensorFlow's version."""
    request = _field(1, _field(3, signature.encode()))
    for name, value in inputs.items():
        tensor = tf.make_tensor_proto(value).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))
    return _field(6, _field(1, request))


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field. BytesList has one, numbered 1: only the tag differs."""
    return bytes([number << 3 | 2]) + tf.train.BytesList(value=[content]).SerializeToString()[1:]

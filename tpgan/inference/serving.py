"""The SavedModel for TF Serving: two signatures that check their inputs, and warm-up requests."""

import shutil
from pathlib import Path

import filelock
import numpy as np
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from data_pipeline.faces.geometry import Faces
from data_pipeline.reading import images
from data_pipeline.storage import files
from tpgan import model_file
from tpgan.inference.frontalizer import MISALIGNED, Frontalizer
from tpgan.models import calling

MAX_ENCODED_BYTES = 2**21
WARMUP = Path("assets.extra", "tf_serving_warmup_requests")


class _Served(tf.Module):
    def __init__(self, model: Frontalizer) -> None:
        super().__init__()
        self.weights = [
            x.value for network in model.gan.networks.values() for x in network.variables
        ]
        size = model.image_size
        image_spec, landmarks_spec = calling.signature(size)

        def frontalize(images: tf.Tensor, landmarks: tf.Tensor) -> tf.Tensor:
            # Some of TensorFlow's kernels fail on an empty batch, so that gets one blank face.
            batch = tf.shape(images)[0]
            padded = (
                tf.pad(x, [[0, tf.maximum(1 - batch, 0)]] + [[0, 0]] * (x.shape.rank - 1))
                for x in (images, landmarks)
            )
            return model.gan.inference_graph(*padded)[:batch]

        @tf.function(input_signature=[image_spec, landmarks_spec], autograph=False)
        def serving_default(image: tf.Tensor, landmarks: tf.Tensor) -> dict[str, tf.Tensor]:
            return {"frontal": frontalize(*_checked(image, landmarks, size))}

        @tf.function(
            input_signature=[tf.TensorSpec([None], tf.string), landmarks_spec], autograph=False
        )
        def from_bytes(image_bytes: tf.Tensor, landmarks: tf.Tensor) -> dict[str, tf.Tensor]:
            decoded = tf.map_fn(
                lambda x: _decode(x, size),
                image_bytes,
                fn_output_signature=tf.TensorSpec((size, size, 3), tf.uint8),
            )
            return {
                "frontal_bytes": tf.io.encode_png(frontalize(*_checked(decoded, landmarks, size)))
            }

        self.serving_default, self.from_bytes = serving_default, from_bytes


def _after(checks: list[tuple[tf.Tensor, str]], value: tf.Tensor) -> tf.Tensor:
    asserts = [tf.raw_ops.Assert(condition=holds, data=[message]) for holds, message in checks]
    with tf.control_dependencies(asserts):
        return tf.identity(value)


def _has_shape(x: tf.Tensor, shape: list) -> tf.Tensor:
    # A server does not hold a request to the signature, so the static shape must be forgotten.
    actual = tf.shape(tf.raw_ops.PlaceholderWithDefault(input=x, shape=None))
    padded = tf.pad(actual + 1, [[0, len(shape) + 1]])[: len(shape) + 1] - 1
    return tf.reduce_all(padded == tf.stack([*shape, -1]))


def _checked(image: tf.Tensor, landmarks: tf.Tensor, size: int) -> Faces:
    batch = tf.shape(image)[0]
    checks = [
        (_has_shape(image, [batch, size, size, 3]), f"image must be [batch, {size}, {size}, 3]"),
        (_has_shape(landmarks, [batch, 5, 2]), "landmarks must be [batch, 5, 2], one set an image"),
        (tf.reduce_all(tf.math.is_finite(landmarks)), "landmarks must be finite"),
    ]
    landmarks = _after(checks, landmarks)
    checks = [(tf.reduce_all(alignment.are_aligned(landmarks, size)), MISALIGNED)]
    return Faces(_after(checks, image), _after(checks, landmarks))


def _decode(encoded: tf.Tensor, size: int) -> tf.Tensor:
    """The size is read from the header first: a small file can hold an enormous image."""
    is_png, is_jpeg = tf.strings.substr(encoded, 0, 4) == b"\x89PNG", tf.io.is_jpeg(encoded)
    length = tf.strings.length(encoded)
    checks = [
        (
            length <= MAX_ENCODED_BYTES,
            f"image_bytes is over {MAX_ENCODED_BYTES >> 20} MB; send the aligned crop",
        ),
        ((is_png | is_jpeg) & (length > 24), "image_bytes must be a PNG or a JPEG"),
    ]
    encoded = _after(checks, encoded)
    sides = tf.cond(
        _after(checks, is_png),
        lambda: tf.io.decode_raw(tf.strings.substr(encoded, 16, 8), tf.int32, little_endian=False),
        lambda: tf.io.extract_jpeg_shape(encoded)[:2],
    )
    fits = tf.reduce_all(sides == size), f"image_bytes must be an aligned {size} x {size} crop"
    image = tf.io.decode_image(_after([fits], encoded), 3, expand_animations=False)
    return tf.ensure_shape(image, (size, size, 3))


def export(model: Frontalizer, exports: Path) -> Path:
    """Writes the next version. It appears all at once, since TF Serving watches the folder."""
    if (exports / "saved_model.pb").exists() or exports.is_file():
        raise InputError(f"--output: {exports} must be a folder of versions; name its parent.")
    served = _Served(model)
    signatures = {"serving_default": served.serving_default, "from_bytes": served.from_bytes}
    exports.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(exports / files.LOCK):
        folder = exports / str(max(model_file.versions(exports), default=0) + 1)
        with files.atomic(folder) as draft:
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(served, str(draft), signatures, options)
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

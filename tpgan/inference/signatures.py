"""What an exported model answers, and the limits of a request."""

from typing import Any

import keras
import tensorflow as tf

from data_pipeline.faces import alignment
from data_pipeline.faces.detection import detector, load_detector, tensors
from data_pipeline.faces.geometry import Faces
from tpgan.inference import decoding, reduction
from tpgan.inference.framing import Framing
from tpgan.inference.frontalizer import MISALIGNED, Frontalizer
from tpgan.models import calling

MAX_ENCODED_BYTES = 2**21  # of an aligned crop
MAX_BATCH = 1024
_AT_ONCE = 8  # faces in the generator, so that memory does not grow with the batch
_FILES = tf.TensorSpec([None], tf.string)
_MEASURES = {"box": (4,), "landmarks": (5, 2), "score": (), "yaw": ()}
Outputs = dict[str, tf.Tensor]


class Served(tf.Module):
    def __init__(self, model: Frontalizer, framing: Framing) -> None:
        super().__init__()
        self.weights = [
            x.value for network in model.gan.networks.values() for x in network.variables
        ]
        size, find = model.image_size, load_detector(model.detector).graph
        image_spec, landmarks_spec = calling.signature(size)

        def frontalize(faces: Faces) -> tf.Tensor:
            def step(start: tf.Tensor, done: tf.Tensor) -> tuple:
                part = model.gan.inference_graph(*(x[start : start + _AT_ONCE] for x in faces))
                return start + _AT_ONCE, tf.concat([done, part], 0)

            count = tf.shape(faces.images)[0]
            return tensors.repeat(step, lambda start, _: start < count, 0, faces.images[:0])[1]

        def serving_default(image: tf.Tensor, landmarks: tf.Tensor) -> Outputs:
            return {"frontal": frontalize(_checked(image, landmarks, size))}

        def from_bytes(image_bytes: tf.Tensor, landmarks: tf.Tensor) -> Outputs:
            decoded = tf.map_fn(
                lambda x: _decode_crop(x, size),
                _checked_files(image_bytes, "image_bytes"),
                fn_output_signature=tf.TensorSpec((size, size, 3), tf.uint8),
            )
            frontals = frontalize(_checked(decoded, landmarks, size))
            return {"frontal_bytes": tf.io.encode_png(frontals, compression=1)}

        def from_photo(photo_bytes: tf.Tensor) -> Outputs:
            return tf.map_fn(
                lambda x: _answer(x, find, model, framing),
                _checked_files(photo_bytes, "photo_bytes"),
                fn_output_signature=tf.nest.map_structure(tf.TensorSpec.from_tensor, _nothing("")),
                parallel_iterations=1,
            )

        self.functions = {
            function.__name__: tf.function(function, specs, autograph=False)
            for function, specs in (
                (serving_default, [image_spec, landmarks_spec]),
                (from_bytes, [_FILES, landmarks_spec]),
                (from_photo, [_FILES]),
            )
        }


def _answer(encoded: tf.Tensor, find: Any, model: Frontalizer, framing: Framing) -> Outputs:
    """For one photo. As in `find_faces`, it is decoded again if its face needs more pixels."""

    def look(limit: tf.Tensor, *_: object) -> tuple:
        photo = decoding.decode_photo(encoded, limit)
        faces = tensors.split(find(photo.pixels, 1.0, detector.MIN_SCORE), 1)[0]
        longest = photo.reduction * tf.cast(tf.reduce_max(tf.shape(photo.pixels)), tf.float32)
        sizes = photo.reduction * faces["size"]
        limit = reduction.for_faces(sizes, longest, framing.detail, keras.ops)
        is_last = limit >= photo.reduction
        reason = tf.where(photo.fault == "", "no face found", photo.fault)
        is_found = is_last & tensors.has_rows(faces)
        return (
            limit,
            is_last,
            tf.cond(is_found, lambda: found(photo, faces), lambda: _nothing(reason)),
        )

    def found(photo: decoding.Decoded, faces: Outputs) -> Outputs:
        _, frontal = model.photo_graph(framing)(photo.pixels, faces["landmarks"][0])
        in_photo = detector.enlarged(faces, photo.reduction)
        return {
            **{name: in_photo[name][0] for name in _MEASURES},
            "frontal_bytes": tf.io.encode_png(frontal, compression=1),
            "found": tf.constant(True),
            "reason": tf.constant(""),
        }

    start = float(reduction.LARGEST), False, _nothing("")
    return tf.while_loop(lambda _, is_last, __: ~is_last, look, start)[-1]


def _nothing(reason: tf.Tensor | str) -> Outputs:
    return {
        **{name: tf.zeros(shape) for name, shape in _MEASURES.items()},
        "frontal_bytes": tf.constant(""),
        "found": tf.constant(False),
        "reason": tf.convert_to_tensor(reason),
    }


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
        (batch <= MAX_BATCH, f"a request may hold {MAX_BATCH} images at most"),
        (_has_shape(image, [batch, size, size, 3]), f"image must be [batch, {size}, {size}, 3]"),
        (_has_shape(landmarks, [batch, 5, 2]), "landmarks must be [batch, 5, 2], one set an image"),
        (tf.reduce_all(tf.math.is_finite(landmarks)), "landmarks must be finite"),
    ]
    landmarks = _after(checks, landmarks)
    checks = [(tf.reduce_all(alignment.are_aligned(landmarks, size)), MISALIGNED)]
    return Faces(_after(checks, image), _after(checks, landmarks))


def _checked_files(files: tf.Tensor, name: str) -> tf.Tensor:
    batch = tf.size(files)
    checks = [
        (batch <= MAX_BATCH, f"a request may hold {MAX_BATCH} images at most"),
        (_has_shape(files, [batch]), f"{name} must be a list of files"),
    ]
    return _after(checks, files)


def _decode_crop(encoded: tf.Tensor, size: int) -> tf.Tensor:
    length, is_image = tf.strings.length(encoded), decoding.is_png(encoded) | tf.io.is_jpeg(encoded)
    too_long = f"image_bytes is over {MAX_ENCODED_BYTES >> 20} MB; send the aligned crop"
    checks = [
        (length <= MAX_ENCODED_BYTES, too_long),
        (is_image & (length > 24), "image_bytes must be a PNG or a JPEG"),
    ]
    encoded = _after(checks, encoded)
    fits = tf.reduce_all(decoding.stated_size(encoded) == size)
    encoded = _after([(fits, f"image_bytes must be an aligned {size} x {size} crop")], encoded)
    image = tf.io.decode_image(encoded, 3, expand_animations=False)
    return tf.ensure_shape(image, (size, size, 3))

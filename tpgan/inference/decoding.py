"""JPEG and PNG files as upright RGB, in tensor operations that no file can make fail."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tpgan.inference import reduction

MAX_PHOTO_BYTES, MAX_PHOTO_PIXELS = 64 * 2**20, 64_000_000
_EXIF_REACH = 2**17  # bytes; EXIF comes first in a file, and is at most half of this
_ORIENTATION = 0x112


class Decoded(NamedTuple):
    pixels: tf.Tensor
    reduction: tf.Tensor
    fault: tf.Tensor  # empty if the file was read

    @classmethod
    def failed(cls, fault: str) -> Decoded:
        return cls(tf.zeros((1, 1, 3), tf.uint8), tf.constant(1.0), tf.constant(fault))


def is_png(encoded: tf.Tensor) -> tf.Tensor:
    return tf.strings.substr(encoded, 0, 4) == b"\x89PNG"


def stated_size(encoded: tf.Tensor) -> tf.Tensor:
    """The two sides that the header gives: a small file can hold an enormous image."""
    return tf.cond(
        is_png(encoded),
        lambda: tf.io.decode_raw(tf.strings.substr(encoded, 16, 8), tf.int32, little_endian=False),
        lambda: tf.io.extract_jpeg_shape(encoded)[:2],
    )


def decode_photo(encoded: tf.Tensor, limit: tf.Tensor) -> Decoded:
    """A JPEG is reduced as far as the search for its main face allows, and `limit` at most."""

    def read() -> Decoded:
        # A graph cannot catch an error, but a dataset can skip the element that raised it.
        given = tf.data.Dataset.from_tensors((encoded, limit))
        attempt = given.concatenate(given.map(_with_end_marker)).map(_decode).ignore_errors()
        damaged = Decoded.failed("the file is damaged or cut short")
        either = attempt.concatenate(tf.data.Dataset.from_tensors(damaged)).take(1)
        return either.get_single_element()

    too_long = tf.strings.length(encoded) > MAX_PHOTO_BYTES
    is_other = ~is_png(encoded) & ~tf.io.is_jpeg(encoded)
    cases = [
        (too_long, _failing(f"the file is over {MAX_PHOTO_BYTES >> 20} MB; scale it down")),
        (is_other, _failing("the file is not a JPEG or a PNG")),
    ]
    return tf.case(cases, read, strict=True)


def _failing(fault: str) -> Callable[[], Decoded]:
    return lambda: Decoded.failed(fault)


@tf.autograph.experimental.do_not_convert
def _with_end_marker(jpeg: tf.Tensor, limit: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For a JPEG that lacks only that, as in `images.read_image`. It fails on any other file."""
    files = [jpeg + (filler * 64 + b"\xff\xd9") for filler in (b"\x00", b"\xaa")]
    first, second = (_decode(x, tf.constant(8.0)).pixels for x in files)
    with tf.control_dependencies([tf.Assert(tf.reduce_all(first == second), ["cut short"])]):
        return tf.identity(files[0]), limit


@tf.autograph.experimental.do_not_convert
def _decode(encoded: tf.Tensor, limit: tf.Tensor) -> Decoded:
    sides = tf.cast(stated_size(encoded), tf.float32)

    def jpeg() -> tuple[tf.Tensor, tf.Tensor]:
        wanted = reduction.for_search(tf.reduce_max(sides), reduction.MAIN_FACE, keras.ops)
        used = tf.minimum(wanted, limit)
        decoders = [
            lambda n=n: tf.io.decode_jpeg(encoded, 3, 2**n, dct_method="INTEGER_ACCURATE")
            for n in range(4)
        ]
        return tf.switch_case(tf.cast(tf.round(keras.ops.log2(used)), tf.int32), decoders), used

    def read() -> Decoded:
        pixels, used = tf.cond(is_png(encoded), lambda: (_on_white(encoded), 1.0), jpeg)
        return Decoded(_upright(pixels, _orientation(encoded)), used, tf.constant(""))

    too_large = _failing(f"the photo is over {MAX_PHOTO_PIXELS // 10**6} megapixels; scale it down")
    return tf.cond(tf.reduce_prod(sides) > MAX_PHOTO_PIXELS, too_large, read)


def _on_white(png: tf.Tensor) -> tf.Tensor:
    colours, alpha = tf.split(tf.io.decode_png(png, 4), [3, 1], -1)

    def blend() -> tf.Tensor:
        ink = tf.cast(255 - colours, tf.uint16) * tf.cast(alpha, tf.uint16)
        return 255 - tf.cast(ink // 255, tf.uint8)

    return tf.cond(tf.reduce_min(alpha) < 255, blend, lambda: colours)


def _orientation(encoded: tf.Tensor) -> tf.Tensor:
    """EXIF's, from 1 to 8. Anything else means that the file has none."""
    head = tf.strings.substr(encoded, 0, _EXIF_REACH)
    data = tf.io.decode_raw(head, tf.uint8, fixed_length=_EXIF_REACH)

    def read(places: tf.Tensor, count: int) -> tf.Tensor:
        indices = tf.clip_by_value(places[..., None] + np.arange(count), 0, _EXIF_REACH - 1)
        return tf.cast(tf.gather(data, indices), tf.int64)

    # A TIFF header follows a JPEG's "Exif\0\0", or a PNG's "eXIf".
    starts = tf.where((data == ord("I")) | (data == ord("M")))[:, 0]
    headers = [list(x + y) for x in (b"if\0\0", b"eXIf") for y in (b"II*\0", b"MM\0*")]
    is_header = tf.reduce_any(tf.reduce_all(read(starts - 4, 8)[:, None] == headers, 2), 1)
    start = tf.reduce_min(tf.where(is_header, starts, _EXIF_REACH))
    start = tf.minimum(start, _EXIF_REACH)

    def number(places: tf.Tensor, count: int) -> tf.Tensor:
        powers = 256 ** np.arange(count)
        weights = tf.where(read(start, 1) == ord("I"), powers, powers[::-1])
        return tf.reduce_sum(read(places, count) * weights, -1)

    directory = start + number(start + 4, 4)
    entries = directory + 2 + 12 * tf.range(number(directory, 2))
    is_wanted = tf.cast(number(entries, 2) == _ORIENTATION, tf.int64)
    return tf.reduce_max(tf.pad(is_wanted * number(entries + 8, 2), [[0, 1]]))


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def is_one_of(*values: int) -> tf.Tensor:
        return tf.reduce_any(orientation == values)

    turned = tf.cond(is_one_of(5, 6, 7, 8), lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels)
    axes = tf.where([is_one_of(3, 4, 7, 8), is_one_of(2, 3, 6, 7)])[:, 0]
    return tf.ensure_shape(tf.reverse(turned, axes), (None, None, 3))

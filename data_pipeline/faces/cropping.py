"""Cuts a face out of a photo in tensor operations, for Python and exported models alike.

It follows `alignment.warp`, which prepares training data, to within a level or two.
"""

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.faces import alignment
from data_pipeline.faces.geometry import Faces

LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
_MARGIN = 3  # pixels around the region, for the interpolation to read


def crop(
    photo: tf.Tensor, landmarks: tf.Tensor, framing: str, size: int, luma: bool = False
) -> Faces:
    """A batch of one, from 0 to 255 and black outside the photo. `luma` is quick, for detail."""
    side, corner = alignment.FRAMINGS[framing]
    angle, scale = alignment.tilt_and_scale(landmarks, keras.ops)
    scale *= size / side
    cos, sin = tf.cos(angle), tf.sin(angle)
    to_photo = tf.reshape(tf.stack([cos, sin, -sin, cos]), (2, 2)) / scale  # for rows of points
    eyes = alignment.rescale_landmarks(np.add(alignment.EYE_CENTRE, corner), size / side)
    origin = tf.reduce_mean(landmarks[:2], 0) - eyes[None].astype(np.float32) @ to_photo

    reach = np.array([[0, 0], [0, size], [size, 0], [size, size]], np.float32) @ to_photo + origin
    margin, last = _MARGIN / tf.minimum(scale, 1), tf.gather(tf.shape(photo), [1, 0]) - 1
    start, end = (
        tf.clip_by_value(tf.cast(x, tf.int32), 0, last)
        for x in (tf.reduce_min(reach, 0) - margin, tf.reduce_max(reach, 0) + margin)
    )
    region = photo[None, start[1] : end[1] + 1, start[0] : end[0] + 1]
    extent = tf.cast(end + 1 - start, tf.float32)
    # Averaged down to the crop's scale, then enlarged, so that the bilinear turn blurs nothing.
    reduced = tf.maximum(tf.round(extent * tf.minimum(scale, 1)), 1)
    enlarged = tf.maximum(tf.round(extent * scale * (1 if luma else 2)), 1)
    region = tf.raw_ops.ResizeArea(images=region, size=tf.cast(reduced[::-1], tf.int32))
    if luma:
        region = tf.nn.conv2d(region, LUMA[None, None], 1, "VALID")
    region = tf.raw_ops.ResizeBicubic(images=region, size=tf.cast(enlarged[::-1], tf.int32))

    shift = alignment.rescale_landmarks(origin - tf.cast(start, tf.float32), reduced / extent)
    matrix = tf.concat([to_photo * enlarged / extent, shift * enlarged / reduced], 0)
    image = tf.raw_ops.ImageProjectiveTransformV3(
        images=region,
        transforms=tf.pad(tf.reshape(tf.transpose(matrix), (1, 6)), [[0, 0], [0, 2]]),
        output_shape=(size, size),
        fill_value=0.0,
        interpolation="BILINEAR",
    )
    points = tf.matmul(landmarks - origin, to_photo * scale**2, transpose_b=True)
    return Faces(tf.ensure_shape(image, (1, size, size, 1 if luma else 3)), points[None])


def crop_bytes(photo: tf.Tensor, landmarks: tf.Tensor, framing: str, size: int) -> Faces:
    images, points = crop(photo, landmarks, framing, size)
    return Faces(tf.saturate_cast(tf.round(images), tf.uint8), points)

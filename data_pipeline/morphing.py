"""New people from two real ones, blended view by view. Neither paper does this."""

import tensorflow as tf

from data_pipeline.geometry import Faces

_REACH = 0.15  # how far a landmark drags the pixels around it, as a share of the image


def morph(a: Faces, b: Faces, share: tf.Tensor) -> Faces:
    """One uint8 face that is `share` of the way from `a` to `b`, in shape and in colour."""
    landmarks = a.landmarks + share * (b.landmarks - a.landmarks)
    size = a.images.shape[0]
    pixels = tf.reshape(tf.stack(tf.meshgrid(*[tf.range(float(size))] * 2), -1), (-1, 2))
    distances = tf.square(pixels[:, :1] - landmarks[:, 0]) + tf.square(
        pixels[:, 1:] - landmarks[:, 1]
    )
    pull = tf.nn.softmax(-distances / (_REACH * size) ** 2)
    first, second = (_sample(x.images, pixels + pull @ (x.landmarks - landmarks)) for x in (a, b))
    image = tf.reshape(tf.round(first + share * (second - first)), a.images.shape)
    return Faces(tf.cast(image, tf.uint8), landmarks)


def _sample(image: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
    """Bilinear, repeating the border."""
    size, colours = image.shape[0], tf.cast(tf.reshape(image, (-1, 3)), tf.float32)
    x, y = tf.unstack(tf.clip_by_value(points, 0, size - 1.001), axis=1)
    corner = tf.cast(tf.floor(y) * size + tf.floor(x), tf.int32)
    right, down = (x - tf.floor(x))[:, None], (y - tf.floor(y))[:, None]
    a, b, c, d = (tf.gather(colours, corner + step) for step in (0, 1, size, size + 1))
    upper, lower = a + right * (b - a), c + right * (d - c)
    return upper + down * (lower - upper)

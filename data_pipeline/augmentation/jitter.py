"""Optional jitter of one sample, drawn from its seed alone. Neither paper uses any."""

from collections.abc import Mapping

import tensorflow as tf

from data_pipeline.faces.geometry import Faces


def jitter(sample: Mapping[str, Faces], seed: tf.Tensor) -> dict[str, Faces]:
    """All views get the same colours. Inputs also move a little, as a detector's errors would."""
    colour_seed, *seeds = tf.unstack(tf.random.split(seed, len(sample) + 1))
    result = {}
    for (role, face), own_seed in zip(sample.items(), seeds, strict=True):
        face = Faces(_recolour(face.in_unit_range().images, colour_seed), face.landmarks)
        image, landmarks = face if role == "frontal" else _move(face, own_seed)
        result[role] = Faces(tf.saturate_cast(tf.round(image * 255), tf.uint8), landmarks)
    return result


def _recolour(image: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    draw = tf.random.stateless_uniform([6], seed, -1, 1)
    gain, saturation, bend = 1 + 0.06 * draw[:3] + 0.15 * draw[3], 0.25 * draw[4], 0.4 * draw[5]
    grey = image @ tf.fill([3, 3], 1 / 3)
    image += saturation * (image - grey)
    return (image + bend * image * (1 - image)) * gain


def _move(face: Faces, seed: tf.Tensor) -> Faces:
    size = face.images.shape[0]
    draw = tf.random.stateless_uniform([14], seed, -1, 1)
    angle, scale, shift = 0.08 * draw[0], 1 + 0.04 * draw[1], 0.02 * size * draw[2:4]
    cos, sin = scale * tf.cos(angle), scale * tf.sin(angle)
    to_source, centre = tf.stack([[cos, -sin], [sin, cos]]), tf.fill([2], (size - 1) / 2)
    offset = centre + shift - tf.linalg.matvec(to_source, centre)
    image = tf.raw_ops.ImageProjectiveTransformV3(
        images=face.images[None],
        transforms=[[cos, -sin, offset[0], sin, cos, offset[1], 0.0, 0.0]],
        output_shape=[size, size],
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="NEAREST",
    )[0]
    landmarks = (face.landmarks - offset) @ to_source / scale**2
    return Faces(image, landmarks + 0.008 * size * tf.reshape(draw[4:], [5, 2]))

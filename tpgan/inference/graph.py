"""The one inference graph, which Python, validation, evaluation and the export all call."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from data_pipeline.faces import geometry
from data_pipeline.faces.geometry import Faces

Networks = Mapping[str, keras.Model]


def frontalize(method: str, networks: Networks, faces: Faces) -> tf.Tensor:
    """Aligned uint8 faces to uint8 frontals."""
    faces, left = faces.in_unit_range(), geometry.faces_left(faces.landmarks)
    if method in ("tpgan", "warp"):  # they only ever see the hidden half on the right
        frontal = _generate(networks["generator"], geometry.mirror(faces, left))
        frontal = geometry.mirror_images(frontal, left)
    elif method == "pairwise":
        sides = tf.dynamic_partition(tf.range(tf.size(left)), tf.cast(left, tf.int32), 2)
        generators = networks["right"], networks["left"]
        parts = [_generate_some(g, faces, rows) for g, rows in zip(generators, sides, strict=True)]
        frontal = tf.ensure_shape(tf.dynamic_stitch(sides, parts), faces.images.shape)
    else:
        frontal = _generate(networks["generator"], faces)
    return to_bytes(frontal)


def to_bytes(images: tf.Tensor) -> tf.Tensor:
    return tf.saturate_cast(tf.round(images * 255), tf.uint8)


def generator_inputs(generator: keras.Model, faces: Faces) -> dict[str, tf.Tensor]:
    """The image, any landmarks or patches, and zeros for the noise."""
    known = {"image": faces.images, "landmarks": faces.landmarks}
    if "nose" in generator.input:
        known |= geometry.crop_patches(faces)
    batch = keras.ops.shape(faces.images)[0]
    return {
        name: known[name] if name in known else tf.zeros((batch, *spec.shape[1:]))
        for name, spec in generator.input.items()
    }


def _generate(generator: keras.Model, faces: Faces) -> tf.Tensor:
    return generator(generator_inputs(generator, faces), training=False)["frontal"]


def _generate_some(generator: keras.Model, faces: Faces, rows: tf.Tensor) -> tf.Tensor:
    chosen = Faces(*(tf.gather(values, rows) for values in faces))
    return tf.cond(tf.size(rows) > 0, lambda: _generate(generator, chosen), lambda: chosen.images)


def signature(size: int) -> list[tf.TensorSpec]:
    return [tf.TensorSpec((None, size, size, 3), tf.uint8), tf.TensorSpec((None, 5, 2))]


def compiled(
    method: str, networks: Networks, size: int
) -> tf.types.experimental.PolymorphicFunction:
    """`frontalize` as a function of images and landmarks, traced once for every batch size."""
    return tf.function(
        lambda images, landmarks: frontalize(method, networks, Faces(images, landmarks)),
        input_signature=signature(size),
        autograph=False,
    )

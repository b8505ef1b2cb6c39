import numpy as np
import pytest
import skimage.transform
import tensorflow as tf
from support import difference

from data_pipeline.augmentation import jitter
from data_pipeline.faces import alignment, geometry
from data_pipeline.faces.geometry import PATCHES, Faces
from data_pipeline.sources.heads import Head


@pytest.mark.parametrize("seed", range(20))
def test_alignment_undoes_any_similarity_at_any_yaw(seed):
    random = np.random.default_rng(seed)
    points = Head(seed).landmarks(random.choice([-90, -45, 0, 20, 90]))
    move = skimage.transform.SimilarityTransform(
        scale=random.uniform(0.2, 9), rotation=random.uniform(-3, 3), translation=(40, -7)
    )
    plain, moved = (
        alignment.transform(x, alignment.alignment_matrix(x)) for x in (points, move(points))
    )
    np.testing.assert_allclose(moved, plain, atol=1e-6)
    np.testing.assert_allclose(plain[:2].mean(0), (64, 40), atol=1e-6)
    assert plain[3:, 1].mean() == pytest.approx(88)


@pytest.mark.parametrize("scale", [0.7, 1, 3.3])
def test_the_crop_matches_scikit_image(scale):
    image, points = Head(1).draw(40), Head(1).landmarks(40)
    resized = skimage.transform.rescale(image, scale, 3, preserve_range=True, channel_axis=2)
    face, _ = alignment.align(resized.round().astype(np.uint8), (points + 0.5) * scale - 0.5)
    matrix = np.vstack([alignment.alignment_matrix(points), [0, 0, 1]])
    expected = skimage.transform.warp(
        image, np.linalg.inv(matrix), output_shape=(128, 128), order=3
    )
    assert difference(face, expected * 255).mean() < 1.5


@pytest.mark.parametrize("yaw", [-90, -45, 0, 45, 90])
def test_yaw_is_positive_with_the_nose_to_the_right(yaw):
    assert alignment.estimate_yaw(Head(0).landmarks(yaw)) == pytest.approx(yaw, abs=8)


def test_the_mean_face_is_cropped_where_the_template_pastes_it():
    y, x = np.indices((128, 128), np.float32)
    faces = Faces(
        tf.constant(np.dstack([x, y, x])[None]), tf.constant([alignment.TEMPLATE], "float32")
    )
    for name, patch in geometry.crop_patches(faces).items():
        assert tuple(patch[0, 0, 0, :2]) == (PATCHES[name].left, PATCHES[name].top)


@pytest.mark.parametrize("xla", [False, True])
def test_patches_match_numpy_even_beyond_the_border(xla):
    random = np.random.default_rng(0)
    images = random.random((12, 128, 128, 3), np.float32)
    points = random.uniform(-60, 190, (12, 5, 2)).astype(np.float32)
    patches = tf.function(geometry.crop_patches, jit_compile=xla)(Faces(images, points))
    padded = np.pad(images, [(0, 0), (100, 100), (100, 100), (0, 0)])
    centres = {"left_eye": [0], "right_eye": [1], "nose": [2], "mouth": [3, 4]}
    for (name, chosen), (h, w) in zip(
        centres.items(), [(40, 40), (40, 40), (32, 40), (32, 48)], strict=True
    ):
        for number, (x, y) in enumerate(points[:, chosen].mean(1).round().astype(int) + 100):
            expected = padded[number, y - h // 2 : y + h // 2, x - w // 2 : x + w // 2]
            np.testing.assert_array_equal(patches[name][number], expected)


def test_mirroring_turns_every_nose_right_and_undoes_itself():
    aligned = [alignment.align(Head(0).draw(yaw), Head(0).landmarks(yaw)) for yaw in (-60, 60)]
    faces = Faces(*(tf.constant(np.array(x)) for x in zip(*aligned, strict=True)))
    left = geometry.faces_left(faces.landmarks)
    turned = geometry.mirror(faces, left)
    assert left.numpy().tolist() == [True, False]
    np.testing.assert_allclose(turned.landmarks[0] + [1, 0], faces.landmarks[1], atol=1e-3)
    np.testing.assert_array_equal(turned.images[0], aligned[0][0][:, ::-1])
    np.testing.assert_array_equal(geometry.mirror(turned, left).images, faces.images)


@pytest.mark.parametrize("seed", range(5))
def test_augmented_landmarks_follow_their_pixels(seed):
    image = np.zeros((128, 128, 3), np.uint8)
    image[19:22, 99:102] = 255
    face = Faces(tf.constant(image), tf.constant([[100.0, 20.0]] * 5))
    result = jitter.jitter({"side": face, "frontal": face}, tf.constant([seed, 0], tf.int64))
    spot = np.argwhere(result["side"].images[..., 0] > 100).mean(0)[::-1]
    assert difference(result["side"].landmarks, spot).max() < 1.7
    np.testing.assert_array_equal(result["frontal"].landmarks, face.landmarks)

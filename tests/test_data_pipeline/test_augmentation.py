"""Morphing and restaging."""

import cv2
import numpy as np
import pytest
from support import difference

from data_pipeline.augmentation import appearance, backgrounds, camera, morphing, randomization
from data_pipeline.faces import alignment
from data_pipeline.faces.geometry import Faces
from data_pipeline.reading import images
from data_pipeline.sources.heads import Head

POINTS = np.array([[40, 40], [88, 40], [64, 64], [46, 90], [82, 90]], np.float32)


def dots(points):
    image = np.zeros((128, 128, 3), np.uint8)
    for point in points.astype(int):
        cv2.circle(image, point, 3, (250, 250, 250), -1)
    return Faces(cv2.GaussianBlur(image, (0, 0), 1), points)


def brightness_at_landmarks(face):
    return np.array([cv2.getRectSubPix(face.images, (1, 1), x.tolist()) for x in face.landmarks])


def view(number, yaw):
    return Faces(*alignment.align(Head(number).draw(yaw), Head(number).landmarks(yaw)))


@pytest.mark.parametrize("seed", range(8))
def test_a_morph_moves_features_with_their_landmarks_and_doubles_none(seed):
    other = POINTS + np.float32([[5, 0], [-5, 0], [0, 5], [-5, 0], [5, 0]])
    (result,), share = morphing.morph([dots(POINTS)], [dots(other)], np.random.default_rng(seed))
    assert 0 < share < 1
    assert 0 < difference(result.landmarks, POINTS).max() <= 3
    assert brightness_at_landmarks(result).min() > 200
    assert (result.images > 100).sum() == pytest.approx((dots(POINTS).images > 100).sum(), rel=0.2)


def test_every_view_is_mixed_alike_and_a_mismatch_not_at_all():
    a, random = view(1, 45), np.random.default_rng(0)
    b = Faces(a.images // 4 * 3, a.landmarks)
    (first, second), _ = morphing.morph([a, a], [b, b], random)
    np.testing.assert_array_equal(first.images, second.images)
    assert difference(first.images, a.images).mean() > 1
    noise = Faces(random.integers(0, 256, (128, 128, 3), np.uint8), b.landmarks)
    (kept, _), share = morphing.morph([a, a], [b, noise], random)
    assert share == 0
    np.testing.assert_array_equal(kept.images, a.images)


@pytest.mark.parametrize("seed", range(8))
def test_a_turned_frontal_keeps_its_features_under_its_landmarks(seed):
    turned = camera.turn(dots(POINTS), np.random.default_rng(seed))
    assert brightness_at_landmarks(turned).min() > 200
    assert 3 < alignment.estimate_yaw(turned.landmarks) < 40


@pytest.mark.parametrize("seed", range(8))
def test_reshaping_keeps_features_under_their_landmarks(seed):
    (face,) = appearance.reshape([dots(POINTS)], np.random.default_rng(seed))
    assert difference(face.landmarks, POINTS).max() > 0.1
    assert brightness_at_landmarks(face).min() > 240


@pytest.mark.parametrize("yaw", [-45, 45])
def test_a_mark_lies_on_the_same_part_of_the_near_cheek_in_both_views(yaw):
    grey = [np.full((128, 128, 3), 0.5, np.float32)] * 2
    side, frontal = appearance.mark_skin(grey, yaw, np.random.default_rng(0))
    # The near eye is 22 px from the middle, and 15 px at 45 degrees.
    columns = side[20:100, 48 if yaw > 0 else 79], frontal[20:100, 41]
    assert difference(*columns).max() < 0.2 * np.ptp(columns[1])


@pytest.mark.parametrize("seed", range(20))
def test_a_restaged_pair_is_still_aligned_and_of_one_skin(seed):
    side, frontal = randomization.randomize(
        view(seed, 30), view(seed, 0), np.random.default_rng(seed)
    )
    np.testing.assert_allclose(alignment.alignment_matrix(side.landmarks), np.eye(2, 3), atol=1e-3)
    np.testing.assert_allclose(frontal.landmarks[[0, 1, 3, 4], 1], [40, 40, 88, 88], atol=0.5)
    ours, theirs = (np.median(x.images[40:88, 40:88], (0, 1)) for x in (side, frontal))
    np.testing.assert_allclose(ours, theirs, rtol=0.25, atol=8)


@pytest.mark.parametrize("name", ["neutral_front/001_03", "smiling_right_profile/001_10"])
def test_a_studios_wall_is_found_and_the_face_is_not(shared, name):
    from tpgan import align_faces

    face = align_faces(images.read_image(shared / f"data/london/{name}.jpg"))[0]
    wall = backgrounds.find_wall(face.aligned / np.float32(255), face.aligned_landmarks)
    assert wall[100:110, -4:].mean() > 0.99
    assert wall[30:100, 36:62].max() < 0.01

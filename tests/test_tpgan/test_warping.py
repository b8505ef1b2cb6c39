"""The warping generator's layers."""

import keras
import numpy as np
import pytest
import scipy.ndimage
import tensorflow as tf
from support import difference

from data_pipeline.faces import alignment
from data_pipeline.sources.heads import Head
from tpgan import models, weights
from tpgan.models import finishing, tones, warping

RANDOM = np.random.default_rng(0)


def test_sampling_matches_scipy_inside_and_beyond_the_border():
    images = RANDOM.random((2, 16, 16, 3), np.float32)
    x, y = RANDOM.uniform(-3, 19, (2, 2, 5, 7)).astype(np.float32)
    result = warping.sample(*map(tf.constant, (images, x, y))).numpy()
    for n, channel in np.ndindex(2, 3):
        plane = images[n, ..., channel]
        expected = scipy.ndimage.map_coordinates(plane, [y[n], x[n]], order=1, mode="nearest")
        np.testing.assert_allclose(result[n, ..., channel], expected, atol=2e-3)


def test_relative_colours_hide_the_tone_and_can_be_undone():
    image = Head(3).draw(0)[None, :128, :128] / np.float32(255)
    relative, tone = tones.Relative()(image)
    np.testing.assert_allclose(tones.Absolute()([relative, tone]), image, atol=1e-5)
    darker, _ = tones.Relative()((image + 0.16) / 2 - 0.16)
    np.testing.assert_allclose(darker, relative, atol=1e-3)


@pytest.mark.parametrize("yaw", [30, 60])
def test_an_untrained_generator_already_brings_the_face_nearer_to_its_frontal(yaw):
    (side, points), (truth, _) = (
        alignment.align(Head(3).draw(x), Head(3).landmarks(x)) for x in (yaw, 0)
    )
    inputs = {"image": side[None] / np.float32(255), "landmarks": points[None]}
    output = models.build_warp_generator(4)(inputs)["frontal"][0] * 255
    errors = [difference(x, truth)[24:104, 28:100].mean() for x in (output, side)]
    assert errors[0] < 0.6 * errors[1]


@pytest.fixture(scope="module")
def network():
    network = models.build_warp_generator(2)
    network.set_weights([RANDOM.normal(0, 0.05, x.shape) for x in network.weights])
    return network


@pytest.mark.parametrize(("yaw", "changes"), [(0, False), (8, False), (25, True)])
def test_whatever_the_weights_a_frontal_is_left_alone(network, yaw, changes):
    image, points = alignment.align(Head(1).draw(yaw), Head(1).landmarks(yaw))
    output = network({"image": image[None] / np.float32(255), "landmarks": points[None]})
    assert (difference(output["frontal"][0] * 255, image).max() > 0.5) == changes


def test_it_survives_keras_saving(network, tmp_path):
    network.save(tmp_path / "warp.keras")
    image, points = alignment.align(Head(1).draw(50), Head(1).landmarks(50))
    inputs = {"image": image[None] / np.float32(255), "landmarks": points[None]}
    loaded = keras.models.load_model(tmp_path / "warp.keras")
    np.testing.assert_array_equal(loaded(inputs)["frontal"], network(inputs)["frontal"])


def test_the_fill_continues_the_photo_behind_the_face_and_leaves_other_black():
    image = np.full((1, 128, 128, 3), 0.6, np.float32)
    image[:, :, :30] = image[:, :12] = 0  # outside the photo
    image[:, :, 104:] = 0  # a black background
    image[:, 36:44, 40:60] = 0  # sunglasses
    [filled] = finishing.FillOutside()(image).numpy()
    expected = image[0].copy()
    expected[:, :30] = expected[:12, :80] = 0.6
    columns = np.r_[:80, 100:128]
    np.testing.assert_allclose(filled[:, columns], expected[:, columns], atol=0.05)


@pytest.mark.parametrize("direction", [-1, 1])
def test_side_light_goes_on_across_the_mirrored_half(direction):
    grey, yaw = np.full((1, 128, 128, 3), 0.5, np.float32), np.ones((1, 1, 1), np.float32)
    warped = grey + direction * np.linspace(-2, 2, 128, dtype=np.float32)[:, None]
    near, far = np.split(finishing.SideLight()([grey, warped, yaw]).numpy(), 2, 2)
    assert direction * (far.mean() - near.mean()) > 0.04


@pytest.mark.parametrize(
    ("yaw", "pixels", "opened"), [(5, 1, 0), (5, 2, 1), (5, -2, 1), (20, 0, 1)]
)
def test_the_gate_opens_for_a_turn_or_for_a_flow_that_levels_the_face(yaw, pixels, opened):
    photo, flow = np.zeros((1, 128, 128, 3), np.float32), np.zeros((1, 16, 16, 2), np.float32)
    flow[..., 1] = pixels / 16
    face, strength = finishing.Gate()([photo + 1, photo, np.radians(np.float32([[[yaw]]])), flow])
    assert np.unique(face).tolist() == np.unique(strength).tolist() == [opened]


def test_the_two_halves_of_a_profile_are_retouched_apart(network):
    image, points = alignment.align(Head(1).draw(80), Head(1).landmarks(80))
    inputs = {"image": image[None] / np.float32(255), "landmarks": points[None]}
    unfinished = models.build_warp_generator(2, finish=False)
    arrays = weights.values(weights.named({"generator": network}))
    weights.assign(weights.named({"generator": unfinished}), arrays, "network")
    faces = [x(inputs)["relative"][0].numpy() for x in (unfinished, network)]
    before, after = (difference(x, x[:, ::-1])[:, :56].mean() for x in faces)
    assert 20 * before < after


def test_at_a_small_yaw_the_old_background_is_gone():
    image, points = alignment.align(Head(1).draw(19), Head(1).landmarks(19))
    image[:, :8] = RANDOM.integers(1, 256, (128, 8, 3))
    inputs = {"image": image[None] / np.float32(255), "landmarks": points[None]}
    outputs = [models.build_warp_generator(2, x)(inputs) for x in (False, True)]
    assert 15 <= np.degrees(outputs[0]["yaw"]) < 20
    before, after = (np.std(x["frontal"][0, :, :3], (0, 1)).max() for x in outputs)
    assert after < before / 3

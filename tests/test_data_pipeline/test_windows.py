"""The detector's parts, against scikit-image and the mtcnn package."""

import importlib.resources

import cv2
import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from mtcnn.network.pnet import PNet
from mtcnn.network.rnet import RNet
from mtcnn.utils.tensorflow import load_weights
from scipy import ndimage, special
from support import difference

from data_pipeline.faces import alignment, cropping
from data_pipeline.faces.detection import mtcnn
from data_pipeline.faces.detection.proposals import Proposer
from data_pipeline.faces.detection.windows import Pyramid, Windows
from data_pipeline.sources.heads import Head
from tpgan.landmarks.windows import Window


@pytest.mark.parametrize("seed", range(12))
def test_a_crop_shows_a_point_where_its_window_says(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(900, 1100, 2)
    side = 64 * 2 ** random.uniform(0, 3) * np.exp(1j * random.uniform(0, 7))
    centre, place = complex(*random.uniform(400, 500, 2)), random.uniform(-0.3, 0.3, 2)
    point = centre + side * complex(*place)
    rows, columns = np.indices((height, width))
    dot = np.exp(-((abs(columns + 1j * rows - point) / abs(side) * 20) ** 2))
    photo = np.dstack([np.uint8(255 * dot)] * 3)
    windows = Windows(*(tf.constant([x], tf.complex64) for x in (centre, side)))
    crop = Pyramid.of(tf.constant(photo)).crop(windows, 64).numpy()[0]
    for pixels in (crop, Window(centre, side).crop(photo, 64)):  # in use, and in training
        found = np.array(ndimage.center_of_mass(pixels[..., 0]))[::-1]
        assert difference(found, (place + 0.5) * 64 - 0.5).max() < 0.05


def test_the_detector_and_its_training_frame_a_face_alike():
    faces = np.float32([Head(n).landmarks(20 * n - 90) for n in range(10)])
    ours = np.transpose(Windows.around(tf.constant(faces)))
    np.testing.assert_allclose(ours, [Window.around(x) for x in faces], atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_the_graphs_crop_is_the_one_that_training_data_gets(seed):
    random = np.random.default_rng(seed)
    zoom, (framing, size) = 2 ** random.uniform(-1, 2), [("aligned", 128), ("head", 224)][seed % 2]
    photo = cv2.resize(skimage.data.astronaut(), None, fx=zoom, fy=zoom)
    points = np.float32([[203, 101], [247, 103], [224, 127], [202, 141], [244, 143]])
    points = np.float32(zoom * (points + random.normal(0, 3, (5, 2)) + random.normal(0, 30, 2)))
    matrix = [alignment.alignment_matrix, alignment.head_matrix][seed % 2](points)
    images, landmarks = cropping.crop_bytes(tf.constant(photo), tf.constant(points), framing, size)
    assert difference(landmarks[0], alignment.transform(points, matrix)).max() < 1e-2
    assert difference(images[0], alignment.warp(photo, matrix, size)).mean() < 1.2


@pytest.mark.parametrize(
    ("ours", "theirs", "name"), [(mtcnn.load_pnet, PNet, "pnet"), (mtcnn.load_rnet, RNet, "rnet")]
)
def test_mtcnns_networks_agree_with_its_package(ours, theirs, name):
    images = skimage.data.astronaut()[None, 55:175:5, 165:285:5]
    network = theirs()
    network.build()
    network.set_weights(
        load_weights(importlib.resources.files("mtcnn") / f"assets/weights/{name}.lz4")
    )
    offsets, classes = network((images - 127.5) / 128)
    outputs = ours()(np.float32(images)).numpy()
    assert difference(outputs[..., :4], offsets).max() < 1e-4
    assert difference(special.expit(outputs[..., 4]), classes[..., 1]).max() < 1e-4


@pytest.mark.parametrize("turn", range(4))
def test_the_first_proposal_lies_on_the_face_and_is_turned_with_it(turn):
    photo = np.dstack([skimage.data.astronaut()[:300], np.zeros((300, 512), np.uint8)])
    photo[118, 224, 3] = 1
    photo = np.rot90(photo, -turn)
    pyramid = Pyramid.of(tf.constant(photo[..., :3]))
    found = Proposer()(pyramid, tf.constant([0.2, 0.14, 0.1]), tf.range(4))
    window = Window(*(x.numpy()[0] for x in found))
    assert abs(window.centre - complex(*np.argwhere(photo[..., 3])[0, ::-1])) < 15
    assert abs(window.side - 120 * 1j**turn) < 30

"""The detector's parts, against scikit-image and the mtcnn package."""

import importlib.resources

import numpy as np
import pytest
import skimage.data
from mtcnn.network.pnet import PNet
from mtcnn.network.rnet import RNet
from mtcnn.utils.tensorflow import load_weights
from scipy import ndimage, special
from support import difference

from data_pipeline.faces.detection import mtcnn
from data_pipeline.faces.detection.proposals import Proposer
from data_pipeline.faces.detection.windows import Pyramid, Window


@pytest.mark.parametrize("seed", range(12))
def test_a_crop_shows_a_point_where_its_window_says(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(900, 1100, 2)
    side = 64 * 2 ** random.uniform(0, 3) * np.exp(1j * random.uniform(0, 7))
    window, place = (
        Window(complex(*random.uniform(400, 500, 2)), side),
        random.uniform(-0.3, 0.3, 2),
    )
    x, y = window.to_photo(place)
    rows, columns = np.indices((height, width))
    dot = np.exp(-((np.hypot(columns - x, rows - y) / abs(side) * 20) ** 2)).astype(np.float32)
    found = np.array(ndimage.center_of_mass(Pyramid(dot).crop(window, 64)))[::-1]
    assert difference(found, (place + 0.5) * 64 - 0.5).max() < 0.05
    np.testing.assert_allclose(window.from_photo(np.array([x, y])), place)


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
    outputs = ours()(images).numpy()
    assert difference(outputs[..., :4], offsets).max() < 1e-4
    assert difference(special.expit(outputs[..., 4]), classes[..., 1]).max() < 1e-4


@pytest.mark.parametrize("turn", range(4))
def test_the_first_proposal_lies_on_the_face_and_is_turned_with_it(turn):
    photo = np.dstack([skimage.data.astronaut()[:300], np.zeros((300, 512), np.uint8)])
    photo[118, 224, 3] = 1
    photo = np.rot90(photo, -turn)
    window, *_ = Proposer()(Pyramid(photo[..., :3]), [0.2, 0.14, 0.1], range(4))
    assert abs(window.centre - complex(*np.argwhere(photo[..., 3])[0, ::-1])) < 15
    assert abs(window.side - 120 * 1j**turn) < 30

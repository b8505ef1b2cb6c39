"""Training the landmark network."""

import busts
import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from PIL import Image
from support import ROOT, difference

from data_pipeline.errors import InputError
from data_pipeline.faces.detection import load_detector, network
from data_pipeline.records.dataset import Dataset
from tpgan import flag_parsing, train_landmarks
from tpgan.landmarks import batches, examples, training


@pytest.fixture(scope="module")
def eggs(tmp_path_factory):
    return busts.prepare_eggs(tmp_path_factory.mktemp("eggs"))


def test_a_batchs_labels_lie_on_its_pictures(eggs, monkeypatch):
    for name in ("_photographed", "_cropped"):
        monkeypatch.setattr(batches, name, lambda image, *_: image)
    monkeypatch.setattr(batches.Batches, "_covered", lambda _, image, *__: image)
    renders, portraits = examples.from_portraits(Dataset(eggs), 6)
    assert len(renders) == 6 * len(portraits) == 6 * len(Dataset(eggs).people("train"))
    faces = [x for x in renders + portraits if abs(x.yaw) < 45 and abs(x.pitch) < 20]
    black = np.zeros((examples.CANVAS, examples.CANVAS, 4), np.uint8)
    source = batches.Batches([faces], [1], [examples.Example(black)], [black[..., :3]])
    batch = source.draw(200, np.random.default_rng(0))
    chosen = (batch["is_face"] == 1) & (abs(batch["landmarks"]) < 0.48).all((1, 2))
    assert chosen.sum() > 60
    x, y = np.moveaxis(((batch["landmarks"][chosen] + 0.5) * network.SIZE).astype(int), -1, 0)
    colours = batch["image"][chosen][np.arange(len(x))[:, None], y, x]
    assert np.mean(colours[..., 2] > 2 * busts.SKINS[0][2]) > 0.85  # the dots are blue
    # The nose is off the middle of the eyes on the side that the yaw says.
    points = batch["landmarks"][chosen]
    across = points[:, 1] - points[:, 0]
    offsets = ((points[:, 2] - points[:, [0, 1, 3, 4]].mean(1)) * across).sum(1)
    assert np.corrcoef(offsets, batch["pose"][chosen, 0])[0, 1] > 0.7


def test_only_faces_count_for_landmarks_and_pose():
    batch = {"landmarks": tf.zeros((2, 5, 2)), "pose": tf.zeros((2, 2)), "is_face": [1.0, 0.0]}
    outputs = {
        "landmarks": tf.constant([[[0.03, 0.04]] * 5, [[9.0, 9.0]] * 5]),
        "heatmaps": tf.zeros((2, 5, 256)),
        "pose": tf.constant([[10.0, -4.0], [99.0, 99.0]]),
        "logit": tf.zeros(2),
    }
    terms = training.losses(outputs, {n: tf.constant(x) for n, x in batch.items()})
    expected = [0.05 * 2.8 * 48, np.log(256), 7, np.log(2)]
    assert difference(list(terms.values()), expected).max() < 0.01


@pytest.mark.slow
def test_the_command_goes_on_from_a_detector_and_writes_one(eggs, tmp_path):
    for name, photo in (("things/a", skimage.data.coffee()), ("faces/a", skimage.data.astronaut())):
        (tmp_path / name).parent.mkdir()
        Image.fromarray(photo).save(tmp_path / f"{name}.png")
    output = tmp_path / "mine.weights.h5"
    flags = [f"--data_dir={eggs}", f"--scenes={tmp_path}/things", f"--output={output}"]
    flags += [f"--photos=portraits:{tmp_path}/faces", "--init_from=auto", "--views=1", "--steps=2"]
    train_landmarks.main(flags)
    ours, bundled = (
        load_detector(x).detect(skimage.data.astronaut()) for x in (str(output), "auto")
    )
    assert 0 < difference(ours[0].landmarks, bundled[0].landmarks).max() < 3
    with pytest.raises(InputError, match="exists"):
        train_landmarks.main(flags)
    with pytest.raises(InputError, match="measuring only"):
        train_landmarks.main([*flags[:3], "--init_from=auto", f"--photos=cfp:{tmp_path}"])


def test_each_stage_goes_on_from_the_last():
    files = [f"--flagfile={ROOT}/flags/landmarks/{x}.cfg" for x in ("renders", "photos")]
    stages = [flag_parsing.parse([x], train_landmarks.LandmarkConfig, "") for x in files]
    assert [x.init_from for x in stages] == ["", *(x.output for x in stages[:-1])]
    assert len({x.output for x in stages}) == 2

"""The model that installs with the package."""

import os

import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from support import FIXTURES, ROOT, command, difference, fit, read_config, tiny

import tpgan
from data_pipeline.faces import alignment
from data_pipeline.reading import images
from data_pipeline.sources.heads import Head
from tpgan import export, metrics, model_file
from tpgan.recognizers import load_recognizer

VALIDATION = ("009", "029", "064", "097", "120", "139")


@pytest.fixture(scope="module")
def model():
    return tpgan.Frontalizer.load()


def turned_head(yaw):
    return alignment.align(Head(2).draw(yaw), Head(2).landmarks(yaw))


def test_it_is_small_and_is_what_its_flag_file_trains(model):
    config = read_config([f"--flagfile={ROOT}/flags/portraits.cfg"])
    description = model.model.description
    assert (description.shape, description.step) == (config.shape, config.steps)
    assert description.trained_against == ["dlib"]
    assert model.model.path.stat().st_size < 15e6


def test_stored_weights_keep_their_meaning(model):
    """The warping layers' constants are part of the format."""
    output = model.frontalize_aligned(*(x[None] for x in turned_head(40)))[0]
    assert difference(output, images.read_image(FIXTURES / "format1/bundled.png")).max() <= 2


def test_the_command_needs_no_flag_and_leaves_a_frontal_nearly_unchanged(tmp_path):
    (tmp_path / "photo.png").write_bytes(images.encode_png(skimage.data.astronaut()))
    result = command("frontalize", "photo.png", "--framing=aligned", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    (face,) = tpgan.align_faces(tmp_path / "photo.png")
    assert difference(images.read_image(tmp_path / "frontal/photo.png"), face.aligned).mean() < 2


def test_a_grey_photo_stays_grey(model):
    image, landmarks = turned_head(70)
    [frontal] = model.frontalize_aligned([image[..., [1, 1, 1]]], [landmarks])
    assert np.ptp(frontal, axis=2).max() == 0


def test_its_export_agrees_with_python(model, tmp_path):
    export.main([f"--output={tmp_path}"])
    served = tf.saved_model.load(tmp_path / "1")
    image, landmarks = map(np.array, zip(turned_head(-80), turned_head(45), strict=True))
    frontal = served.signatures["serving_default"](image=image, landmarks=landmarks)["frontal"]
    assert difference(frontal, model.frontalize_aligned(image, landmarks)).max() <= 1
    photo = images.encode_png(skimage.data.astronaut())
    [png] = served.signatures["from_photo"](photo_bytes=tf.constant([photo]))["frontal_bytes"]
    assert difference(images.decode_png(png.numpy()), model.frontalize(photo)).max() <= 1


def test_it_can_be_fine_tuned(model, heads, tmp_path):
    fit(tiny("warp", heads, tmp_path, width=32, steps=1, learning_rate=1e-9, init_from="bundled"))
    faces = [x[None] for x in turned_head(60)]
    tuned = tpgan.Frontalizer.load(tmp_path).frontalize_aligned(*faces)
    assert difference(tuned, model.frontalize_aligned(*faces)).max() <= 1


def test_a_users_own_folder_of_that_name_comes_first(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink(trained("pix2pix"), "bundled")
    assert model_file.find("bundled").config.method == "pix2pix"
    assert tpgan.Frontalizer.load().method == "warp"


def test_unseen_people_come_out_frontal_and_recognisable(model, shared):
    def photos(folder):
        return [next((shared / "data/london" / folder).glob(f"{x}_*")) for x in VALIDATION]

    truths = np.array([tpgan.align_faces(x)[0].aligned for x in photos("neutral_front")])
    hse = load_recognizer("hse")

    def embed(faces):
        return metrics.unit(hse.features(tf.constant(faces / 255, "float32"))["embedding"].numpy())

    outputs = np.array([model.frontalize(x) for x in photos("neutral_left_3quarter")])
    assert metrics.nearest(embed(outputs), embed(truths)).tolist() == list(range(6))
    profiles = np.array([model.frontalize(x) for x in photos("neutral_right_profile")])
    assert np.mean(metrics.ssim(profiles, truths)) > 0.55
    for output in (*outputs, *profiles):
        assert abs(alignment.estimate_yaw(tpgan.align_faces(output)[0].landmarks)) < 10

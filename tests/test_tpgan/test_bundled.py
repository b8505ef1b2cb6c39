"""The models that install with the package."""

import os

import cv2
import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from support import FIXTURES, ROOT, command, csv_rows, difference, fit, read_config, tiny

import tpgan
from data_pipeline.faces import alignment
from data_pipeline.reading import images
from data_pipeline.sources.heads import Head
from tpgan import export, methods, metrics, model_file, weights
from tpgan.recognizers import load_recognizer
from tpgan.training import state

VALIDATION = ("009", "029", "064", "097", "120", "139")


@pytest.fixture(scope="module")
def model():
    return tpgan.Frontalizer.load()


def turned_head(yaw):
    return alignment.align(Head(2).draw(yaw), Head(2).landmarks(yaw))


@pytest.mark.parametrize(
    ("name", "flags", "limit"),
    [("bundled", "head", 25e6), ("bundled_tpgan", "bundled_tpgan", 15e6)],
)
def test_each_is_small_and_is_what_its_flag_file_trains(name, flags, limit):
    config, model = read_config([f"--flagfile={ROOT}/flags/{flags}.cfg"]), model_file.find(name)
    assert (model.description.shape, model.description.step) == (config.shape, config.steps)
    assert model.description.trained_against == ["dlib"]
    assert model.path.stat().st_size < limit
    assert {x.dtype.name for x in model.arrays().values()} == {"float32"}


def test_a_warp_model_stored_without_finish_gives_the_faces_that_it_did(tmp_path):
    """The picture is what release 0.2.0's code makes of the same weights."""
    bundled, shape = model_file.find("bundled"), {"method": "warp", "width": 32, "image_size": 128}
    arrays = {n: x for n, x in bundled.arrays().items() if n.startswith("generator/")}
    model_file.write(tmp_path / "model.npz", model_file.Description(shape, 1, [], []), arrays)
    [face] = tpgan.Frontalizer.load(tmp_path).frontalize_aligned(
        *(x[None] for x in turned_head(40))
    )
    assert difference(face, images.read_image(FIXTURES / "format1/bundled.png")).max() <= 2


def test_the_command_needs_no_flag_and_gives_a_head_if_the_photo_shows_the_hair(tmp_path):
    photo = skimage.data.astronaut()
    for name, pixels in (("whole", photo), ("tight", photo[70:])):
        (tmp_path / f"{name}.png").write_bytes(images.encode_png(pixels))
    result = command("frontalize", "whole.png", "tight.png", "--sheet", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    rows = csv_rows(tmp_path / "frontal/results.csv")
    assert [(x["framing"], x["changed"]) for x in rows] == [("head", "yes"), ("aligned", "no")]
    head, face = (images.read_image(tmp_path / x["output"]) for x in rows)
    assert head.shape == face.shape == (512, 512, 3)
    assert difference(face, tpgan.align_faces(photo[70:], 512)[0].aligned).mean() < 3


def test_a_frontal_comes_back_as_its_aligned_crop(model):
    photo = skimage.data.astronaut()
    assert difference(model.frontalize(photo), tpgan.align_faces(photo)[0].aligned).max() <= 1


def test_a_face_that_looks_up_is_levelled(model, shared):
    photo = next((shared / "data/pointing04/Person03").glob("person031*+30+0.jpg"))
    [before], [after] = (tpgan.align_faces(x) for x in (photo, model.frontalize(photo)))
    assert abs(before.yaw) < 10
    assert after.aligned_landmarks[2, 1] > before.aligned_landmarks[2, 1] + 1.5  # the nose drops


def test_a_grey_photo_stays_grey(model):
    image, landmarks = turned_head(70)
    [frontal] = model.frontalize_aligned([image[..., [1, 1, 1]]], [landmarks])
    assert np.ptp(frontal, axis=2).max() == 0
    head = model.frontalize(Head(2).draw(70)[..., 1], Head(2).landmarks(70), framing="head")
    assert np.ptp(head, axis=2).max() <= 1


def test_a_head_holds_the_aligned_face_on_a_clean_background(model):
    photo, landmarks = Head(2).draw(-50), Head(2).landmarks(-50)
    face = model.frontalize(photo, landmarks)
    head = model.frontalize(photo, landmarks, framing="head", size=224)
    assert difference(head[alignment.face_window()], face)[36:92, 44:84].mean() < 1
    assert difference(head, images.read_image(FIXTURES / "format1/bundled_head.png")).max() <= 3
    assert np.ptp(head[:12, [*range(12), *range(-12, 0)]]) == 0


def test_its_export_agrees_with_python(model, tmp_path):
    export.main([f"--output={tmp_path}"])
    served = tf.saved_model.load(tmp_path / "1")
    image, landmarks = map(np.array, zip(turned_head(-80), turned_head(45), strict=True))
    frontal = served.signatures["serving_default"](image=image, landmarks=landmarks)["frontal"]
    assert difference(frontal, model.frontalize_aligned(image, landmarks)).max() <= 1
    photo = images.encode_png(skimage.data.astronaut())
    [png] = served.signatures["from_photo"](photo_bytes=tf.constant([photo]))["frontal_bytes"]
    assert difference(images.decode_png(png.numpy()), model.frontalize(photo)).max() <= 1


@pytest.mark.slow
def test_its_face_can_be_fine_tuned(model, heads, tmp_path):
    fit(tiny("warp", heads, tmp_path, width=32, steps=1, learning_rate=1e-9, init_from="bundled"))
    faces = [x[None] for x in turned_head(60)]
    tuned = tpgan.Frontalizer.load(tmp_path).frontalize_aligned(*faces)
    assert difference(tuned, model.frontalize_aligned(*faces)).max() <= 1


@pytest.mark.parametrize(("method", "source"), [("head", "warp"), ("tpgan", "bundled_tpgan")])
def test_a_run_starts_from_a_model_of_its_own_kind_or_kin(method, source, trained):
    location = trained(source) if source == "warp" else source
    stored = model_file.find(location)
    ours = methods.create(method, width=stored.config.width)
    state.warm_start(ours, location, state.History(set(), set()))
    started = weights.values(weights.named({"generator": ours.networks["generator"]}))
    np.testing.assert_equal(started, stored.arrays())


def test_a_users_own_folder_of_that_name_comes_first(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink(trained("pix2pix"), "bundled")
    assert model_file.find("bundled").config.method == "pix2pix"
    assert tpgan.Frontalizer.load().method == "head"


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


def test_a_large_frontal_has_detail_that_an_enlargement_lacks(model, shared):
    path = shared / "data/london_full_size/neutral_right_3quarter/011_04.jpg"
    photo = images.read_image(path)
    [face] = tpgan.align_faces(photo)

    def fine(photo):
        head = model.frontalize(photo, face.landmarks, framing="head", size=1024)[..., 1]
        return cv2.Laplacian(head, cv2.CV_32F).std()

    assert fine(photo) > 2 * fine(cv2.GaussianBlur(photo, None, 2))


@pytest.mark.parametrize("crop", [np.s_[:, :317], np.s_[254:457, 157:360]])
def test_a_photo_that_cuts_the_face_keeps_its_skin_and_gains_no_seam(model, shared, crop):
    photo = images.read_image(shared / "data/london/neutral_left_3quarter/009_02.jpg")
    whole, cut = (model.frontalize(x)[56:76, 26:102, 1].astype(float) for x in (photo, photo[crop]))
    assert abs(cut.mean() - whole.mean()) < 10
    assert abs(np.diff(cut)).max() < 1.5 * abs(np.diff(whole)).max()

"""--source=portraits, from a folder to batches. Eggs stand in for busts that need weights."""

import shutil

import busts
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from support import csv_rows, difference, fit, method_of, tiny

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from data_pipeline.portraits import poses, samples
from data_pipeline.portraits.bust import Bust
from data_pipeline.records import preparation
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from data_pipeline.records.samples import Samples
from data_pipeline.sources.listing import SourceConfig
from tpgan.training import state


@pytest.fixture(scope="module")
def eggs(tmp_path_factory):
    return busts.prepare_eggs(tmp_path_factory.mktemp("eggs"))


def choose_samples(config, dataset):
    return state.choose_samples(method_of(config), dataset)


def batches(dataset, samples, count, size=128, **options):
    data = Loader(dataset, size).shuffled(samples, 8, **options).take(count)
    return tf.nest.map_structure(lambda *x: np.concatenate(x), *data.as_numpy_iterator())


def test_each_photo_is_a_person_with_views_in_mirror_pairs(eggs):
    dataset = Dataset(eggs)
    assert sorted(dataset.photos["yaw"]) == sorted([0, -90, -60, -30, 30, 60, 90] * 6)
    assert len({*dataset.photos["person"]}) == 6
    assert len({*dataset.photos["name"]}) == 42
    assert len(dataset.mirror_pairs(dataset.views("train"))) == 3 * len(dataset.people("train"))
    skipped = {row["file"][-5:]: row["reason"] for row in csv_rows(eggs / "skipped.csv")}
    assert skipped == {"6.png": "covered", "7.png": "the same photo as 0.png"}


def test_stored_views_come_again_from_the_stored_bust(eggs):
    records = list(tfds.as_numpy(tfds.builder_from_directory(eggs / "records").as_dataset("train")))
    again = samples.fixed_views(Bust.from_bytes(records[0]["bust"]), 128)
    for record, posed in zip(records[:7], again, strict=True):
        assert np.allclose([record["yaw"], record["pitch"]], [posed.yaw, posed.pitch])
        assert difference(record["head_mask"][..., 0] / 255, posed.view.head).max() < 0.003
        assert np.array_equal(record["image"], posed.view.image)
        assert np.array_equal(record["landmarks"], posed.view.landmarks)


def test_every_sample_is_fresh_and_a_run_resumes_exactly(eggs):
    dataset = Dataset(eggs)
    row = dataset.probes("train")[:1]
    one = Samples({"side": row, "frontal": dataset.photos["target"][row]}, row * 0, restage=0.5)
    whole, rest = batches(dataset, one, 3), batches(dataset, one, 2, first_step=1)
    assert len({image.tobytes() for image in whole["side"].images}) == 24
    for a, b in zip(tf.nest.flatten(whole), tf.nest.flatten(rest), strict=True):
        assert np.array_equal(a[8:], b)
    assert not np.array_equal(whole["side"].images, batches(dataset, one, 3, seed=1)["side"].images)


def test_a_view_and_its_target_show_one_person_even_when_others_are_morphed(eggs, heads):
    dataset = Dataset(eggs, heads)
    config = tiny("warp", eggs, morph=1.0, max_yaw=40.0)
    batch = batches(dataset, choose_samples(config, dataset), 6)
    people = np.array(dataset.people("train"))[batch["label"]]
    turned = np.char.startswith(people, "portraits")
    assert 0 < turned.sum() < len(turned)
    assert not batch["partner"]["share"][turned].any() and batch["partner"]["share"].any()
    skins = np.array([busts.SKINS[int(person[-5])] for person in people[turned]])
    assert difference(batch["frontal"].images[turned, 52, 64], skins).max() < 4
    assert np.corrcoef(batch["side"].images[turned, 52, 60, 0], skins[:, 0])[0, 1] > 0.8


def test_pairwise_gan_gets_a_left_and_a_right_view_at_one_angle(eggs):
    dataset = Dataset(eggs)
    batch = batches(dataset, choose_samples(tiny("pairwise", eggs), dataset), 6, size=64)
    left, right = (batch[role].landmarks for role in ("left", "right"))
    gaps = [points[:, 1, 0] - points[:, 0, 0] for points in (left, right)]
    assert np.corrcoef(*gaps)[0, 1] > 0.8
    assert batch["left"].images.shape == (48, 64, 64, 3)
    # The egg's nose is flat, but its skull lies behind it.
    for role, inside in (("left", 44), ("right", 19)):
        reds = batch[role].images[:, 26, inside, 0], batch["frontal"].images[:, 26, 32, 0]
        assert np.corrcoef(*reds)[0, 1] > 0.7


@pytest.mark.parametrize("mirrored", range(4))
def test_a_mirrored_sample_keeps_its_direction_and_its_landmarks(mirrored):
    side, _ = samples.fresh_sample(busts.egg(), [35], 128, np.random.default_rng(mirrored))
    blue = side.images[..., 2].astype(int) - side.images[..., 0]
    dots = np.argwhere(blue[20:110, 30:100] > 0.2 * blue[20:110, 30:100].max())[:, ::-1] + [30, 20]
    assert np.linalg.norm(dots[:, None] - side.landmarks, axis=2).min(0).max() < 12
    np.testing.assert_array_equal(side.landmarks, alignment.image_left_first(side.landmarks))


def test_drawn_poses_cover_the_range_and_keep_to_the_limits():
    random = np.random.default_rng(0)
    yaws = [poses.draw_yaws([yaw], (0, 120), random) for yaw in (0, *poses.YAWS) * 200]
    assert np.histogram(yaws, np.arange(-95, 96, 10))[0].min() > 30
    assert np.abs(yaws).max() <= 95
    left, right = np.transpose([poses.draw_yaws([-30, 30], (25, 40), random) for _ in range(99)])
    assert (left == -right).all() and 25 <= right.min() < right.max() <= 40


def test_training_landmarks_run_from_true_to_worse_than_the_detectors():
    random, true = np.random.default_rng(0), alignment.TEMPLATE * 3
    errors = [np.linalg.norm(samples.as_detected(true, random) - true, axis=1) for _ in range(300)]
    least, most = np.percentile(np.mean(errors, 1) / 3, [5, 95])
    assert least < 0.5 and 2.5 < most < 5


@pytest.mark.parametrize("method", ["warp", "cyclegan"])
def test_folders_are_drawn_by_their_shares(eggs, heads, method):
    dataset = Dataset(eggs, heads)
    config = tiny(method, [eggs, heads], data_share=[80, 20])
    mixed, plain = (choose_samples(x, dataset) for x in (config, tiny(method, eggs)))
    for role, rows in mixed.roles.items():
        assert np.mean(dataset.folder_numbers[rows]) == pytest.approx(0.2, abs=0.02)
        assert {*rows} == {*plain.roles[role]}
    if method == "warp":
        side = dataset.photos[mixed.roles["side"]]
        assert (side["target"] == mixed.roles["frontal"]).all()
        assert (side["person"] == np.array(dataset.people("train"))[mixed.labels]).all()


@pytest.mark.parametrize("shares", ["0.5", "0.5,x", "0,0", "1.5,-0.5", "nan,1", "0.999,0.001"])
def test_wrong_shares_are_refused(shares):
    with pytest.raises(InputError, match="--data_share"):
        tiny("warp", ["a", "b"], data_share=shares.split(","))


def test_an_unpaired_method_trains_and_validates_on_portraits(eggs, tmp_path):
    assert fit(tiny("cyclegan", eggs, tmp_path / "run", steps=1)) == 1


def test_real_portraits_are_prepared_and_a_profile_is_skipped(shared, tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("001_03", "004_08", "002_05"):
        shutil.copy(next((shared / "data/london").glob(f"*/{name}.jpg")), tmp_path / "photos")
    config = SourceConfig(source="portraits", input=str(tmp_path / "photos"))
    preparation.prepare(config, tmp_path / "data")
    dataset = Dataset(tmp_path / "data")
    faces = Loader(dataset, 128).all(np.arange(14))
    seen = list(map(alignment.estimate_yaw, faces.landmarks))
    assert difference(seen, dataset.photos["yaw"]).max() < 15
    assert "turned" in csv_rows(tmp_path / "data/skipped.csv")[0]["reason"]

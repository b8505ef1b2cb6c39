import numpy as np
import pytest
import tensorflow as tf
from support import difference, save_head

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from data_pipeline.records import preparation
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from data_pipeline.records.samples import Samples
from data_pipeline.sources.heads import Head
from data_pipeline.sources.listing import SourceConfig


def order(heads, steps, **options):
    dataset = Dataset(heads)
    rows = dataset.views("train")
    batches = Loader(dataset, 32).shuffled(Samples({"side": rows}, np.arange(28)), 4, **options)
    return np.array([batch["label"] for batch in batches.take(steps)])


def test_a_row_reads_its_own_photo_at_any_size(heads):
    dataset = Dataset(heads)
    rows = np.array([48, 3, 17, 25])
    for size in (128, 64):
        for photo, image, points in zip(
            dataset.photos[rows], *Loader(dataset, size).all(rows), strict=True
        ):
            head = Head(int(photo["person"][-5:]))
            expected = alignment.align(head.draw(photo["yaw"]), head.landmarks(photo["yaw"]), size)
            assert difference(image, expected[0]).mean() < (1e-9 if size == 128 else 2)
            np.testing.assert_allclose(points, expected[1], atol=1e-3)


def test_each_epoch_is_another_order_of_every_sample(heads):
    first, second = order(heads, 14).reshape(2, 28)
    assert sorted(first) == sorted(second) == list(range(28))
    assert (first != second).any()
    assert (order(heads, 7, seed=1).ravel() != first).any()


@pytest.mark.parametrize("step", [5, 10**9])
def test_any_step_can_be_resumed_at_once(heads, step):
    np.testing.assert_array_equal(
        order(heads, 9, first_step=step - 5)[5:], order(heads, 4, first_step=step)
    )


def test_workers_share_each_batch(heads):
    shares = [order(heads, 9, context=tf.distribute.InputContext(2, n, 2)) for n in range(2)]
    np.testing.assert_array_equal(np.hstack(shares), order(heads, 9))


def test_triples_and_yaw_ranges(heads):
    dataset = Dataset(heads)
    pairs = dataset.photos[dataset.mirror_pairs(dataset.views("train", 45, 75))]
    assert pairs["yaw"].tolist() == [[-60, 60]] * 4
    assert (pairs["target"][:, 0] == pairs["target"][:, 1]).all()


def test_several_datasets_are_one_table(heads, tmp_path):
    save_head(tmp_path / "own/00000/a.png", 50, 0)
    save_head(tmp_path / "own/00000/b.png", 50, 45)
    config = SourceConfig(source="folder", input=str(tmp_path / "own"), image_size=256)
    preparation.prepare(config, tmp_path / "data")
    both = Dataset(heads, tmp_path / "data")
    assert len(both.people("train")) == 5
    target = Loader(both, 128).all(both.photos["target"][-1:]).images[0]
    assert (
        difference(target, alignment.align(Head(50).draw(0), Head(50).landmarks(0))[0]).mean() < 2
    )


def test_datasets_whose_splits_disagree_are_refused(tmp_path):
    for camera, yaw in (("051", 0), ("190", 45)):
        save_head(tmp_path / f"tree/160_01_01_{camera}_07.png", 0, yaw)
    for protocol in ("setting1", "setting2"):
        config = SourceConfig(source="multipie", input=str(tmp_path / "tree"), protocol=protocol)
        preparation.prepare(config, tmp_path / protocol)
    with pytest.raises(InputError, match="multipie/160 trains in one"):
        Dataset(tmp_path / "setting1", tmp_path / "setting2")


def test_morphing_mixes_people_of_the_same_pose(heads):
    dataset = Dataset(heads)
    rows = dataset.views("train")
    plain, morphed = (
        next(iter(Loader(dataset, 128).shuffled(Samples({"side": rows}, rows, morph=x), 28)))[
            "side"
        ]
        for x in (0, 1)
    )
    assert difference(plain.images, morphed.images).mean() > 2
    assert difference(plain.landmarks, morphed.landmarks).max() < 6


def test_varied_samples_resume_exactly(heads):
    dataset = Dataset(heads)
    rows = dataset.views("train")
    roles = {"side": rows, "frontal": dataset.photos["target"][rows]}

    def side(first_step, skipped, **shares):
        batches = Loader(dataset, 128).shuffled(Samples(roles, rows, **shares), 4, 0, first_step)
        return next(iter(batches.skip(skipped)))["side"].images

    resumed = side(2, 0, morph=1, restage=1)
    np.testing.assert_array_equal(resumed, side(0, 2, morph=1, restage=1))
    assert difference(resumed, side(2, 0, morph=1)).mean() > 5


@pytest.mark.parametrize(("power", "counts"), [(0, [16, 1]), (0.5, [16, 4]), (1, [16, 16])])
def test_balancing_repeats_small_classes(power, counts):
    labels = np.array([0] * 16 + [1])
    samples = Samples({"side": labels * 7}, labels).balanced(power)
    assert np.bincount(samples.labels).tolist() == counts
    np.testing.assert_array_equal(samples.roles["side"], samples.labels * 7)

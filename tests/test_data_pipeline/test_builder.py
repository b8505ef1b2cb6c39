import contextlib
import json
import os
import shutil
import types

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image
from support import csv_rows, save_head, touch

from data_pipeline.errors import InputError
from data_pipeline.records import builder, preparation
from data_pipeline.records.dataset import Dataset
from data_pipeline.sources.heads import Head
from data_pipeline.sources.listing import SourceConfig
from data_pipeline.storage import files


@pytest.fixture
def photos(tmp_path):
    for number, name in enumerate(["anna", "ben", "=carl"]):
        for shot, yaw in enumerate([-60, 9, 2, 45]):
            save_head(tmp_path / f"photos/{name}/{shot}.png", number, yaw)
    return SourceConfig(source="folder", input=str(tmp_path / "photos"))


def test_records_are_a_tfds_dataset(heads):
    dataset = tfds.builder_from_directory(heads / "records").as_dataset(split="test")
    records = list(tfds.as_numpy(dataset))
    assert len(records) == 14
    assert records[0]["image"].shape == (128, 128, 3)
    assert {float(record["yaw"]) for record in records if record["is_target"]} == {0}


def test_unlabelled_photos_get_a_yaw_and_the_best_lit_frontal(photos, tmp_path):
    Image.fromarray(Head(1).draw(2) // 4).save(tmp_path / "photos/ben/2.png")
    preparation.prepare(photos, tmp_path / "data")
    table = Dataset(tmp_path / "data").photos
    assert table["name"][np.unique(table["target"])].tolist() == [
        "=carl/2.png",
        "anna/2.png",
        "ben/1.png",
    ]
    np.testing.assert_allclose(table["yaw"][np.char.endswith(table["name"], "0.png")], -60, atol=15)


def test_every_skipped_file_has_a_reason(photos, tmp_path):
    (tmp_path / "photos/anna/0.png").write_text("no image")
    (tmp_path / "photos/ben/0.5pt").write_text("1 2")
    save_head(tmp_path / "photos/dora/0.png", 4, 60)
    preparation.prepare(photos, tmp_path / "data")
    reasons = [row["reason"] for row in csv_rows(tmp_path / "data/skipped.csv")]
    for reason, cause in zip(
        reasons, ["not an image", "5 or 68", "no usable frontal"], strict=True
    ):
        assert cause in reason
    assert len(Dataset(tmp_path / "data").missed) == 3


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    (tmp_path / "a.csv").write_bytes(
        files.encode_csv([["name", "yaw"], ["=1+1.jpg", -45], ["@a", 0]])
    )
    assert [list(x.values()) for x in csv_rows(tmp_path / "a.csv")] == [
        ["'=1+1.jpg", "-45"],
        ["'@a", "0"],
    ]


def test_stale_records_are_never_served(photos, tmp_path):
    data = tmp_path / "data"
    assert preparation.prepare(photos, data)
    assert not preparation.prepare(photos, data)
    with pytest.raises(InputError, match="--image_size=128"):
        preparation.prepare(SourceConfig(**vars(photos) | {"image_size": 64}), data)
    save_head(tmp_path / "photos/anna/0.png", 0, -30)
    with pytest.raises(InputError, match="other photos"):
        preparation.prepare(photos, data)
    before = Dataset(data).contents
    assert preparation.prepare(photos, data, overwrite=True)
    assert Dataset(data).contents != before


def test_a_users_files_are_never_overwritten(photos, tmp_path):
    with pytest.raises(InputError, match="holds other files"):
        preparation.prepare(photos, tmp_path / "photos", overwrite=True)
    touch(stranger := tmp_path / "stranger", "records/a.tfrecord")
    (stranger / "dataset.json").write_text('{"format": 1}')
    with pytest.raises(InputError, match="holds other files"):
        preparation.prepare(photos, stranger, overwrite=True)


@pytest.mark.parametrize("place", ["photos", ".photos", "records/photos"])
def test_overwriting_replaces_our_files_and_keeps_all_others(photos, tmp_path, place):
    touch(data := tmp_path / "data", ".git/HEAD")
    preparation.prepare(photos, data)
    before = Dataset(data).contents
    touch(data, "notes.txt", "records/notes.txt")
    shutil.move(photos.input, data / place)
    shutil.rmtree(data / place / "ben")
    theirs = [data / ".git/HEAD", *data.rglob("notes.txt"), *(data / place).rglob("*")]
    assert preparation.prepare(
        SourceConfig(source="folder", input=str(data / place)), data, overwrite=True
    )
    assert all(path.exists() for path in theirs)
    assert Dataset(data).contents != before
    assert set(data.glob("records/faces-*")) == set(Dataset(data).shards)


@pytest.mark.parametrize("name", ["dataset.json", "index.npz"])
def test_damage_is_named_and_can_be_overwritten(photos, tmp_path, name):
    preparation.prepare(photos, data := tmp_path / "data")
    whole, random = (data / name).read_bytes(), np.random.default_rng(0)
    for place in random.integers(len(whole), size=150):
        (data / name).write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with contextlib.suppress(InputError):  # some bytes do not matter; any other error fails
            preparation.report(data)
    for content in (b"", b"[]", b'{"format": 1}', whole[:-30]):
        (data / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name} is damaged"):
            Dataset(data)
    assert preparation.prepare(photos, data, overwrite=True)


@pytest.mark.parametrize("has_content_hash", [True, False])
def test_a_copy_of_the_photos_is_the_same_photos(photos, tmp_path, has_content_hash):
    preparation.prepare(photos, data := tmp_path / "data")
    if not has_content_hash:
        description = json.loads((data / "dataset.json").read_text())
        del description["photos"]
        (data / "dataset.json").write_text(json.dumps(description))
    copy = shutil.copytree(photos.input, tmp_path / "copy", copy_function=shutil.copy)
    os.utime(copy / "anna/0.png", (0, 0))
    assert not preparation.prepare(SourceConfig(source="folder", input=str(copy)), data)
    np.savetxt(copy / "anna/0.5pt", Head(0).landmarks(-60) + 3)
    with pytest.raises(InputError, match="other photos"):
        preparation.prepare(SourceConfig(source="folder", input=str(copy)), data)


@pytest.mark.parametrize("folders", [("frontal", "profile"), ("may", "june")])
def test_side_views_find_their_frontal_in_another_folder(tmp_path, folders):
    for folder, yaw in zip(folders, (0, 60), strict=True):
        for number, name in enumerate(("anna", "ben")):
            save_head(tmp_path / f"photos/{name}/{folder}/1.png", number, yaw)
    preparation.prepare(
        SourceConfig(source="folder", input=str(tmp_path / "photos")), tmp_path / "data"
    )
    table = Dataset(tmp_path / "data").photos
    assert table["name"][table["target"]].tolist() == [
        f"{x}/{folders[0]}/1.png" for x in ("anna", "anna", "ben", "ben")
    ]


def test_an_interrupted_run_leaves_nothing(photos, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(builder, "write_index", interrupt)
    with pytest.raises(KeyboardInterrupt):
        preparation.prepare(photos, tmp_path / "out/data")
    assert not [path for path in (tmp_path / "out").iterdir() if path.is_dir()]


def test_nothing_usable_says_why(tmp_path):
    save_head(tmp_path / "photos/anna/0.png", 0, 60)
    with pytest.raises(InputError, match="1 x its person or capture has no usable frontal"):
        preparation.prepare(
            SourceConfig(source="folder", input=str(tmp_path / "photos")), tmp_path / "data"
        )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("anna/0.png,a,60\nanna/2.png,a,0\nanna/3.png,a,-45", "flip its sign"),
        ("anna/0.png,a,\nanna/2.png,a,\nben/0.png,b,\n../photos/anna/2.png,b,", "in two splits"),
    ],
)
def test_labels_that_contradict_the_photos(photos, tmp_path, rows, message):
    (table := tmp_path / "photos/a.csv").write_text("path,subject,yaw\n" + rows)
    with pytest.raises(InputError, match=message):
        preparation.prepare(SourceConfig(source="csv", input=str(table)), tmp_path / "data")


def test_dark_multipie_shots_share_the_landmarks_of_lit_ones(tmp_path, monkeypatch):
    class SeesOnlyInLight:
        name = "fake"

        def detect(self, image, largest_only):
            return (
                [types.SimpleNamespace(landmarks=Head(0).landmarks(0), yaw=0)]
                if image.mean() > 50
                else []
            )

    monkeypatch.setattr(builder, "load_detector", lambda _: SeesOnlyInLight())
    for camera in ("051", "050"):
        for light, dimming in (("00", 20), ("07", 1)):
            Image.fromarray(Head(0).draw(0) // dimming).save(
                tmp_path / f"001_01_01_{camera}_{light}.png"
            )
    preparation.prepare(SourceConfig(source="multipie", input=str(tmp_path)), tmp_path / "data")
    assert "partial copy: train 4 of 161,460, probes 0 of 72,000" in preparation.report(
        tmp_path / "data"
    )
    assert len(Dataset(tmp_path / "data").targets("train")) == 2


def test_prepared_data_may_lie_among_the_photos(photos, tmp_path):
    assert preparation.prepare(photos, tmp_path / "photos/data")
    assert not preparation.prepare(photos, tmp_path / "photos/data")


def test_a_copy_of_the_photos_that_an_earlier_detector_prepared_is_the_same(photos, tmp_path):
    preparation.prepare(photos, data := tmp_path / "data")
    old = json.loads((data / "dataset.json").read_text())
    del old["photos"]
    old |= {"detector": "yunet", "content": "of other landmarks"}
    old["origin"] |= {"detector": "yunet", "files": "of other times"}
    (data / "dataset.json").write_text(json.dumps(old))
    assert not preparation.prepare(photos, data)
    (data / "dataset.json").write_text(json.dumps(old))
    save_head(tmp_path / "photos/anna/0.png", 9)
    with pytest.raises(InputError, match="other photos"):
        preparation.prepare(photos, data)


def test_cut_records_are_named(photos, tmp_path):
    preparation.prepare(photos, tmp_path / "data")
    shard = Dataset(tmp_path / "data").shards[0]
    shard.write_bytes(shard.read_bytes()[:999])
    with pytest.raises(InputError, match=f"{shard.name} is missing or cut"):
        Dataset(tmp_path / "data")

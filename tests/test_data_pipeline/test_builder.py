import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image
from support import csv_rows, save_head

from data_pipeline.errors import InputError
from data_pipeline.faces.detection.base import Detection
from data_pipeline.records import builder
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
    builder.prepare(photos, tmp_path / "data")
    table = Dataset(tmp_path / "data").photos
    assert table["name"][np.unique(table["target"])].tolist() == ["2.png", "2.png", "1.png"]
    np.testing.assert_allclose(table["yaw"][table["name"] == "0.png"], -60, atol=15)


def test_every_skipped_file_has_a_reason(photos, tmp_path):
    (tmp_path / "photos/anna/0.png").write_text("no image")
    (tmp_path / "photos/ben/0.5pt").write_text("1 2")
    save_head(tmp_path / "photos/dora/0.png", 4, 60)
    builder.prepare(photos, tmp_path / "data")
    reasons = [row["reason"] for row in csv_rows(tmp_path / "data/skipped.csv")]
    for reason, cause in zip(
        reasons, ["not an image", "5 or 68", "no usable frontal"], strict=True
    ):
        assert cause in reason
    assert len(Dataset(tmp_path / "data").missed) == 3


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    files.write_csv(tmp_path / "a.csv", ["name", "yaw"], [["=1+1.jpg", -45], ["@a", 0]])
    assert [list(x.values()) for x in csv_rows(tmp_path / "a.csv")] == [
        ["'=1+1.jpg", "-45"],
        ["'@a", "0"],
    ]


def test_stale_records_are_never_served(photos, tmp_path):
    data = tmp_path / "data"
    assert builder.prepare(photos, data)
    assert not builder.prepare(photos, data)
    with pytest.raises(InputError, match="--image_size=128"):
        builder.prepare(SourceConfig(**vars(photos) | {"image_size": 64}), data)
    save_head(tmp_path / "photos/anna/0.png", 0, -30)
    with pytest.raises(InputError, match="other photos"):
        builder.prepare(photos, data)
    before = Dataset(data).contents
    assert builder.prepare(photos, data, overwrite=True)
    assert Dataset(data).contents != before


def test_a_users_files_are_never_overwritten(photos, tmp_path):
    with pytest.raises(InputError, match="holds other files"):
        builder.prepare(photos, tmp_path / "photos", overwrite=True)
    builder.prepare(photos, tmp_path / "data")
    (tmp_path / "data/notes.txt").touch()
    with pytest.raises(InputError, match="would delete"):
        builder.prepare(photos, tmp_path / "data", overwrite=True)


def test_an_interrupted_run_leaves_nothing(photos, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(builder, "write_index", interrupt)
    with pytest.raises(KeyboardInterrupt):
        builder.prepare(photos, tmp_path / "out/data")
    assert not [path for path in (tmp_path / "out").iterdir() if path.is_dir()]


def test_nothing_usable_says_why(tmp_path):
    save_head(tmp_path / "photos/anna/0.png", 0, 60)
    with pytest.raises(InputError, match="1 x its person or capture has no usable frontal"):
        builder.prepare(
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
        builder.prepare(SourceConfig(source="csv", input=str(table)), tmp_path / "data")


def test_dark_multipie_shots_share_the_landmarks_of_lit_ones(tmp_path, monkeypatch):
    class SeesOnlyInLight:
        name = "fake"

        def detect(self, image, largest_only):
            return [Detection(0, 0, Head(0).landmarks(0), 1)] if image.mean() > 50 else []

    monkeypatch.setattr(builder, "load_detector", lambda _: SeesOnlyInLight())
    for camera in ("051", "050"):
        for light, dimming in (("00", 20), ("07", 1)):
            Image.fromarray(Head(0).draw(0) // dimming).save(
                tmp_path / f"001_01_01_{camera}_{light}.png"
            )
    builder.prepare(SourceConfig(source="multipie", input=str(tmp_path)), tmp_path / "data")
    assert "partial copy: train 4 of 161,460, probes 0 of 72,000" in builder.report(
        tmp_path / "data"
    )
    assert len(Dataset(tmp_path / "data").targets("train")) == 2


def test_prepared_data_may_lie_among_the_photos(photos, tmp_path):
    assert builder.prepare(photos, tmp_path / "photos/data")
    assert not builder.prepare(photos, tmp_path / "photos/data")


def test_cut_records_are_named(photos, tmp_path):
    builder.prepare(photos, tmp_path / "data")
    shard = Dataset(tmp_path / "data").shards[0]
    shard.write_bytes(shard.read_bytes()[:999])
    with pytest.raises(InputError, match=f"{shard.name} is missing or cut"):
        Dataset(tmp_path / "data")

import itertools
import signal

import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from support import csv_rows, difference, read_arrays, save_head

import tpgan
from data_pipeline.faces import geometry
from data_pipeline.faces.geometry import Faces
from data_pipeline.reading import images
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from data_pipeline.sources.heads import Head
from tpgan import frontalize, methods


def side_views(heads, size):
    return Loader(Dataset(heads), size).all(Dataset(heads).probes("test"))


@pytest.mark.parametrize("method", ["tpgan", "warp", "pairwise", "cyclegan"])
def test_a_result_depends_on_its_photo_alone(trained, heads, method):
    model = tpgan.Frontalizer.load(trained(method))
    faces = side_views(heads, model.image_size)
    together = model.frontalize_aligned(*faces)
    alone = [model.frontalize_aligned([x], [points])[0] for x, points in zip(*faces, strict=True)]
    assert difference(alone, together).mean() < 1e-4  # a dense layer rounds by its batch size
    assert together.std() > 1


@pytest.mark.parametrize("method", ["tpgan", "warp", "pairwise"])
def test_half_precision_is_a_few_levels_off(trained, heads, method):
    exact, fast = (
        tpgan.Frontalizer.load(trained(method), x) for x in ("float32", "mixed_bfloat16")
    )
    faces = side_views(heads, exact.image_size)
    error = difference(exact.frontalize_aligned(*faces), fast.frontalize_aligned(*faces))
    assert 0 < error.mean() < 2


def test_tpgan_mirrors_its_input_and_mirrors_back(trained, heads):
    model, faces = tpgan.Frontalizer.load(trained("tpgan")), side_views(heads, 128)
    mirrored = geometry.mirror(Faces(*map(tf.constant, faces)), tf.ones(12, bool))
    outputs = model.frontalize_aligned(*faces)
    assert difference(model.frontalize_aligned(*mirrored)[:, :, ::-1], outputs).max() <= 1
    assert difference(outputs[:, :, ::-1], outputs).max() > 1


def test_pairwise_runs_only_the_generator_of_each_side(heads):
    class Painter:
        input, seen = {"image": None}, []

        def __init__(self, level):
            self.level = level

        def __call__(self, inputs, training):
            self.seen.append((self.level, len(inputs["image"])))
            return {"frontal": inputs["image"] * 0 + self.level}

    pairwise, faces = methods.create("pairwise"), side_views(heads, 32)
    pairwise.networks = {"left": Painter(0), "right": Painter(1)}
    yaws = Dataset(heads).photos["yaw"][Dataset(heads).probes("test")]
    outputs = pairwise.frontalize(Faces(*map(tf.constant, faces)).in_unit_range())
    np.testing.assert_array_equal(outputs[:, 0, 0, 0], yaws > 0)
    pairwise.frontalize(Faces(*(tf.constant(x[yaws < 0]) for x in faces)).in_unit_range())
    assert Painter.seen == [(1, 6), (0, 6), (0, 6)]


def test_python_errors_are_typed(trained, tmp_path):
    model = tpgan.Frontalizer.load(trained("pix2pix"))
    with pytest.raises(tpgan.NoFaceError):
        model.frontalize(np.zeros((64, 64, 3), np.uint8))
    with pytest.raises(tpgan.InputError, match=r"uint8 \[batch, 32, 32, 3\]"):
        model.frontalize_aligned(np.zeros((1, 128, 128, 3), np.uint8), np.zeros((1, 5, 2)))
    with pytest.raises(tpgan.InputError, match="holds no model"):
        tpgan.Frontalizer.load(tmp_path)
    with pytest.raises(tpgan.InputError, match="is a gender model"):
        tpgan.Frontalizer.load(trained("gender"))


def test_the_command_accounts_for_every_photo_and_overwrites_nothing(trained, tmp_path):
    photos, output = tmp_path / "photos", tmp_path / "photos/out"
    for name in ("a.jpg", "a.png", "sub/a.png"):
        save_head(photos / name, 3, 60)
    (photos / "text.jpg").write_text("no image")
    flags = [str(photos), f"--model={trained('pix2pix')}", f"--output={output}", "--sheet"]
    assert frontalize.main([*flags, f"--landmarks={photos}"]) == 0
    rows = csv_rows(output / "results.csv")
    assert [row["output"].removeprefix(f"{output}/") for row in rows] == [
        "a.png",
        "a-2.png",
        "",
        "sub/a.png",
    ]
    assert "not an image" in rows[2]["skipped"]
    assert rows[0]["changed"] == "yes"
    expected = tpgan.Frontalizer.load(trained("pix2pix")).frontalize(
        Head(3).draw(60), Head(3).landmarks(60)
    )
    np.testing.assert_array_equal(images.read_image(output / "a-2.png"), expected)

    (output / "a.png").write_text("mine")
    frontalize.main(flags)
    assert (output / "a.png").read_text() == "mine"
    photos_read = {row["photo"] for row in csv_rows(output / "results-2.csv")}
    assert photos_read == {row["photo"] for row in rows} | {str(output / "a.png")}  # now the user's
    assert (output / "sheet.png").exists()


def test_results_say_what_to_trust_and_small_faces_can_be_left_out(tmp_path, capsys):
    photo = skimage.data.astronaut()[:256]
    small = np.pad(photo[::2, ::2], [(0, 128), (0, 0), (0, 0)])
    (tmp_path / "two.png").write_bytes(images.encode_png(np.hstack([photo, small])))
    frontalize.main(
        [
            str(tmp_path / "two.png"),
            f"--output={tmp_path}/out",
            "--min_size=80",
            "--framing=aligned",
        ]
    )
    assert "Faces left out: 1" in capsys.readouterr().out
    large, little = csv_rows(tmp_path / "out/results.csv")
    assert (large["changed"], little["output"], little["skipped"]) == (
        "no",
        "",
        "below --min_size=80",
    )
    assert int(large["size"]) / int(little["size"]) == pytest.approx(2, abs=0.15)
    assert float(large["score"]) > 0.99 and abs(int(large["yaw"])) < 12 > abs(int(large["pitch"]))
    assert [x.name for x in (tmp_path / "out").glob("*.png")] == ["two.png"]


def test_every_face_of_a_group_is_written(trained, shared, tmp_path):
    views = [images.read_image(x) for x in sorted(shared.glob("data/london/*_left_3quarter/001*"))]
    (tmp_path / "two.png").write_bytes(images.encode_png(np.hstack(views)))
    frontalize.main(
        [
            str(tmp_path / "two.png"),
            f"--model={trained('pix2pix')}",
            f"--output={tmp_path}",
            "--overwrite",
        ]
    )
    assert {path.name for path in tmp_path.glob("*.png")} == {
        "two.png",
        "two-2.png",
        "two_face2.png",
    }
    assert images.read_image(tmp_path / "two.png").shape == (675, 1350, 3)


def test_overwrite_keeps_a_users_files_and_their_folder_called_frontal(
    trained, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    save_head(tmp_path / "a.png", 3, 60)
    theirs = save_head(tmp_path / "frontal/a.png", 4, 0).read_bytes()
    (tmp_path / "frontal/results.csv").write_text("mine")
    for _ in range(2):
        frontalize.main([".", f"--model={trained('pix2pix')}", "--overwrite", "--sheet"])
        rows = csv_rows(tmp_path / "frontal/results-2.csv")
        assert [row["output"] for row in rows] == ["frontal/a-2.png", "frontal/frontal/a.png"]
    assert (tmp_path / "frontal/a.png").read_bytes() == theirs
    assert (tmp_path / "frontal/results.csv").read_text() == "mine"


def test_a_signal_leaves_a_row_for_every_face_written(trained, tmp_path, monkeypatch):
    for number in range(4):
        save_head(tmp_path / f"photos/{number}.png", 3, 60)
    encode, calls = images.encode_png, itertools.count(1)

    def interrupted(image):
        if next(calls) == 2:
            signal.raise_signal(signal.SIGTERM)
        return encode(image)

    monkeypatch.setattr(images, "encode_png", interrupted)
    flags = f"--model={trained('pix2pix')}", f"--output={tmp_path}/out"
    assert frontalize.main([str(tmp_path / "photos"), *flags]) == 130
    listed = [row["output"] for row in csv_rows(tmp_path / "out/results.csv")]
    assert listed == sorted(map(str, tmp_path.glob("out/*.png")))
    assert len(listed) == 2


def test_odd_batches(trained, heads):
    model, (faces, points) = tpgan.Frontalizer.load(trained("pix2pix")), side_views(heads, 32)
    assert model.frontalize_aligned([], []).shape == (0, 32, 32, 3)
    with pytest.raises(tpgan.InputError, match="Every image must be"):
        model.frontalize_aligned([faces[0], faces[1, 1:]], points[:2])
    for wrong in (points / 32, points * 4, points + 9, points[..., ::-1]):
        with pytest.raises(tpgan.InputError, match="aligned image's own pixels"):
            model.frontalize_aligned(faces, wrong)


def test_damaged_models_are_named(trained, tmp_path):
    arrays, path = read_arrays(trained("pix2pix") / "model.npz"), tmp_path / "model.npz"
    description = arrays["description"].item()
    for change, message in [
        (
            {"generator/conv0/kernel": arrays["generator/conv0/kernel"] * np.nan},
            "kernel is not finite",
        ),
        ({"description": np.bytes_(b'{"format": 1}')}, "is damaged"),
        ({"description": np.zeros(3)}, "is damaged"),
        ({"description": np.bytes_(description.replace(b"width", b"wIdth"))}, "cannot be rebuilt"),
        ({"description": np.bytes_(description.replace(b"pix2pix", b"mine"))}, "import its module"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(tpgan.InputError, match=f"model.npz.*{message}"):
            tpgan.Frontalizer.load(path)

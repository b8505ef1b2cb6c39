"""The Python API, and the examples that show it."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import ROOT, command, csv_rows, difference

import tpgan
from data_pipeline.faces import alignment
from data_pipeline.reading import images
from data_pipeline.sources.heads import Head
from tpgan import model_file
from tpgan.methods.pix2pix import Pix2Pix


def run_example(name, folder):
    line = [sys.executable, ROOT / "examples" / name]
    result = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


@pytest.fixture
def options(heads, tmp_path):
    small = {"image_size": 32, "width": 2, "precision": "float32"}
    return {"method": "pix2pix", "data_dir": heads, "run_dir": tmp_path / "run", **small}


def test_own_method_example(tmp_path, monkeypatch):
    assert run_example("own_method.py", tmp_path).startswith("sharp\n")
    (log,) = (tmp_path / "runs/sharp/logs").iterdir()
    assert b"loss/edge" in log.read_bytes()
    assert "from_bytes" in tf.saved_model.load(tmp_path / "exports/sharp/1").signatures
    monkeypatch.setenv("TPGAN_METHODS", "examples.own_method")
    assert "--edge_weight" in command("train", "--help").stdout


def test_callbacks_example(tmp_path):
    run_example("train_with_callbacks.py", tmp_path)
    rows = csv_rows(tmp_path / "history.csv")
    assert [row["epoch"] for row in rows] == ["0", "1", "2"]
    assert float(rows[-1]["val_psnr"]) > float(rows[0]["val_psnr"])


@pytest.mark.slow
def test_keras_models_example(tmp_path):
    import matplotlib.cbook

    run_example("keras_models.py", tmp_path)
    photo = matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    expected = tpgan.Frontalizer.load().frontalize(photo)
    assert difference(images.read_image(tmp_path / "frontal.png"), expected).max() <= 1


def test_callbacks_set_the_rate_save_weights_and_stop_the_run(options, tmp_path):
    kernels = []

    class Watch(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            kernels.append(self.model.networks["generator"].trainable_weights[0].numpy())
            self.model.stop_training = len(kernels) == 5

    callbacks = [
        Watch(),
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.0 if epoch else 0.01),
        keras.callbacks.ModelCheckpoint(tmp_path / "a.weights.h5", save_weights_only=True),
    ]
    run = tpgan.train_model(callbacks=callbacks, steps=99, checkpoint_every=2, **options)
    assert model_file.find(run).description.step == 5
    assert (np.abs(np.diff(kernels, axis=0)).max((1, 2, 3, 4)) > 0).tolist() == [
        True,
        False,
        False,
        False,
    ]
    assert (tmp_path / "a.weights.h5").exists()
    np.testing.assert_array_equal(
        tpgan.load_networks(run)["generator"].trainable_weights[0], kernels[-1]
    )


def test_an_eager_loss_sees_values(options, monkeypatch):
    seen, l1 = [], tpgan.losses.l1
    monkeypatch.setattr(tpgan.losses, "l1", lambda a, b: seen.append(a.numpy()) or l1(a, b))
    tpgan.train_model(run_eagerly=True, steps=2, **options)
    assert [x.shape for x in seen] == [(1, 32, 32, 3)] * 2


def test_a_plain_keras_model_frontalizes_and_exports(tmp_path):
    negative = keras.Sequential([keras.Input((64, 64, 3)), keras.layers.Rescaling(-1, 1)])
    model = tpgan.Frontalizer.from_keras(negative)
    image, landmarks = (
        x[None] for x in alignment.align(Head(0).draw(40), Head(0).landmarks(40), 64)
    )
    np.testing.assert_array_equal(model.frontalize_aligned(image, landmarks), 255 - image)
    served = tf.saved_model.load(tpgan.export_model(model, tmp_path)).signatures["serving_default"]
    np.testing.assert_array_equal(served(image=image, landmarks=landmarks)["frontal"], 255 - image)


def test_a_head_without_its_second_network_is_refused():
    face = keras.Sequential([keras.Input((128, 128, 3)), keras.layers.Identity()])
    with pytest.raises(tpgan.InputError, match="needs its surround"):
        tpgan.Frontalizer.from_keras(face, "head")


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"widht": 3}, "does not use --widht"),
        ({"steps": 2.5}, "must be of type int"),
        ({"augment": "no"}, "type bool"),
    ],
)
def test_wrong_options_are_named(options, wrong, message):
    with pytest.raises(tpgan.InputError, match=message):
        tpgan.train_model(**options | wrong)


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(tpgan.InputError, match="already called pix2pix"):
        tpgan.register("pix2pix")(type("Mine", (Pix2Pix,), {}))

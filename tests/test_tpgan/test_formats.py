"""What release 0.2.0 and earlier stored, in format 1, must open and resume for good."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from support import FIXTURES, difference, fit, method_of, read_arrays, start, tiny

from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan import Frontalizer
from tpgan.runs import Run
from tpgan.training import preflight


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FIXTURES / "format1", tmp_path / "old")


def test_data_a_run_and_an_export_open(old):
    faces = Loader(Dataset(old / "data"), 32).all(np.arange(7))
    served = tf.saved_model.load(old / "export/1").signatures["serving_default"]
    outputs = [Frontalizer.load(old / x).frontalize_aligned(*faces) for x in ("run", "export")]
    outputs.append(served(image=faces.images, landmarks=faces.landmarks)["frontal"])
    assert difference(outputs, np.load(old / "expected.npy")).max() <= 1
    assert fit(tiny("pix2pix", old / "data", old / "run", steps=61)) == 61


def test_a_muon_run_on_a_users_photos_resumes_as_it_would_have(old):
    own = old / "own"
    options = {
        "width": 4,
        "steps": 3,
        "average_decay": 0.9,
        "source": "folder",
        "input": own / "photos",
    }
    assert fit(tiny("warp", own / "data", own / "run", **options)) == 3
    preflight.check(again := method_of(tiny("warp", own / "data", own / "run", width=4)))
    assert not again.config.finish
    before, after = (read_arrays(x) for x in Run(own / "run").checkpoints()[1::-1])
    for name, expected in read_arrays(own / "step_3.npz").items():
        assert np.linalg.norm(after[name] - expected) < 0.02 * np.linalg.norm(
            before[name] - expected
        )


def test_fine_tuning_a_warp_model_keeps_its_layers(old, tmp_path):
    config = tiny("warp", old / "own/data", tmp_path / "new", init_from=old / "own/run")
    preflight.check(method := method_of(config))
    assert (config.finish, method.config.finish) == (True, False)


CHECKPOINTS = json.loads((FIXTURES / "format1/checkpoints.json").read_text())


@pytest.mark.parametrize("stored", CHECKPOINTS, ids=lambda stored: stored["method"])
def test_every_methods_checkpoint_has_the_same_names_and_shapes(heads, stored):
    trainer, _, _ = start(tiny(stored["method"], heads, **stored["options"]))
    layout = sorted((name, tuple(x.shape)) for name, x in trainer.state().items())
    assert (len(layout), hashlib.sha256(repr(layout).encode()).hexdigest()) == (
        stored["arrays"],
        stored["sha256"],
    )

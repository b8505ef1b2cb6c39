import os
from pathlib import Path
from unittest import mock

import filelock
import numpy as np
import pytest
from support import ROOT, SHARED, fit, tiny

from data_pipeline.records import preparation
from data_pipeline.sources.listing import SourceConfig
from tpgan import cli

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")  # compiles faster
os.environ["PYTHONPATH"] = str(ROOT)
if (SHARED / "models").is_dir():
    os.environ.setdefault("TPGAN_MODELS_DIR", str(SHARED / "models"))
cli.load_tensorflow()


@pytest.fixture(scope="session")
def shared():
    """Real photos and third-party weights, which the repository may not hold."""
    if not (SHARED / "data/london").is_dir():
        reason = "needs the real photos and weights in ../shared"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return SHARED


class PlainMatting:
    """Stands in for MediaPipe, whose weights a fresh clone lacks."""

    def matte(self, image):
        return np.float32(abs(image.astype(int) - image[0, 0]).sum(2) > 30)


@pytest.fixture(scope="session")
def common(tmp_path_factory) -> Path:
    """A folder that all of this run's workers share, so that slow fixtures are made once."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def heads(common) -> Path:
    """Drawn heads: 4 to train on, 1 for validation and 2 for testing."""
    folder, config = common / "heads", SourceConfig(source="synthetic", people=7, heads=True)
    with filelock.FileLock(common / "heads.lock"):
        if not folder.exists():
            with mock.patch("data_pipeline.records.crops.MediaPipe", PlainMatting):
                preparation.prepare(config, folder)
    return folder


@pytest.fixture(scope="session")
def trained(heads, common):
    """The run folder of a method after a few steps at a tiny size."""

    def run_of(method):
        # TP-GAN's output is flat until its batch norm has gathered statistics.
        folder, steps = common / "runs" / method, 28 if method == "tpgan" else 3
        with filelock.FileLock(common / f"{method}.lock"):
            if not folder.exists():
                fit(tiny(method, heads, folder, steps=steps, learning_rate=0.01))
        return folder

    return run_of

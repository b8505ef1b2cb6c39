import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from support import ROOT, SHARED, fit, tiny

from data_pipeline.records import preparation
from data_pipeline.sources.listing import SourceConfig
from tpgan import cli

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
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
def heads(tmp_path_factory) -> Path:
    """Drawn heads: 4 to train on, 1 for validation and 2 for testing."""
    folder = tmp_path_factory.mktemp("data") / "heads"
    with mock.patch("data_pipeline.records.crops.MediaPipe", PlainMatting):
        preparation.prepare(SourceConfig(source="synthetic", people=7, heads=True), folder)
    return folder


@pytest.fixture(scope="session")
def trained(heads, tmp_path_factory):
    """The run folder of a method after a few steps at a tiny size. Each is trained once."""
    folder = tmp_path_factory.mktemp("runs")

    def run_of(method):
        if not (folder / method).exists():
            # TP-GAN's output is flat until its batch norm has gathered statistics.
            fit(
                tiny(
                    method,
                    heads,
                    folder / method,
                    steps=28 if method == "tpgan" else 3,
                    learning_rate=0.01,
                )
            )
        return folder / method

    return run_of

"""GPUs as far as a CPU can stand in for them, and several replicas."""

import subprocess
import sys

import pytest
from support import ROOT, as_flags, command, tiny

from data_pipeline.errors import InputError
from tpgan import hardware


@pytest.mark.parametrize("script", ["two_replicas.py", "fake_gpus.py"])
@pytest.mark.slow
def test_on_logical_devices(heads, script):
    """In a process of its own, since devices are fixed when TensorFlow starts."""
    line = [sys.executable, ROOT / "tests" / script, heads]
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.mark.skipif(sys.platform == "win32", reason="fakes nvidia-smi with a shell script")
def test_an_unusable_nvidia_card_stops_training_unless_the_cpu_is_chosen(
    heads, tmp_path, monkeypatch
):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Tesla T4'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")  # no GPU for TensorFlow, even on a real one
    result = command("train", *as_flags(tiny("pix2pix", heads, tmp_path / "run")))
    assert result.returncode == 1
    assert 'pip install ".[cuda]"' in result.stderr
    assert not (tmp_path / "run").exists()
    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda _: [])
    monkeypatch.setattr("tensorflow.config.set_visible_devices", lambda *_: None)
    with pytest.raises(InputError, match="--device=cpu"):
        hardware.choose_device("auto")
    hardware.choose_device("cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    hardware.choose_device("auto")

"""Resuming, and everything that can go wrong in a long run."""

import dataclasses
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf
from support import as_flags, difference, fit, method_of, read_arrays, save_head, tiny

from data_pipeline.errors import InputError
from data_pipeline.records import preparation
from data_pipeline.records.dataset import Dataset
from data_pipeline.sources.listing import SourceConfig
from tpgan import losses, model_file
from tpgan.methods import METHODS
from tpgan.runs import Run
from tpgan.training import preflight


@pytest.fixture
def config(trained, heads, tmp_path):
    """Goes on from a copy of a run that has 3 steps."""
    shutil.copytree(trained("pix2pix"), tmp_path / "run")
    return tiny("pix2pix", heads, tmp_path / "run", steps=5, checkpoint_every=1)


def newest(run_dir):
    return read_arrays(Run(run_dir).checkpoints()[0])


def saved_steps(run_dir):
    return [int(path.stem[5:]) for path in Run(run_dir).checkpoints()]


# `head` is slow to compile twice, so test_heads.py checks only that its samples resume.
@pytest.mark.parametrize(
    "method",
    [
        "pix2pix",
        *(pytest.param(x, marks=pytest.mark.slow) for x in METHODS if x not in ("pix2pix", "head")),
    ],
)
def test_resume_is_exact(heads, tmp_path, method):
    own = {
        "pix2pix": {"norm": "batch"},
        "warp": {"morph": 1, "restage": 1},
        "tpgan": {"width": 2, "local_pathway": False},
    }
    options = {"augment": True, "average_decay": 0.9, "batch_size": 3, **own.get(method, {})}
    fit(tiny(method, heads, tmp_path / "whole", steps=4, checkpoint_every=2, **options))
    shutil.copytree(tmp_path / "whole", tmp_path / "halves")
    Run(tmp_path / "halves").checkpoints()[0].unlink()
    fit(tiny(method, heads, tmp_path / "halves", steps=4, **options))
    whole, halves = newest(tmp_path / "whole"), newest(tmp_path / "halves")
    assert any(name.startswith("averaged/") for name in whole)
    np.testing.assert_equal(halves, whole)


def test_tensorboard_gets_terms_scores_pictures_and_flags(trained):
    (path,) = Run(trained("tpgan")).logs.iterdir()
    events = (tf.compat.v1.Event.FromString(x.numpy()) for x in tf.data.TFRecordDataset(str(path)))
    tags = {value.tag for event in events for value in event.summary.value}
    assert {"loss/pixel", "loss/symmetry", "loss/adversarial", "loss/discriminator"} < tags
    assert {
        "validation/psnr",
        "validation/ssim",
        "validation/patches",
        "validation/input_output_truth",
    } < tags
    assert {"rate/learning", "rate/samples_per_second", "configuration"} < tags


def test_a_damaged_checkpoint_falls_back_and_old_ones_are_pruned(config, caplog):
    (folder := Run(config.run_dir).checkpoints()[0].parent / "step-0000000009.npz").write_bytes(
        b"PK\3\4"
    )
    assert fit(dataclasses.replace(config, keep_checkpoints=2)) == 5
    assert f"{folder} is damaged; going back to step-0000000003.npz" in caplog.text
    assert saved_steps(config.run_dir) == [5, 4]


def test_a_flipped_bit_is_noticed(config):
    path = Run(config.run_dir).checkpoints()[0]
    content = bytearray(path.read_bytes())
    content[content.index(newest(config.run_dir)["generator/conv3/kernel"].tobytes()) + 99] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="Every checkpoint"):
        fit(config)


def test_a_full_disk_loses_nothing(config, monkeypatch):
    def fill(file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill)
    with pytest.raises(InputError, match="Could not save step 4 .*No space left"):
        fit(config)
    assert newest(config.run_dir)["step"] == model_file.find(config.run_dir).description.step == 3


def test_a_non_finite_loss_is_named_and_not_saved(config, monkeypatch):
    monkeypatch.setattr(losses, "l1", lambda a, b: tf.reduce_mean(a) * np.nan)
    with pytest.raises(InputError, match=r"step 4: the loss \(l1\) is not finite"):
        fit(config)
    assert saved_steps(config.run_dir) == [3]


def test_a_second_process_is_refused(config):
    with Run(config.run_dir).locked(), pytest.raises(InputError, match="Another process"):
        fit(config)


def test_a_changed_run_is_refused_with_the_difference(config, tmp_path):
    with pytest.raises(InputError, match=r"--width=2 \(now 4\)"):
        fit(dataclasses.replace(config, width=4))
    with pytest.raises(InputError, match=r"--optimizer=adam \(now muon\)"):
        fit(dataclasses.replace(config, optimizer="muon"))
    with pytest.raises(InputError, match="lacks averaged/"):
        fit(dataclasses.replace(config, average_decay=0.5))
    preparation.prepare(SourceConfig(source="synthetic", people=2), tmp_path / "other")
    with pytest.raises(InputError, match="other data"):
        fit(dataclasses.replace(config, data_dir=(str(tmp_path / "other"),)))
    shutil.rmtree(tmp_path / "run/checkpoints")
    with pytest.raises(InputError, match="has a model but no checkpoint"):
        fit(config)


def test_init_from_takes_the_weights_and_remembers_the_people(trained, tmp_path):
    preparation.prepare(SourceConfig(source="synthetic", people=1), tmp_path / "few")
    parent = model_file.find(trained("gender"))
    options = {"init_from": str(trained("gender")), "steps": 1, "learning_rate": 1e-9, "seed": 1}
    fit(tiny("gender", tmp_path / "few", tmp_path / "run", **options))
    child = model_file.find(tmp_path / "run")
    assert difference(*(x.arrays()["gender/fc1/kernel"] for x in (parent, child))).max() < 1e-6
    assert child.description.seen == parent.description.seen


def test_a_newer_format_is_refused(config):
    path = Run(config.run_dir).description
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match="format 2.*upgrade tpgan"):
        fit(config)


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1}', '{"format": 1, "config": 3}'])
def test_a_damaged_description_is_named_and_kept(config, content):
    Run(config.run_dir).description.write_text(content)
    with pytest.raises(InputError, match="run.json is damaged"):
        fit(config)
    assert Run(config.run_dir).description.read_text() == content


def test_photos_may_be_put_away_but_not_mistyped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for yaw in (0, 45):
        save_head(tmp_path / f"photos/anna/{yaw}.png", 0, yaw)
    preparation.prepare(SourceConfig(source="folder", input="photos"), tmp_path / "data")
    shutil.rmtree("photos")

    def check(**options):
        preflight.check(method_of(tiny("pix2pix", "data", "run", **{"source": "folder"} | options)))

    check(input="photos/")
    check(input="")
    with pytest.raises(InputError, match="potos does not exist.*add --input="):
        check(input="potos")
    with pytest.raises(InputError, match="prepared with --source=folder"):
        check(input="photos", source="london")


def test_frontals_alone_are_refused(heads, tmp_path):
    with pytest.raises(InputError, match="Only 0 of the 4 training photos are turned"):
        fit(tiny("warp", heads, tmp_path, max_yaw=10))


def test_validation_keeps_to_the_runs_yaws(heads):
    dataset = Dataset(heads)
    rows = method_of(tiny("pix2pix", heads, min_yaw=45, max_yaw=75)).validation_rows(
        dataset, "validation"
    )
    assert dataset.photos["yaw"][rows].tolist() == [-60, 60]


def test_the_first_step_is_announced_once_without_a_progress_bar(config):
    with launch(config, {"TQDM_DISABLE": "1"}) as process:
        assert process.stdout.read().count("First step taken") == 1


def launch(config, environment=None, prefix=()):
    line = [*prefix, sys.executable, "-m", "tpgan.train", *as_flags(config)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(line, env=os.environ | (environment or {}), **options)


def wait_for_step(run_dir, step, process):
    while max(saved_steps(run_dir), default=0) < step:
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)


def test_a_kill_resumes_and_a_signal_saves_first(config):
    endless = dataclasses.replace(config, steps=10**6)
    with launch(endless) as process:
        wait_for_step(config.run_dir, 8, process)
        process.kill()
    step = saved_steps(config.run_dir)[0]
    with launch(dataclasses.replace(endless, checkpoint_every=10**6)) as process:
        assert any(f"from step {step}." in line for line in process.stdout)
        assert any(line.startswith("Training:") for line in process.stdout)
        process.send_signal(signal.SIGTERM)
        output = process.stdout.read()
    assert f"Stopped and saved at step {saved_steps(config.run_dir)[0]}" in output
    assert saved_steps(config.run_dir)[0] > step


@pytest.fixture
def private_network():
    """A command prefix that has only loopback: TensorFlow's servers listen on every interface."""
    script = "ip link set lo up && echo ready && exec cat"
    line = ["sh", "-c", f"exec unshare --map-root-user --net sh -c '{script}'"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        if not holder.stdout.readline():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("needs unshare and ip")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


@pytest.mark.slow
def test_two_workers_restart_and_match_one(heads, tmp_path, private_network):
    config = tiny(
        "pix2pix",
        heads,
        tmp_path / "two",
        steps=10**6,
        checkpoint_every=2,
        keep_checkpoints=999,
        learning_rate=1e-6,
    )

    def workers(config):
        cluster = {"worker": ["localhost:23001", "localhost:23002"]}
        tasks = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2)]
        return [launch(config, {"TF_CONFIG": json.dumps(x)}, private_network) for x in tasks]

    chief, other = workers(config)
    wait_for_step(config.run_dir, 2, chief)
    for process in (other, chief):
        process.kill()
        process.communicate()
    config = dataclasses.replace(config, steps=saved_steps(config.run_dir)[0] + 3)
    for process in workers(config):
        output = process.communicate(timeout=200)[0]
        assert process.returncode == 0, output
    assert len(list(Run(config.run_dir).logs.iterdir())) == 2  # the chief's, once for each start

    fit(dataclasses.replace(config, run_dir=str(tmp_path / "one")))
    one, two = (
        newest(tmp_path / name)["optimizer/generator/generator/conv0/kernel/momentum"]
        for name in ("one", "two")
    )
    assert np.linalg.norm(one - two) < 0.02 * np.linalg.norm(one)

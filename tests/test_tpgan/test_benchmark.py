"""That the benchmark compares like with like. Nothing here is timed."""

import json

import numpy as np
import tensorflow as tf
from support import command, tiny

from data_pipeline.dataset import Dataset
from data_pipeline.loader import Loader
from tpgan import weights
from tpgan.benchmarks import plain
from tpgan.training import state
from tpgan.training.devices import Devices


def test_the_baseline_takes_the_same_step_in_stock_layers(heads):
    config, dataset, devices = tiny("pairwise", heads), Dataset(heads), Devices()
    samples = state.choose_samples(config, dataset)
    batch = next(devices.batches(Loader(dataset, config.image_size), samples, config, 0))

    def step():
        trainer = state.build_trainer(config, 4, devices)
        terms = devices.compile(trainer)(batch, tf.constant(0, tf.int64), tf.constant(0.0))
        gradients = [
            x for name, x in weights.values(trainer.state()).items() if "/momentum" in name
        ]
        kinds = {type(layer) for layer in trainer.helpers["discriminator"].layers}
        homes = {kind.__module__.partition(".")[0] for kind in kinds}
        return [*terms.values()], np.concatenate(gradients, axis=None), homes

    terms, gradients, homes = step()
    with plain.stock_keras():
        stock_terms, stock_gradients, stock_homes = step()
    assert (homes, stock_homes) == ({"keras", "tpgan"}, {"keras"})
    np.testing.assert_allclose(terms, stock_terms, rtol=1e-3)
    assert np.linalg.norm(gradients - stock_gradients) < 0.01 * np.linalg.norm(stock_gradients)


def test_the_command_records_the_machine_and_keeps_earlier_results(shared, tmp_path):
    flags = "--only=input", f"--output={tmp_path}/speed.json"
    assert command("benchmark", *flags).returncode == 0
    record = json.loads((tmp_path / "speed.json").read_text())
    assert record["machine"]["tensorflow"] == tf.__version__
    assert [result["seconds"] > 0 for result in record["results"]] == [True, True]
    assert "speed.json exists" in command("benchmark", *flags).stderr

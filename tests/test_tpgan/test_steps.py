"""What each method's train_step computes."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import ROOT, tiny

from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan import weights
from tpgan.benchmarks import plain
from tpgan.runs import Run
from tpgan.training import state
from tpgan.training.devices import Devices
from tpgan.training.optimizer import FusedAdam, Muon


def setup(method, heads, **options):
    config, dataset, devices = tiny(method, heads, **options), Dataset(heads), Devices()
    batches = devices.batches(
        Loader(dataset, config.image_size), state.choose_samples(config, dataset), config, 0
    )
    return state.build_trainer(config, 4, devices), next(batches), devices


def step(trainer, batch, devices):
    before = weights.values(weights.named(trainer.networks))
    terms = devices.compile(trainer)(batch, tf.constant(0, tf.int64), tf.constant(0.0))
    after = weights.values(weights.named(trainer.networks))
    return terms, {name: np.abs(after[name] - before[name]).max() for name in before}


def l1(a, b):
    return np.abs(np.asarray(a) - np.asarray(b)).mean()


def test_fused_adam_matches_keras():
    results = []
    for kind in (FusedAdam, keras.optimizers.Adam):
        variable, optimizer = keras.Variable([1.0, -2.0, 3.0]), kind(0.1, 0.5, 0.9, epsilon=1e-3)
        for _ in range(4):
            optimizer.apply([tf.sin(variable)], [variable])
        results.append(variable.numpy())
    np.testing.assert_allclose(*results, rtol=1e-5)


def test_muon_steps_along_the_gradients_singular_vectors_and_leaves_biases_to_adam():
    gradient = np.random.default_rng(0).normal(size=(3, 3, 16, 32)) * np.geomspace(1, 10, 32)
    kernel, bias = keras.Variable(np.zeros_like(gradient, "f4")), keras.Variable([0.0, 0.0])
    Muon(0.01).apply([tf.constant(gradient, "float32"), tf.constant([3.0, -0.1])], [kernel, bias])
    u, _, v = np.linalg.svd(gradient.reshape(144, 32), full_matrices=False)
    step = u.T @ kernel.numpy().reshape(144, 32) @ v.T / (-0.01 * 0.2 * 12)
    np.testing.assert_allclose(step, np.diag(np.diag(step)), atol=1e-3)
    assert np.diag(step) == pytest.approx(0.95, abs=0.3)
    np.testing.assert_allclose(bias, [-0.01, 0.01], rtol=1e-3)


def test_warp_terms_with_dlib(heads, shared):
    trainer, raw, devices = setup("warp", heads, identity_network="dlib", min_yaw=15)
    batch = trainer.arrange(raw)
    fake, truth = trainer.generate(batch, 0)["frontal"], batch["frontal"].images
    ours, theirs = map(trainer.identity.features, (fake, truth))
    contrast = batch["side"].images.numpy()[:, 48:80, 36:60].mean((1, 2, 3), keepdims=True)
    terms, moved = step(trainer, raw, devices)
    assert float(terms["pixel"]) == pytest.approx(
        l1((fake - truth) / (contrast / 2 + 0.08), 0), rel=1e-3
    )
    stages = [l1(ours[x], theirs[x]) / l1(theirs[x], 0) for x in ("stage0", "stage1", "stage2")]
    assert float(terms["perceptual"]) == pytest.approx(np.mean(stages), rel=1e-3)
    for name in ("generator/flow", "generator/paint", "discriminator/d0", "discriminator/stage2a"):
        assert moved[f"{name}/kernel"] > 1e-4


def test_warp_keeps_its_perceptual_loss_without_the_identity_loss(heads, shared):
    terms, _ = step(*setup("warp", heads, identity_network="dlib", identity_preserving_weight=0))
    assert "perceptual" in terms
    assert "identity_preserving" not in terms


def test_tpgan_terms_on_a_mirrored_batch(heads):
    trainer, raw, _ = setup("tpgan", heads, batch_size=8, min_yaw=15)
    batch = trainer.arrange(raw)
    left = (raw["side"].landmarks[:, 2, 0] < 64).numpy()
    assert 0 < left.sum() < 8
    assert (batch["side"].landmarks[:, 2, 0].numpy() > 64).all()
    truth = (
        np.where(
            left[:, None, None, None], raw["frontal"].images[:, :, ::-1], raw["frontal"].images
        )
        / 255
    )
    fakes = trainer.generate(batch, 0)
    terms = trainer.weighted(trainer.terms(batch, fakes))
    assert float(terms["pixel"]) == pytest.approx(l1(fakes["frontal"], truth), rel=1e-4)
    assert float(terms["pixel_32"]) == pytest.approx(
        l1(fakes["frontal_32"], truth.reshape(8, 32, 4, 32, 4, 3).mean((2, 4))), rel=1e-4
    )
    factors = {"pixel": 1, "pixel_64": 0.25, "pixel_32": 0.09375, "pixel_global": 1, "patch": 3}
    factors |= {"symmetry": 0.3, "total_variation": 1e-4, "classification": 1e-3}
    assert float(terms["total"]) == pytest.approx(
        sum(factors[name] * float(terms[name]) for name in factors)
    )


def test_every_kernel_of_tpgan_gets_gradient(trained):
    arrays = weights.read(Run(trained("tpgan")).checkpoints()[0])
    kernels = [name for name in arrays if name.endswith("/kernel")]
    learning = {
        name.split("/", 2)[2] for name in arrays if "/velocity" in name and arrays[name].any()
    }
    assert len(kernels) > 80
    assert [name for name in kernels if f"{name}/velocity" not in learning] == []


@pytest.mark.parametrize("method", ["tpgan", "warp"])
def test_the_whole_step_lowers_to_xla(heads, method):
    """XLA refuses an operation that needs the host, so this is as near to a GPU as a CPU gets."""
    trainer, batch, devices = setup(method, heads, xla="on", precision="mixed_bfloat16")
    arguments = batch, tf.constant(0, tf.int64), tf.constant(0.0)
    program = devices.compile(trainer).experimental_get_compiler_ir(*arguments)(stage="hlo")
    assert "convolution" in program
    assert "custom-call" not in program


def test_gradients_are_added_two_at_a_time(heads):
    """The order of a longer sum depends on the threads' timing, so a resume would not be exact."""
    trainer, batch, devices = setup("tpgan", heads, local_pathway=False)
    arguments = batch, tf.constant(0, tf.int64), tf.constant(0.0)
    graph = devices.compile(trainer).get_concrete_function(*arguments).graph
    sums = [op for op in graph.get_operations() if op.type == "AddN" and op.outputs[0].shape.rank]
    assert {len(op.inputs) for op in sums} == {2}
    assert not tf.config.optimizer.get_experimental_options()["arithmetic_optimization"]


def test_xla_takes_the_same_step(heads, monkeypatch):
    # XLA has random numbers of its own.
    monkeypatch.setattr(
        state.Trainer, "noise", lambda self, batch, use, shape: tf.ones((2, *shape))
    )
    usual, compiled = (step(*setup("pix2pix", heads, xla=xla))[0] for xla in ("off", "on"))
    np.testing.assert_allclose([*compiled.values()], [*usual.values()], rtol=1e-3)


def test_the_benchmarks_baseline_takes_the_same_step_in_stock_layers(heads):
    def outcome():
        trainer, batch, devices = setup("pairwise", heads)
        terms, _ = step(trainer, batch, devices)
        arrays = weights.values(trainer.state())
        gradients = [x for name, x in arrays.items() if "/momentum" in name]
        kinds = {type(layer) for layer in trainer.helpers["discriminator"].layers}
        homes = {kind.__module__.partition(".")[0] for kind in kinds}
        return [*terms.values()], np.concatenate(gradients, axis=None), homes

    terms, gradients, homes = outcome()
    with plain.stock_keras():
        stock_terms, stock_gradients, stock_homes = outcome()
    assert (homes, stock_homes) == ({"keras", "tpgan"}, {"keras"})
    np.testing.assert_allclose(terms, stock_terms, rtol=1e-3)
    assert np.linalg.norm(gradients - stock_gradients) < 0.01 * np.linalg.norm(stock_gradients)


def test_the_generator_faces_the_updated_discriminator(heads):
    trainer, raw, devices = setup("pix2pix", heads, learning_rate=0.05)
    batch = trainer.arrange(raw)
    ((discriminator, (real,), (fake,)),) = trainer.contests(batch, trainer.generate(batch, 0))
    before = np.mean(np.logaddexp(0, -discriminator(real))) + np.mean(
        np.logaddexp(0, discriminator(fake))
    )
    terms, _ = step(trainer, raw, devices)
    assert float(terms["discriminator"]) == pytest.approx(before, rel=1e-4)
    assert float(terms["adversarial"]) == pytest.approx(
        np.mean(np.logaddexp(0, -discriminator(fake))), rel=1e-4
    )


def test_one_call_for_several_batches_changes_nothing(heads):
    trainer, _, _ = setup("pix2pix", heads)
    network, batches = trainer.helpers["discriminator"], list(tf.random.uniform((3, 2, 32, 32, 6)))
    np.testing.assert_allclose(trainer.each(network, batches), [*map(network, batches)], atol=1e-5)


def test_pairwise_terms(heads):
    trainer, batch, _ = setup("pairwise", heads, symmetry_weight=1)
    batch = trainer.arrange(batch)
    assert (batch["left"].landmarks[:, 2, 0] < batch["right"].landmarks[:, 2, 0]).numpy().all()
    fakes, truth = trainer.generate(batch, 0), batch["frontal"].images
    terms = trainer.weighted(trainer.terms(batch, fakes))
    fakes = {side: fakes[side] for side in ("left", "right")}
    same = [trainer.translate(side, batch, "0", truth, truth)[1] for side in fakes]
    expected = {
        "pair": l1(*fakes.values()),
        "l1": sum(l1(x, truth) for x in fakes.values()),
        "symmetry": sum(l1(x, x[:, :, ::-1]) for x in fakes.values()),
        "identity_mapping": sum(l1(x, truth) for x in same),
    }
    for name, value in expected.items():
        assert float(terms[name]) == pytest.approx(2 * value, rel=1e-4)  # in [-1, 1]


def test_the_pair_loss_reaches_both_sides_and_shared_weights_move_once(heads):
    only_pair = {"adversarial_weight": 0, "l1_weight": 0, "identity_mapping_weight": 0}
    _, moved = step(*setup("pairwise", heads, share_weights=True, **only_pair))
    for name in ("left/conv0/kernel", "right/conv0/kernel", "left/deconv1/kernel"):
        assert moved[name] == pytest.approx(2e-4, rel=0.01)  # Adam's first step is its rate


def test_cyclegan_is_unpaired_and_closes_both_cycles(heads):
    trainer, raw, _ = setup("cyclegan", heads, batch_size=8)
    backgrounds = [raw[role].images.numpy()[:, -1, [0, -1]] for role in ("side", "frontal")]
    assert np.abs(np.subtract(*backgrounds, dtype=int)).max(2).min(1).max() > 20
    batch = trainer.arrange(raw)
    fakes = trainer.generate(batch, 0)
    side = trainer.translate("inverse", batch, "back", fakes["generator"])[0]
    frontal = trainer.translate("generator", batch, "back", fakes["inverse"])[0]
    expected = l1(side, batch["side"].images) + l1(frontal, batch["frontal"].images)
    assert float(trainer.terms(batch, fakes)["cycle"]()) == pytest.approx(2 * expected, rel=1e-4)


def test_two_replicas_train_like_one(heads):
    """In a process of its own, since devices are fixed when TensorFlow starts."""
    script = ROOT / "tests/two_replicas.py"
    result = subprocess.run(
        [sys.executable, script, heads], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr[-3000:]

"""What each method's train_step computes."""

import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from support import method_of, read_arrays, start, tiny

from tpgan import weights
from tpgan.benchmarks import plain
from tpgan.config import OptimizerOptions
from tpgan.methods.base import Method
from tpgan.runs import Run
from tpgan.steps.optimizer import OPTIMIZERS, Adam, Muon, orthogonalize


def setup(method, heads, **options):
    return start(tiny(method, heads, **options))


def step(trainer, batch, devices):
    before = weights.values(weights.named(trainer.networks))
    terms = devices.compile(trainer)(batch, tf.constant(0.0))
    after = weights.values(weights.named(trainer.networks))
    return terms, {name: np.abs(after[name] - before[name]).max() for name in before}


def l1(a, b):
    return np.abs(np.asarray(a) - np.asarray(b)).mean()


def minimize(kind, variables, loss, steps=1, dtype="float32", **options):
    optimizer = kind(dict(enumerate(variables)), OptimizerOptions(**options), dtype)
    update = tf.function(lambda: optimizer.minimize(loss(), 1.0, None), autograph=False)
    for _ in range(steps):
        update()
    return optimizer


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_adam_matches_keras_with_and_without_loss_scaling(dtype):
    ours, theirs = keras.Variable([1.0, -2.0, 3.0]), keras.Variable([1.0, -2.0, 3.0])
    minimize(
        Adam, [ours], lambda: -tf.reduce_sum(tf.cos(ours)), 4, dtype, learning_rate=0.1, beta_1=0.5
    )
    stock = keras.optimizers.Adam(0.1, 0.5, epsilon=1e-8)
    for _ in range(4):
        stock.apply([tf.sin(theirs)], [theirs])
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize("kind", [Adam, Muon])
def test_an_overflow_changes_nothing_but_the_loss_scale(kind):
    kernel, factor = keras.Variable(np.ones((16, 16), "f4")), tf.Variable(1.0)
    optimizer = kind({"kernel": kernel}, OptimizerOptions(), "float16")
    update = tf.function(
        lambda: optimizer.minimize(tf.reduce_sum(kernel) * factor, 1.0, None), autograph=False
    )
    optimizer.state["loss_scale/steps"].assign(1999)
    update()
    before = weights.values(optimizer.state | {"kernel": kernel})
    assert before["loss_scale/scale"] == 2**16
    factor.assign(np.inf)
    update()
    after = weights.values(optimizer.state | {"kernel": kernel})
    np.testing.assert_equal(after, before | {"loss_scale/scale": 2**15})


@pytest.mark.parametrize("shape", [(3, 3, 16, 32), (1, 1, 16, 144)])
def test_muon_steps_along_the_gradients_singular_vectors_and_leaves_biases_to_adam(shape):
    gradient = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 10, shape[-1])
    kernel, bias = keras.Variable(np.zeros_like(gradient, "f4")), keras.Variable([0.0, 0.0])

    def loss():
        return tf.reduce_sum(kernel * gradient.astype("f4")) + tf.reduce_sum(
            bias * np.float32([3, -0.1])
        )

    minimize(Muon, [kernel, bias], loss, learning_rate=0.01)
    u, _, v = np.linalg.svd(gradient.reshape(-1, shape[-1]), full_matrices=False)
    step = u.T @ kernel.numpy().reshape(-1, shape[-1]) @ v.T / (-0.01 * 0.2 * 12)
    np.testing.assert_allclose(step, np.diag(np.diag(step)), atol=1e-3)
    assert np.diag(step) == pytest.approx(0.95, abs=0.3)
    np.testing.assert_allclose(bias, [-0.01, 0.01], rtol=1e-3)


@pytest.mark.parametrize("shape", [(16, 512), (512, 16)])
def test_muon_works_on_the_smaller_gram_matrix(shape):
    graph = tf.function(orthogonalize).get_concrete_function(tf.TensorSpec(shape), "float32").graph
    assert max(x.shape.num_elements() for op in graph.operations for x in op.outputs) == 16 * 512


def test_warp_terms_with_dlib(heads, shared):
    trainer, raw, devices = setup("warp", heads, identity_network="dlib", min_yaw=15)
    batch = trainer.method.preprocess(raw)
    fake, truth = trainer.method.generate(batch, 0)["frontal"], batch["frontal"].images
    ours, theirs = map(trainer.method.recognizer.features, (fake, truth))
    contrast = batch["side"].images.numpy()[:, 48:80, 36:60].mean((1, 2, 3), keepdims=True)
    terms, moved = step(trainer, raw, devices)
    assert float(terms["pixel"]) == pytest.approx(
        l1((fake - truth) / (contrast / 2 + 0.08), 0), rel=1e-3
    )
    stages = [
        l1(a, b) / l1(b, 0)
        for x in ("stage0", "stage1", "stage2")
        for a, b in zip(ours[x], theirs[x], strict=True)
    ]
    assert float(terms["perceptual"]) == pytest.approx(np.mean(stages), rel=1e-3)
    for name in ("generator/flow", "generator/paint", "discriminator/d0", "discriminator/stage2a"):
        assert moved[f"{name}/kernel"] > 1e-4


def test_warp_keeps_its_perceptual_loss_without_the_identity_loss(heads, shared):
    terms, _ = step(*setup("warp", heads, identity_network="dlib", identity_preserving_weight=0))
    assert "perceptual" in terms
    assert "identity_preserving" not in terms


def test_tpgan_terms_on_a_mirrored_batch(heads):
    trainer, raw, _ = setup("tpgan", heads, batch_size=8, min_yaw=15)
    batch = trainer.method.preprocess(raw)
    left = (raw["side"].landmarks[:, 2, 0] < 64).numpy()
    assert 0 < left.sum() < 8
    assert (batch["side"].landmarks[:, 2, 0].numpy() > 64).all()
    truth = (
        np.where(
            left[:, None, None, None], raw["frontal"].images[:, :, ::-1], raw["frontal"].images
        )
        / 255
    )
    fakes = trainer.method.generate(batch, 0)
    terms = trainer.method.weighted(trainer.method.generator_losses(batch, fakes))
    assert float(terms["pixel"]) == pytest.approx(l1(fakes["frontal"], truth), rel=1e-4)
    assert float(terms["pixel_32"]) == pytest.approx(
        l1(fakes["frontal_32"], truth.reshape(8, 32, 4, 32, 4, 3).mean((2, 4))), rel=1e-4
    )
    factors = {"pixel": 1, "pixel_64": 0.25, "pixel_32": 0.09375, "pixel_global": 1, "patch": 3}
    factors |= {
        "symmetry": 0.3,
        "total_variation": 1e-4,
        "classification": 1e-3,
        "adversarial": 1e-3,
    }
    assert float(terms["total"]) == pytest.approx(
        sum(factors[name] * float(terms[name]) for name in factors)
    )


def test_the_patch_and_identity_terms_match_numpy(heads, trained):
    trainer, raw, _ = setup("tpgan", heads, identity_network=str(trained("light_cnn")), min_yaw=15)
    method, batch = trainer.method, trainer.method.preprocess(raw)
    fakes = method.generate(batch, 0)
    terms = method.generator_losses(batch, fakes)
    images, points = (x.numpy() for x in batch["frontal"])
    # Each patch's landmarks, height and width, from the paper's section 6.1.
    patches = {
        "left_eye": ([0], 40, 40),
        "right_eye": ([1], 40, 40),
        "nose": ([2], 32, 40),
        "mouth": ([3, 4], 32, 48),
    }
    summed = 0
    for name, (landmarks, height, width) in patches.items():
        for number, (x, y) in enumerate(np.floor(points[:, landmarks].mean(1) + 0.5).astype(int)):
            truth = images[
                number, y - height // 2 : y + height // 2, x - width // 2 : x + width // 2
            ]
            summed += np.abs(fakes[f"frontal_{name}"][number] - truth).mean(-1).sum()
    assert float(terms["patch"]()) == pytest.approx(summed / 2 / 128**2, rel=1e-4)

    ours, theirs = (
        method.recognizer.features(x) for x in (fakes["frontal"], batch["frontal"].images)
    )
    on_map = np.abs(ours["map"] - theirs["map"]).sum((1, 2)).mean()
    expected = on_map + l1(ours["embedding"], theirs["embedding"])
    assert float(terms["identity_preserving"]()) == pytest.approx(expected, rel=1e-4)


def test_a_morph_is_classified_as_both_of_its_people(heads):
    trainer, raw, _ = setup("tpgan", heads, morph=1, batch_size=8, local_pathway=False)
    batch, logits = trainer.method.preprocess(raw), np.random.default_rng(0).normal(size=(8, 4))
    fakes = trainer.method.generate(batch, 0) | {"logits": tf.constant(logits, tf.float32)}
    own, other, share = (
        x.numpy() for x in (raw["label"], raw["partner"]["label"], raw["partner"]["share"])
    )
    assert ((own != other) & (share > 0.1)).any()
    truth = (1 - share[:, None]) * np.eye(4)[own] + share[:, None] * np.eye(4)[other]
    expected = -(truth * scipy.special.log_softmax(logits, 1)).sum(1).mean()
    loss = trainer.method.generator_losses(batch, fakes)["classification"]()
    assert float(loss) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("method", ["pix2pix", "gender"])
def test_an_eager_step_is_the_compiled_one(heads, method):
    results = []
    for eager in (False, True):
        trainer, batch, devices = setup(method, heads, run_eagerly=eager)
        terms, _ = step(trainer, batch, devices)
        gradients = [x.numpy() for name, x in trainer.state().items() if name.endswith("/momentum")]
        results.append(([*terms.values()], np.concatenate(gradients, axis=None)))
    (terms, gradients), (eager_terms, eager_gradients) = results
    np.testing.assert_allclose(eager_terms, terms, rtol=1e-4)
    assert np.linalg.norm(eager_gradients - gradients) < 1e-3 * np.linalg.norm(gradients)


def test_every_kernel_of_tpgan_gets_gradient(trained):
    arrays = read_arrays(Run(trained("tpgan")).checkpoints()[0])
    kernels = [name for name in arrays if name.endswith("/kernel")]
    learning = {
        name.split("/", 2)[2] for name in arrays if "/velocity" in name and arrays[name].any()
    }
    assert len(kernels) > 80
    assert [name for name in kernels if f"{name}/velocity" not in learning] == []


def test_each_term_of_tpgan_moves_the_layers_that_it_should(heads):
    trainer, raw, _ = setup("tpgan", heads, width=2)
    method, kernels = trainer.method, weights.named(trainer.networks)
    layers = {"encoder": "conv0", "decoder": "deconv0", "local": "nose_conv0", "fusion": "conv6"}
    parts = {part: f"generator/{layer}/kernel" for part, layer in layers.items()}
    with tf.GradientTape(persistent=True) as tape:
        batch = method.preprocess(raw)
        terms = method.weighted(method.generator_losses(batch, method.generate(batch, 0)))

    def moved(term):
        gradients = tape.gradient(terms[term], {n: kernels[x].value for n, x in parts.items()})
        return {name for name, x in gradients.items() if x is not None and np.any(x)}

    assert moved("patch") == {"local"}
    assert moved("classification") == {"encoder"}
    assert moved("pixel_32") == moved("pixel_global") == {"encoder", "decoder"}
    assert moved("symmetry") == moved("adversarial") == moved("pixel") == set(parts)


@pytest.mark.parametrize("method", ["tpgan", "warp"])
@pytest.mark.slow
def test_the_whole_step_lowers_to_xla(heads, method):
    """XLA refuses an operation that needs the host, so this is as near to a GPU as a CPU gets."""
    trainer, batch, devices = setup(method, heads, xla="on", precision="mixed_bfloat16")
    arguments = batch, tf.constant(0.0)
    program = devices.compile(trainer).experimental_get_compiler_ir(*arguments)(stage="hlo")
    assert "convolution" in program
    assert "custom-call" not in program


def test_gradients_are_added_two_at_a_time(heads):
    """The order of a longer sum depends on the threads' timing, so a resume would not be exact."""
    trainer, batch, devices = setup("tpgan", heads, local_pathway=False)
    arguments = batch, tf.constant(0.0)
    graph = devices.compile(trainer).get_concrete_function(*arguments).graph
    sums = [op for op in graph.get_operations() if op.type == "AddN" and op.outputs[0].shape.rank]
    assert {len(op.inputs) for op in sums} == {2}
    assert not tf.config.optimizer.get_experimental_options()["arithmetic_optimization"]


def test_xla_takes_the_same_step(heads, monkeypatch):
    # XLA has random numbers of its own.
    monkeypatch.setattr(Method, "noise", lambda self, batch, use, shape: tf.ones((2, *shape)))
    usual, compiled = (step(*setup("pix2pix", heads, xla=xla))[0] for xla in ("off", "on"))
    np.testing.assert_allclose([*compiled.values()], [*usual.values()], rtol=1e-3)


@pytest.mark.slow
def test_the_benchmarks_baseline_takes_the_same_step_in_stock_layers(heads, monkeypatch):
    def outcome(**options):
        trainer, batch, devices = setup("pairwise", heads, **options)
        before = weights.values(weights.named(trainer.networks))
        terms, _ = step(trainer, batch, devices)
        after = weights.values(weights.named(trainer.networks))
        changes = [after[name] - before[name] for name in after]
        kinds = {type(layer) for layer in trainer.networks["discriminator"].layers}
        homes = {kind.__module__.partition(".")[0] for kind in kinds}
        return [*terms.values()], np.concatenate(changes, axis=None), homes

    terms, changes, homes = outcome()
    monkeypatch.setitem(OPTIMIZERS, "adam", plain.KerasAdam)
    stock_terms, stock_changes, stock_homes = outcome(fast_kernels=False)
    assert (homes, stock_homes) == ({"keras", "tpgan"}, {"keras"})
    np.testing.assert_allclose(terms, stock_terms, rtol=1e-3)
    assert np.linalg.norm(changes - stock_changes) < 0.01 * np.linalg.norm(stock_changes)


def test_the_generator_faces_the_updated_discriminator(heads):
    trainer, raw, devices = setup("pix2pix", heads, learning_rate=0.05)
    batch = trainer.method.preprocess(raw)
    ((discriminator, (real,), (fake,)),) = trainer.method.discriminator_inputs(
        batch, trainer.method.generate(batch, 0)
    )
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
    network, batches = trainer.networks["discriminator"], list(tf.random.uniform((3, 2, 32, 32, 6)))
    np.testing.assert_allclose(
        trainer.method.call_on_each(network, batches), [*map(network, batches)], atol=1e-5
    )


def test_pairwise_terms(heads):
    trainer, batch, _ = setup("pairwise", heads, symmetry_weight=1)
    batch = trainer.method.preprocess(batch)
    assert (batch["left"].landmarks[:, 2, 0] < batch["right"].landmarks[:, 2, 0]).numpy().all()
    fakes, truth = trainer.method.generate(batch, 0), batch["frontal"].images
    terms = trainer.method.weighted(trainer.method.generator_losses(batch, fakes))
    fakes = {side: fakes[side] for side in ("left", "right")}
    same = [trainer.method.translate(side, batch, "0", truth, truth)[1] for side in fakes]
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
    batch = trainer.method.preprocess(raw)
    fakes = trainer.method.generate(batch, 0)
    side = trainer.method.translate("inverse", batch, "back", fakes["generator"])[0]
    frontal = trainer.method.translate("generator", batch, "back", fakes["inverse"])[0]
    expected = l1(side, batch["side"].images) + l1(frontal, batch["frontal"].images)
    assert float(trainer.method.generator_losses(batch, fakes)["cycle"]()) == pytest.approx(
        2 * expected, rel=1e-4
    )


def test_pairwise_with_one_generator_and_no_extra_loss_is_pix2pix(heads, monkeypatch):
    monkeypatch.setattr(Method, "noise", lambda self, batch, use, shape: tf.ones((2, *shape)))
    off = {"pair_weight": 0, "identity_mapping_weight": 0}
    trainer, raw, _ = setup("pairwise", heads, adversarial_weight=1, l1_weight=120, **off)
    pairwise, pix2pix = trainer.method, method_of(tiny("pix2pix", heads))
    generator, batch = pairwise.generators["left"], pairwise.preprocess(raw)
    pairwise.generators["right"], pix2pix.generators = generator, {"generator": generator}
    pix2pix.discriminators = pairwise.discriminators

    def losses_and_gradient(method, batch):
        with tf.GradientTape() as tape:
            fakes = method.generate(batch, 0)
            total = method.weighted(method.generator_losses(batch, fakes))["total"]
        gradient = np.concatenate(tape.gradient(total, generator.trainable_weights), axis=None)
        return float(method.discriminator_loss(batch, fakes)), float(total), gradient

    judged, total, gradient = losses_and_gradient(pairwise, batch)
    sides = [losses_and_gradient(pix2pix, batch | {"side": batch[x]}) for x in ("left", "right")]
    expected = [sum(values) for values in zip(*sides, strict=True)]
    assert (2 * judged, total) == pytest.approx(expected[:2], rel=1e-4)
    assert np.linalg.norm(gradient - expected[2]) < 1e-3 * np.linalg.norm(gradient)

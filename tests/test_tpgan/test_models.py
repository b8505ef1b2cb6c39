import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from tpgan import methods, models, weights
from tpgan.kernels.batch_norm import BatchNorm
from tpgan.models import normalization
from tpgan.models.layers import Template

# Typed from the paper: layer, kernel, stride, and output.
TABLE_5 = [
    ("conv0", 7, 1, (128, 128, 64)),
    ("conv1", 5, 2, (64, 64, 64)),
    ("conv2", 3, 2, (32, 32, 128)),
    ("conv3", 3, 2, (16, 16, 256)),
    ("conv4", 3, 2, (8, 8, 512)),
    ("fc1", None, None, (512,)),
    ("fc2", None, None, (256,)),
]
TABLE_6 = [
    ("feat8_map", None, None, (8, 8, 64)),
    ("feat32", 3, 4, (32, 32, 32)),
    ("feat64", 3, 2, (64, 64, 16)),
    ("feat128", 3, 2, (128, 128, 8)),
    ("deconv0", 3, 2, (16, 16, 512)),
    ("deconv1", 3, 2, (32, 32, 256)),
    ("deconv2", 3, 2, (64, 64, 128)),
    ("deconv3", 3, 2, (128, 128, 64)),
    ("conv5", 5, 1, (128, 128, 64)),
    ("conv6", 3, 1, (128, 128, 32)),
    ("conv7", 3, 1, (128, 128, 3)),
]
TABLE_7 = [  # layer, stride, what the patch's size is divided by, and channels
    ("conv0", 1, 1, 64),
    ("conv1", 2, 2, 128),
    ("conv2", 2, 4, 256),
    ("conv3", 2, 8, 512),
    ("deconv0", 2, 4, 256),
    ("deconv1", 2, 2, 128),
    ("deconv2", 2, 1, 64),
    ("conv4", 1, 1, 64),
    ("conv5", 1, 1, 3),
]
PATCH_SIZES = {"left_eye": (40, 40), "right_eye": (40, 40), "nose": (32, 40), "mouth": (32, 48)}


def parameters(*networks):
    return sum({id(w): np.prod(w.shape) for x in networks for w in x.trainable_weights}.values())


@pytest.mark.parametrize(
    ("architecture", "count", "inputs"),
    [
        ("paper", 68_037_344, [576, 768, 419, 211, 203]),
        ("official", 157_503_770, [576, 768, 422, 217, 212]),
    ],
)
def test_generators_match_tables_5_to_7(architecture, count, inputs):
    generator = models.build_generator(architecture)
    local = [
        (f"{patch}_{name}", 3, stride, (h // factor, w // factor, channels))
        for patch, (h, w) in PATCH_SIZES.items()
        for name, stride, factor, channels in TABLE_7
    ]
    for name, kernel, stride, shape in TABLE_5 + TABLE_6 + local:
        layer = generator.get_layer(name)
        assert layer.output.shape[1:] == shape, name
        assert not kernel or (layer.kernel_size, layer.strides) == ((kernel,) * 2, (stride,) * 2)
    joins = ("deconv0", "deconv1", "deconv2", "deconv3", "conv5")
    assert [generator.get_layer(name).input.shape[-1] for name in joins] == inputs
    assert generator.get_layer("feat8").input.shape[1] == 256 + 100
    assert parameters(generator, models.build_identity_classifier(340)) == count


@pytest.mark.parametrize(
    ("architecture", "side", "count"), [("paper", 2, 15_718_273), ("official", 4, 13_357_441)]
)
def test_discriminators(architecture, side, count):
    discriminator = models.build_discriminator(architecture)
    assert (discriminator.output.shape[1:], parameters(discriminator)) == ((side, side, 1), count)


def test_template_takes_the_maximum_at_fixed_places():
    random = np.random.default_rng(0)
    patches = [random.normal(size=(1, *size, 2)).astype("float32") for size in PATCH_SIZES.values()]
    expected = np.zeros((1, 128, 128, 2), "float32")
    for patch, (top, left) in zip(patches, [(20, 23), (20, 65), (48, 43), (72, 40)], strict=True):
        place = expected[:, top : top + patch.shape[1], left : left + patch.shape[2]]
        np.maximum(place, patch, out=place)
    np.testing.assert_array_equal(Template()(patches), expected)


def test_unets_and_their_shared_blocks():
    left, right = methods.create("pairwise", share_weights=True).networks.values()
    convs = [x for x in left.layers if hasattr(x, "kernel")]
    assert [x.output.shape[1] for x in convs if x.name.startswith("conv")] == [
        128,
        64,
        32,
        16,
        8,
        4,
        2,
        1,
    ]
    assert [x.filters for x in convs] == [64, 128, 256, *[512] * 9, 256, 128, 64, 3]
    assert parameters(left) == 54_414_979 - 1_024  # the bottleneck has no normalization
    assert round(parameters(left, right) / 1e6, 1) == 96.2


def test_patch_gan_sees_70_pixels():
    assert parameters(full := models.build_patch_gan()) == 2_768_641
    assert full.output.shape[1:] == (30, 30, 1)
    image = tf.random.uniform((1, 256, 256, 6))
    with tf.GradientTape() as tape:
        tape.watch(image)
        logit = models.build_patch_gan(width=4, norm="none")(image)[0, 15, 15, 0]
    assert (np.ptp(np.argwhere(tape.gradient(logit, image)[0, ..., 0]), axis=0) + 1).tolist() == [
        70,
        70,
    ]


class SynchronizedForm(BatchNorm):
    _alone = BatchNorm._together


@pytest.mark.parametrize("channels", [16, 19])
@pytest.mark.parametrize("fast", [BatchNorm, SynchronizedForm])
def test_fused_batch_norm_matches_keras(fast, channels):
    x, dy = tf.random.stateless_normal((2, 3, 5, 4, channels), (0, 0), 1, 2)
    results = []
    for kind in (fast, keras.layers.BatchNormalization):
        layer = kind(gamma_initializer=keras.initializers.RandomNormal(1, seed=0))
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=True)
        results.append(
            [y, *tape.gradient(y, [x, *layer.trainable_weights], dy), *layer.get_weights()]
        )
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def tangled():
    """Only its last norm may be folded: the others follow an activation, or share their input."""
    conv, norm = functools.partial(keras.layers.Conv2D, 3, 1), keras.layers.BatchNormalization
    image = keras.Input((4, 4, 3))
    x = conv()(norm()(conv(activation="relu")(image)))
    x = norm()(conv()(norm()(x) + x))
    return {"generator": keras.Model({"image": image}, {"frontal": x})}


@pytest.mark.parametrize(
    ("build", "norms_left"),
    [
        (lambda: methods.create(width=2).networks, 0),
        (lambda: methods.create(width=2, architecture="official").networks, 0),
        (tangled, 2),
    ],
)
def test_folding_batch_norm_changes_nothing(build, norms_left):
    random, plain = np.random.default_rng(0), build()
    for name, variable in weights.named(plain).items():
        if "norm" in name:
            variable.assign(random.uniform(0.3, 1, variable.shape))
    folded = normalization.load_folded(build(), weights.values(weights.named(plain)), "test")[
        "generator"
    ]
    assert sum(isinstance(x, keras.layers.BatchNormalization) for x in folded.layers) == norms_left
    inputs = {n: random.random((1, *x.shape[1:]), "float32") for n, x in folded.input.items()}
    expected, outputs = plain["generator"](inputs), folded(inputs)
    for name in expected:
        np.testing.assert_allclose(outputs[name], expected[name], atol=1e-4)


def test_every_weight_of_nested_and_unnamed_layers_has_a_lasting_name():
    def build():
        block = keras.Sequential([keras.layers.Dense(2), keras.layers.Dense(3)])
        return {"net": keras.Sequential([keras.Input((1,)), keras.layers.Dense(1), block])}

    first, second = weights.named(build()), weights.named(build())
    assert len(first) == 6
    assert list(first) == list(second)


def test_the_papers_networks_have_no_layer_from_our_kernels():
    homes = {type(x).__module__ for x in models.build_generator(width=2).layers}
    assert {home for home in homes if not home.startswith("keras")} == {"tpgan.models.layers"}


def test_a_network_survives_keras_saving(tmp_path):
    network = models.build_unet(32, 2)
    network.save(tmp_path / "a.keras")
    inputs = {name: tf.random.uniform((1, *x.shape[1:])) for name, x in network.input.items()}
    loaded = keras.saving.load_model(tmp_path / "a.keras")
    np.testing.assert_array_equal(loaded(inputs)["frontal"], network(inputs)["frontal"])

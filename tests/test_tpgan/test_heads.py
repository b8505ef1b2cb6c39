"""--method=head: its pairs, its layers, and frontals at any size."""

import busts
import cv2
import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage
from support import difference, fit, method_of, start, tiny

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from data_pipeline.heads import flow, pairs
from data_pipeline.records import preparation
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from data_pipeline.sources.listing import SourceConfig
from tpgan import methods
from tpgan.inference.framing import Framing
from tpgan.models import detail, head_layers, resnet
from tpgan.training import state


@pytest.mark.parametrize("seed", range(6))
def test_the_true_flow_leads_from_each_frontal_landmark_to_the_views(seed, monkeypatch):
    monkeypatch.setattr("data_pipeline.portraits.samples._LANDMARK_ERROR", 0)
    random = np.random.default_rng(seed)
    pair = pairs.rendered_pair(busts.egg(), random.choice([-1, 1]) * (20 + 8 * seed), False, random)
    assert pair.side.landmarks[2, 0] > pair.side.landmarks[:2, 0].mean()
    cells = alignment.rescale_landmarks(pair.frontal.landmarks, 1 / flow.STRIDE)[:, ::-1].T
    moves = np.transpose(
        [ndimage.map_coordinates(x, cells, order=1) for x in pair.flow.moves.transpose(2, 0, 1)]
    )
    assert difference(pair.frontal.landmarks + moves[:, :2], pair.side.landmarks).max() < 2
    mirrored = [223, 0] + [-1, 1] * pair.frontal.landmarks
    twins = pair.side.landmarks[list(alignment.MIRRORED_ORDER)]
    assert difference(mirrored + moves[:, 2:], twins).max() < 3


@pytest.mark.parametrize("twin", [False, True])
def test_the_generators_warp_along_the_true_flow_puts_the_eyes_in_place(twin):
    pair = pairs.rendered_pair(busts.egg(), 30, False, np.random.default_rng(1))
    moves = tf.image.resize(pair.flow.moves[None, ..., 2 * twin : 2 * twin + 2], (224, 224))
    warped = head_layers.Follow(twin=twin)([np.float32(pair.side.images[None]), moves]).numpy()[0]
    dots, _ = ndimage.label(warped[..., 2] > 1.5 * warped[..., 0])
    for x, y in pair.frontal.landmarks[:2]:
        eye = ndimage.center_of_mass(dots == dots[round(y), round(x)])
        assert difference(eye, (y, x)).max() < 1.5


@pytest.mark.parametrize("seed", range(3))
def test_sampling_agrees_with_scipy(seed):
    random = np.random.default_rng(seed)
    images, places = random.random((2, 9, 9, 4), np.float32), random.uniform(-3, 12, (2, 5, 6, 2))
    ours = head_layers.sample(tf.constant(images), tf.constant(places, tf.float32))
    for n, channel in np.ndindex(2, 4):
        rows_and_columns = np.moveaxis(places[n], -1, 0)[::-1]
        expected = ndimage.map_coordinates(
            images[n, ..., channel], rows_and_columns, order=1, mode="grid-constant"
        )
        assert difference(ours[n, ..., channel], expected).max() < 2e-3


def test_attention_agrees_with_pytorch():
    torch = pytest.importorskip("torch")
    x = np.random.default_rng(0).normal(size=(2, 3, 4, 192)).astype(np.float32)
    q, k, v = torch.tensor(x).reshape(2, 12, 3, 2, 32).permute(2, 0, 3, 1, 4)
    q, k = (torch.nn.functional.normalize(y, dim=-1) for y in (q, k))
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, scale=8)
    ours = head_layers.CosineAttention()(x)
    assert difference(ours, expected.transpose(1, 2).reshape(2, 3, 4, 64)).max() < 1e-4


def test_resnets_first_stage_agrees_with_pytorch():
    torch, random, arrays = pytest.importorskip("torch"), np.random.default_rng(0), {}
    functional = torch.nn.functional

    def conv(x, name, norm, size, stride):
        kernel = random.normal(0, 0.15, (4, x.shape[1], size, size))
        names = [f"{norm}.{n}" for n in ("running_mean", "running_var", "weight", "bias")]
        arrays.update(zip(names, random.uniform(0.5, 1, (4, 4)), strict=True))
        arrays[f"{name}.weight"] = kernel
        x = functional.conv2d(x, torch.tensor(kernel), None, stride, size // 2)
        return functional.batch_norm(x, *(torch.tensor(arrays[n]) for n in names))

    image = random.random((1, 64, 48, 3))
    x = torch.tensor((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(0, 3, 1, 2)
    x = functional.max_pool2d(conv(x, "conv1", "bn1", 7, 2).relu(), 3, 2, 1)
    for block in ("layer1.0", "layer1.1"):
        y = conv(x, f"{block}.conv1", f"{block}.bn1", 3, 1).relu()
        x = (x + conv(y, f"{block}.conv2", f"{block}.bn2", 3, 1)).relu()
    ours = resnet.build_resnet(arrays)(image)["layer1"]
    np.testing.assert_allclose(ours, x.permute(0, 2, 3, 1), rtol=1e-3, atol=1e-4)


def textured(size):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(size, size)), 1)
    return np.float32(0.5 + 0.4 * texture)


def reduced(grey, side):
    smaller = cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)
    return tf.constant(np.dstack([smaller] * 3)[None])


def still_face(frontal):
    """The warp generator's outputs for a face that it does not move."""
    zero, cells = tf.zeros((1, 1, 1)), tf.zeros((1, 16, 16, 2))
    return {"frontal": frontal, "yaw": zero, "strength": zero, "flow": cells, "hidden": cells}


def test_a_large_face_has_the_photos_own_detail_warped_and_mirrored():
    photo = textured(512)
    moved = np.roll(photo, -32, 1)
    moved[:, 256:] = moved[:, 255::-1]
    outputs = still_face(reduced(moved, 128))
    outputs["strength"] += 1
    outputs["flow"] += [0.5, 0]  # in eighths of the image
    outputs["hidden"] += 10
    result = detail.resized_face(outputs, reduced(photo, 128), tf.constant(photo[None, ..., None]))
    errors = difference(result[0, ..., 1], moved)[20:-20]
    assert max(errors[:, 20:210].mean(), errors[:, -210:-20].mean()) < 0.002


@pytest.mark.parametrize(("logit", "is_sharp"), [(20.0, True), (-20.0, False)])
def test_a_large_head_has_the_photos_detail_where_the_photo_shows_it(logit, is_sharp):
    photo = textured(448)
    moved, head = np.roll(photo, -24, 1), reduced(photo, 224)
    outputs = {
        "colours": reduced(moved, 112),
        "matte": tf.fill((1, 112, 112, 1), 20.0),
        "face_share": tf.zeros((1, 112, 112, 1)),
        "moves": tf.zeros((1, 56, 56, 4)) + [12, 0, 0, 0],
        "visible": tf.fill((1, 56, 56, 2), logit),
    }
    face = still_face(head_layers.face_of(head))
    result = detail.resized_head(outputs, face, head, tf.constant(photo[None, ..., None]))
    assert (difference(result[0, ..., 1], moved)[50:-50, 50:-50].mean() < 0.002) == is_sharp


@pytest.mark.parametrize("size", [448, 500, 777])
def test_the_face_lands_in_its_place_in_a_head_of_any_size(size):
    photo = ndimage.gaussian_filter(textured(size), 1)
    head = reduced(photo, 224)
    outputs = {
        "colours": tf.nn.avg_pool2d(head, 2, 2, "VALID"),
        "matte": tf.fill((1, 112, 112, 1), 20.0),
        "face_share": tf.ones((1, 112, 112, 1)),
        "moves": tf.zeros((1, 56, 56, 4)),
        "visible": tf.zeros((1, 56, 56, 2)),
    }
    face = still_face(head_layers.face_of(head))
    result = detail.resized_head(outputs, face, head, tf.constant(photo[None, ..., None]))
    inside = np.s_[size // 3 : 3 * size // 4, size // 3 : 2 * size // 3]
    assert difference(result[0, ..., 1], photo)[inside].mean() < 0.05 * photo.std()


def test_every_loss_term_falls_on_one_batch_and_the_face_stays(heads):
    trainer, batch, devices = start(
        tiny("head", heads, min_yaw=0, max_yaw=60, adversarial_weight=0)
    )
    batch["flow"] = batch["flow"]._replace(traced=tf.ones_like(batch["flow"].traced))
    batch["flow"] = batch["flow"]._replace(moves=batch["flow"].moves + 1)
    batch["frontal"] = batch["frontal"]._replace(images=batch["frontal"].images // 2)
    step, face = devices.compile(trainer), trainer.networks["generator"].get_weights()
    first, *_, last = (step(batch, tf.constant(0.0)) for _ in range(12))
    for name in ("pixel", "matte", "flow", "visibility"):
        assert last[name] < first[name], name
    np.testing.assert_equal(trainer.networks["generator"].get_weights(), face)


def test_pairs_follow_from_the_seed_and_the_step(heads):
    dataset = Dataset(heads)
    samples = state.choose_samples(method_of(tiny("head", heads, restage=1, morph=0.5)), dataset)
    _, second = Loader(dataset, 128).shuffled(samples, 3).take(2).as_numpy_iterator()
    resumed = next(Loader(dataset, 128).shuffled(samples, 3, first_step=1).as_numpy_iterator())
    np.testing.assert_equal(resumed, second)
    assert not np.array_equal(*second["side"].images[:2])


def test_data_without_heads_names_the_remedy(tmp_path):
    preparation.prepare(SourceConfig(source="synthetic", people=3), tmp_path / "data")
    with pytest.raises(InputError, match="tpgan.prepare --heads --overwrite"):
        fit(tiny("head", tmp_path / "data", tmp_path / "run"))
    with pytest.raises(InputError, match="prepared with --noheads"):
        preparation.prepare(
            SourceConfig(source="synthetic", people=3, heads=True), tmp_path / "data"
        )


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("tpgan", {"framing": "head"}, "tpgan model has no framing=head"),
        ("tpgan", {"size": 512}, "128 px faces only"),
        ("warp", {"framing": "head"}, "warp model has no framing=head"),
        ("head", {"size": 1025}, "from 32 to 1024"),
        ("head", {"size": 100.5}, "whole number"),
        ("head", {"framing": "body"}, "choose aligned or head"),
    ],
)
def test_a_framing_that_a_model_lacks_is_refused(method, options, cause):
    with pytest.raises(InputError, match=cause):
        Framing.of(methods.create(method), options.get("framing", "aligned"), options.get("size"))

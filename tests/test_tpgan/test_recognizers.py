import os
import pickle
import sys

import numpy as np
import pytest
import skimage.data
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from tpgan import align_faces, metrics
from tpgan.importers import pytorch
from tpgan.recognizers import load_recognizer
from tpgan.recognizers.framing import reframe


@pytest.fixture
def torch():
    if os.environ.get("CI"):
        return __import__("torch")
    return pytest.importorskip("torch", reason="needs PyTorch as its reference")


def torch_light_cnn(torch, variant, grey):
    """Runs Light CNN in PyTorch, making up each weight under its published name as it goes."""
    functional, state = torch.nn.functional, {}

    def weight(name, *shape):
        state[f"module.{name}.weight"] = torch.randn(shape) / np.sqrt(np.prod(shape[1:]))
        state[f"module.{name}.bias"] = torch.randn(shape[0]) / 10
        return state[f"module.{name}.weight"], state[f"module.{name}.bias"]

    def mfm(x, name, channels, kernel):
        y = functional.conv2d(
            x, *weight(f"{name}.filter", 2 * channels, x.shape[1], kernel, kernel), padding="same"
        )
        return torch.max(*y.chunk(2, 1))

    def pool(x):
        return functional.max_pool2d(x, 2) + (variant == "29v2") * functional.avg_pool2d(x, 2)

    x = pool(mfm(grey, "features.0" if variant == "9" else "conv1", 48, 5))
    for stage, index, channels in zip((1, 2, 3, 4), (2, 4, 6, 7), (96, 192, 128, 128), strict=True):
        for block in [f"block{stage}.{number}" for number in range(stage * (variant != "9"))]:
            x = x + mfm(mfm(x, f"{block}.conv1", x.shape[1], 3), f"{block}.conv2", x.shape[1], 3)
        group = f"features.{index}" if variant == "9" else f"group{stage}"
        x = mfm(mfm(x, f"{group}.conv_a", x.shape[1], 1), f"{group}.conv", channels, 3)
        x = x if stage == 3 else pool(x)
    name, size = {"9": ("fc1.filter", 512), "29": ("fc.filter", 512), "29v2": ("fc", 256)}[variant]
    embedding = functional.linear(x.flatten(1), *weight(name, size, 8192))
    weight("fc2", 10, 256)
    return state, x, torch.max(*embedding.chunk(2, 1)) if size == 512 else embedding


@pytest.mark.parametrize(("variant", "tensors"), [("9", 22), ("29", 62), ("29v2", 62)])
def test_light_cnn_matches_pytorch(torch, tmp_path, variant, tensors):
    torch.manual_seed(0)
    faces = np.random.default_rng(0).random((1, 128, 128, 3), np.float32)
    grey = torch.tensor(faces @ np.float32([0.299, 0.587, 0.114]))[:, None]
    state, last_map, embedding = torch_light_cnn(torch, variant, grey)
    assert len(state) == tensors
    path = tmp_path / "checkpoint.pth.tar"
    torch.save(
        {"epoch": 80, "arch": "LightCNN", "state_dict": state},
        path,
        _use_new_zipfile_serialization=False,
    )
    features = load_recognizer(str(path)).features(tf.constant(faces))
    for ours, theirs in (
        (features["map"], last_map.permute(0, 2, 3, 1)),
        (features["embedding"], embedding),
    ):
        np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-4 * float(theirs.abs().max()))

    del state[next(name for name in state if "conv_a" in name)]
    torch.save(state, path)
    with pytest.raises(InputError, match="lacks light_cnn/group1_conv_a/kernel"):
        load_recognizer(str(path))


@pytest.mark.parametrize("as_zip", [False, True])
def test_checkpoints_are_read_without_pytorch(torch, tmp_path, monkeypatch, as_zip):
    base = torch.arange(24.0).reshape(2, 3, 4)
    state = {"view": base[1, :, 1::2].T, "half": base.half(), "weight": torch.nn.Parameter(base)}
    extras = {"optimizer": torch.optim.SGD([state["weight"]], 0.1), "prec1": np.float64(98.7)}
    torch.save(
        {"state_dict": state, **extras}, tmp_path / "a.pth", _use_new_zipfile_serialization=as_zip
    )
    expected = {name: x.detach().numpy() for name, x in state.items()}
    monkeypatch.setitem(sys.modules, "torch", None)
    np.testing.assert_equal(pytorch.read_state_dict(tmp_path / "a.pth"), expected)


def test_a_checkpoint_as_python_2_pickled_it(tmp_path):
    """With byte strings, INT for a large integer, a view of a CUDA storage, and an optimizer."""

    def text(value):
        return b"U" + bytes([len(value)]) + value.encode()

    storage = b"(" + text("storage") + b"ctorch.cuda\nFloatStorage\n" + text("7") + text("cuda:0")
    storage += b"K\x05(" + text("8") + b"K\x01K\x04ttQ"
    tensor = b"ctorch._utils\n_rebuild_tensor\n(" + storage + b"K\x00K\x02K\x02\x86K\x02K\x01\x86tR"
    state = b"ccollections\nOrderedDict\n]](" + text("fc.weight") + tensor + b"ea\x85R"
    optimizer = b"}I140234567890123\n}s"
    content = b"\x80\x02}(" + text("optimizer") + optimizer + text("state_dict") + state + b"u."
    header = b"".join(pickle.dumps(x, 2) for x in (0x1950A86A20F9469CFC6C, 1001, {}))
    values = (
        pickle.dumps(["7"], 2) + (5).to_bytes(8, "little") + np.arange(5, dtype="<f4").tobytes()
    )
    (tmp_path / "a.pth.tar").write_bytes(header + content + values)
    assert pytorch.read_state_dict(tmp_path / "a.pth.tar")["fc.weight"].tolist() == [[1, 2], [3, 4]]
    (tmp_path / "a.pth.tar").write_bytes(header + content + values[:-1])
    with pytest.raises(InputError, match="download it again"):
        pytorch.read_state_dict(tmp_path / "a.pth.tar")


def test_a_checkpoint_cannot_run_code(torch, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": MakesFolder()}, tmp_path / "a.pth")
    with pytest.raises(InputError, match="plain weights"):
        load_recognizer(str(tmp_path / "a.pth"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("size", [64, 128, 256])
def test_reframing_puts_eyes_and_mouth_on_their_rows(size):
    rows = alignment.rescale_landmarks(np.indices((size, size, 3), np.float32)[0], 128 / size)
    framed = reframe(tf.constant(rows[None]), 100, 0.31, 0.70)
    np.testing.assert_allclose(framed[0, :, 50, 0].numpy()[[31, 70]], [40, 88], atol=0.1)


@pytest.mark.parametrize("name", ["dlib", "hse"])
def test_real_people_are_recognised(shared, name):
    features = load_recognizer(name).features
    embeddings = []
    for folder in ("neutral_front", "smiling_left_3quarter"):
        paths = sorted((shared / "data/london" / folder).iterdir())[:10]
        faces = np.array([align_faces(path, largest_only=True)[0].aligned for path in paths])
        embeddings.append(features(tf.constant(faces / 255, tf.float32))["embedding"].numpy())
    assert metrics.nearest(*embeddings).tolist() == list(range(10))


def test_inception_knows_a_cat(shared):
    import safetensors.numpy

    from tpgan.evaluation import inception

    features = inception.load()(tf.constant(skimage.data.chelsea()[None] / 255, tf.float32))
    head = safetensors.numpy.load_file(inception.WEIGHTS.fetch())
    assert np.argmax(features.numpy() @ head["fc.weight"].T + head["fc.bias"]) in range(281, 286)

import base64
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import ROOT, difference
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tpgan
from data_pipeline.reading import images
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan import export
from tpgan.inference import serving


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    (folder / "7").mkdir()
    export.main([f"--model={trained('tpgan')}", f"--output={folder}"])
    return folder / "8"


@pytest.fixture(scope="module")
def signatures(exported):
    return tf.saved_model.load(exported).signatures


@pytest.fixture(scope="module")
def faces(heads):
    return Loader(Dataset(heads), 128).all(np.arange(16))


@pytest.fixture(scope="module")
def expected(exported, faces):
    return tpgan.Frontalizer.load(exported.parent).frontalize_aligned(*faces)


def test_both_signatures_agree_with_python(signatures, faces, expected):
    frontal = signatures["serving_default"](image=faces.images, landmarks=faces.landmarks)[
        "frontal"
    ]
    assert difference(frontal, expected).max() <= 1
    encoded = [
        images.encode_png(faces.images[0]),
        tf.io.encode_jpeg(faces.images[1], quality=100).numpy(),
    ]
    answers = signatures["from_bytes"](
        image_bytes=tf.constant(encoded), landmarks=faces.landmarks[:2]
    )
    png, jpeg = map(images.decode_png, answers["frontal_bytes"].numpy())
    assert difference(png, expected[0]).max() <= 1
    assert difference(jpeg, expected[1]).mean() < 2


def test_the_export_has_no_half_precision(exported):

    model = SavedModel.FromString((exported / "saved_model.pb").read_bytes())
    nodes = [
        x for function in model.meta_graphs[0].graph_def.library.function for x in function.node_def
    ]
    assert {node.attr["T"].type for node in nodes if "Conv2D" in node.op} == {
        tf.float32.as_datatype_enum
    }


@pytest.mark.parametrize(
    ("content", "landmarks", "cause"),
    [
        (b"GIF89a" * 9, np.ones((1, 5, 2)), "PNG or a JPEG"),
        (b"\x89PNG" + bytes(2**21), np.ones((1, 5, 2)), "over 2 MB"),
        (images.encode_png(np.zeros((900, 900, 3), np.uint8)), np.ones((1, 5, 2)), "128 x 128"),
        (
            images.encode_png(np.zeros((128, 128, 3), np.uint8)),
            np.full((1, 5, 2), np.nan),
            "finite",
        ),
        (
            images.encode_png(np.zeros((128, 128, 3), np.uint8)),
            np.ones((2, 5, 2)),
            "one set an image",
        ),
        (images.encode_png(np.zeros((128, 128, 3), np.uint8)), np.ones((1, 5, 2)), "own pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_name_the_cause(signatures, content, landmarks, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        signatures["from_bytes"](
            image_bytes=tf.constant([content]), landmarks=np.float32(landmarks)
        )


def test_an_empty_batch_gives_an_empty_batch(signatures, faces):
    empty = {"landmarks": faces.landmarks[:0]}
    assert signatures["serving_default"](image=faces.images[:0], **empty)["frontal"].shape[0] == 0
    answer = signatures["from_bytes"](image_bytes=tf.constant([], tf.string), **empty)
    assert answer["frontal_bytes"].shape == (0,)


def test_warm_up_requests_are_prediction_logs(exported):
    # As the tensorflow-serving-api package serialises this request.
    golden = "321c0a1a0a031a017312130a0178120e08011204120208012a040000803f"
    assert serving.prediction_log("s", x=np.float32([1])).hex() == golden
    first, second = tf.data.TFRecordDataset(str(exported / serving.WARMUP)).as_numpy_iterator()
    assert b"serving_default" in first
    assert b"from_bytes" in second


def test_the_documented_rest_client_fits_the_signature(
    signatures, faces, expected, monkeypatch, tmp_path
):
    def post(url, json, timeout):
        """What TF Serving's REST API does with a request in row format."""
        rows = json["instances"]
        columns = {
            name: [
                base64.b64decode(x[name]["b64"]) if name.endswith("_bytes") else x[name]
                for x in rows
            ]
            for name in rows[0]
        }
        (outputs,) = signatures[json["signature_name"]](
            **{n: tf.constant(x) for n, x in columns.items()}
        ).values()
        body = {"predictions": [{"b64": base64.b64encode(x).decode()} for x in outputs.numpy()]}
        return types.SimpleNamespace(json=lambda: body, raise_for_status=lambda: None)

    face = tpgan.Face((0, 0, 1, 1), faces.landmarks[1], faces.images[1], faces.landmarks[1])
    monkeypatch.setattr("requests.post", post)
    monkeypatch.setattr(tpgan, "align_faces", lambda _: [face], raising=False)
    monkeypatch.chdir(tmp_path)
    exec(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.DOTALL)[0], {}
    )
    assert difference(images.read_image("frontal.png"), expected[1]).max() <= 1


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs gcc on Linux")
def test_the_c_api_runs_both_signatures(exported, faces, expected, tmp_path):
    library = Path(tf.sysconfig.get_lib())
    build = [
        "gcc",
        ROOT / "tests/serve.c",
        "-o",
        tmp_path / "serve",
        f"-I{tf.sysconfig.get_include()}",
    ]
    build += [
        library / "libtensorflow_cc.so.2",
        library / "libtensorflow_framework.so.2",
        f"-Wl,-rpath,{library}",
    ]
    subprocess.run([*build, "-Wl,--allow-shlib-undefined"], check=True)
    meta = SavedModel.FromString((exported / "saved_model.pb").read_bytes()).meta_graphs[0]

    def call(signature, inputs, side=128):
        definition = meta.signature_def[signature]
        names = [definition.inputs[n].name for n in sorted(definition.inputs)] + [
            x.name for x in definition.outputs.values()
        ]
        for number, content in enumerate(inputs):
            (tmp_path / f"in{number}").write_bytes(content)
        faces.landmarks[: len(inputs)].tofile(tmp_path / "landmarks")
        line = [
            "./serve",
            exported,
            *(name.removesuffix(":0") for name in names),
            str(len(inputs)),
            str(side),
        ]
        result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        return (
            result.stdout
            if result.returncode
            else [(tmp_path / f"out{n}").read_bytes() for n in range(len(inputs))]
        )

    for batch in (1, 16):
        raw = call("serving_default", [x.tobytes() for x in faces.images[:batch]])
        assert (
            difference(
                [np.frombuffer(x, np.uint8).reshape(128, 128, 3) for x in raw], expected[:batch]
            ).max()
            <= 1
        )
        encoded = call("from_bytes", [images.encode_png(x) for x in faces.images[:batch]], side=0)
        assert difference([images.decode_png(x) for x in encoded], expected[:batch]).max() <= 1
    assert "image must be [batch, 128, 128, 3]" in call(
        "serving_default", [bytes(64 * 64 * 3)], side=64
    )

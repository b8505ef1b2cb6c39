import base64
import http.server
import io
import itertools
import json
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps
from support import ROOT, difference
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tpgan
from data_pipeline.errors import InputError
from data_pipeline.reading import images
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from tpgan import export, methods
from tpgan.inference import decoding, serving
from tpgan.inference.signatures import MAX_BATCH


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
    first, second, third = tf.data.TFRecordDataset(
        str(exported / serving.WARMUP)
    ).as_numpy_iterator()
    assert b"serving_default" in first
    assert b"from_bytes" in second
    assert b"from_photo" in third


def photo(kind="JPEG", change=lambda image: image, **options):
    file = io.BytesIO()
    change(Image.fromarray(skimage.data.astronaut()[:400])).save(file, kind, **options)
    return file.getvalue()


def test_from_photo_agrees_with_python(signatures, exported):
    def small_in_large(image):
        return ImageOps.expand(image, (1500, 900, 1900, 700), "grey")

    files = [
        photo(),
        photo()[:-2],
        photo(progressive=True),
        photo(change=lambda x: x.convert("L")),
        photo(change=lambda x: x.resize((3584, 2800))),
        photo(change=small_in_large),  # it is decoded twice
        photo("PNG", lambda x: x.convert("RGBA").rotate(20)),
        photo("PNG", lambda x: x.convert("P")),
    ]
    answers = signatures["from_photo"](photo_bytes=tf.constant(files))
    model = tpgan.Frontalizer.load(exported)
    for number, file in enumerate(files):
        answer = {name: x.numpy()[number] for name, x in answers.items()}
        assert (answer["found"], answer["reason"]) == (True, b"")
        assert (
            difference(images.decode_png(answer["frontal_bytes"]), model.frontalize(file)).max()
            <= 3
        )
        (face,), (whole,) = (
            tpgan.align_faces(x, largest_only=True) for x in (file, images.read_image(file))
        )
        for name in ("box", "landmarks", "score", "yaw"):
            assert difference(answer[name], getattr(face, name)).max() < 0.1
        assert difference(face.landmarks, whole.landmarks).max() < 0.02 * whole.size


@pytest.mark.parametrize(("method", "options"), [("pairwise", {}), ("head", {"framing": "head"})])
@pytest.mark.slow
def test_other_methods_and_framings_export(method, options, tmp_path):
    networks = methods.create(method, width=2, image_size=128).networks
    model = tpgan.Frontalizer.from_keras(networks, method)
    served = tf.saved_model.load(tpgan.export_model(model, tmp_path, **options))
    [png] = served.signatures["from_photo"](photo_bytes=tf.constant([photo()]))["frontal_bytes"]
    python = model.frontalize(photo(), **options)
    assert len(python) == (512 if options else 128)
    assert difference(images.decode_png(png.numpy()), python).max() <= 1


def test_each_exif_orientation_comes_out_as_pillow_shows_it():
    decode = tf.function(decoding.decode_photo, autograph=False)
    for kind, endian, orientation in itertools.product(("JPEG", "PNG"), "<>", range(10)):
        exif = Image.Exif()
        exif.endian, exif[0x10F], exif[0x112] = endian, "a camera", orientation
        file = photo(kind, lambda x: x.resize((40, 24)), exif=exif)
        ours = decode(tf.constant(file), tf.constant(1.0)).pixels
        assert difference(ours, images.read_image(file)).max() <= 1


def test_a_bad_photo_fails_alone(signatures):
    enormous = photo("PNG")[:16] + np.array([60000] * 2, ">u4").tobytes() + photo("PNG")[24:]
    cases = {
        b"": "not a JPEG or a PNG",
        photo("GIF"): "not a JPEG or a PNG",
        b"\x89PNG": "damaged",
        photo()[:5000]: "cut short",
        photo("PNG")[:5000]: "cut short",
        enormous: "over 64 megapixels",
        photo() + bytes(2**26): "over 64 MB",
        photo(change=lambda x: x.crop((0, 300, 99, 301))): "no face",
        photo(): "",
    }
    answers = signatures["from_photo"](photo_bytes=tf.constant(list(cases)))
    assert answers["found"].numpy().tolist() == [False] * 8 + [True]
    for reason, expected in zip(answers["reason"].numpy(), cases.values(), strict=True):
        assert expected in reason.decode()


def test_each_signature_limits_its_batch(signatures):
    files, landmarks = tf.fill([MAX_BATCH + 1], ""), tf.zeros((MAX_BATCH + 1, 5, 2))
    requests = {
        "from_photo": {"photo_bytes": files},
        "from_bytes": {"image_bytes": files, "landmarks": landmarks},
        "serving_default": {
            "image": tf.zeros((MAX_BATCH + 1, 128, 128, 3), tf.uint8),
            "landmarks": landmarks,
        },
    }
    for name, inputs in requests.items():
        with pytest.raises(tf.errors.InvalidArgumentError, match="1024 images at most"):
            signatures[name](**inputs)


def test_the_documented_clients_fit_the_signature(signatures, exported, tmp_path):
    class Server(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            """What TF Serving's REST API does with a request in row format."""
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            files = [base64.b64decode(x["b64"]) for x in request["instances"]]
            outputs = signatures[request["signature_name"]](photo_bytes=tf.constant(files))
            row = {name: x.numpy().tolist()[0] for name, x in outputs.items()}
            row["frontal_bytes"] = {"b64": base64.b64encode(row["frontal_bytes"]).decode()}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"predictions": [row]}, default=bytes.decode).encode())

    (tmp_path / "side.jpg").write_bytes(photo())
    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = (ROOT / "docs/serving.md").read_text()
        page = page.replace("localhost:8501", f"127.0.0.1:{server.server_port}")
        _, shell, python = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:3]
        options = {"cwd": tmp_path, "check": True, "capture_output": True}
        subprocess.run([sys.executable, "-c", python], **options)
        if shutil.which("curl"):
            answer = json.loads(subprocess.run(["bash", "-c", shell], **options).stdout)
            assert answer["predictions"][0]["found"]
        server.shutdown()
    expected = tpgan.Frontalizer.load(exported).frontalize(photo())
    assert "tpgan" not in re.findall(r"import (\w+)", python)
    assert difference(images.read_image(tmp_path / "frontal.png"), expected).max() <= 1


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs gcc on Linux")
@pytest.mark.slow
def test_the_c_api_runs_every_signature(exported, faces, expected, tmp_path):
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
        names = [*(definition.inputs[n].name for n in sorted(definition.inputs)), "-"][:2]
        names += [x.name for n, x in definition.outputs.items() if n.startswith("frontal")]
        for number, content in enumerate(inputs):
            (tmp_path / f"in{number}").write_bytes(content)
        faces.landmarks[: len(inputs)].tofile(tmp_path / "landmarks")
        line = [
            "./serve",
            exported,
            *names,
            str(len(inputs)),
            str(side),
        ]
        result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        return (
            result.stdout
            if result.returncode
            else [(tmp_path / f"out{n}").read_bytes() for n in range(len(inputs))]
        )

    raw = call("serving_default", [x.tobytes() for x in faces.images])
    pixels = [np.frombuffer(x, np.uint8).reshape(128, 128, 3) for x in raw]
    assert difference(pixels, expected).max() <= 1
    [encoded] = call("from_bytes", [images.encode_png(faces.images[0])], side=0)
    assert difference(images.decode_png(encoded), expected[0]).max() <= 1
    assert "image must be [batch, 128, 128, 3]" in call(
        "serving_default", [bytes(64 * 64 * 3)], side=64
    )
    found, nothing = call("from_photo", [photo(), b"\xff\xd8\xff no picture"], side=0)
    python = tpgan.Frontalizer.load(exported).frontalize(photo())
    assert (difference(images.decode_png(found), python).max() <= 1, nothing) == (True, b"")


@pytest.mark.parametrize("method", ["bundled", "tpgan", "pairwise"])
def test_litert_agrees_with_python(trained, heads, method, tmp_path):
    model = tpgan.Frontalizer.load(method if method == "bundled" else trained(method))
    path = tpgan.export_model(model, tmp_path / "model.tflite", format="tflite")
    run = Interpreter(str(path)).get_signature_runner()  # it has built-in operations only
    faces = Loader(Dataset(heads), model.image_size).all(np.arange(7))
    ours = [
        run(image=x[None], landmarks=y[None])["frontal"][0] for x, y in zip(*faces, strict=True)
    ]
    assert difference(ours, model.frontalize_aligned(*faces)).max() <= 1
    with pytest.raises(InputError, match="model.tflite exists"):
        tpgan.export_model(model, path, format="tflite")

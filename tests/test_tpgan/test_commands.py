import subprocess
import sys

import pytest
from support import ROOT, as_flags, command, read_config, tiny

from data_pipeline.errors import InputError
from tpgan import cli, train
from tpgan.methods.pairwise import PairwiseConfig
from tpgan.methods.tp_gan import TpGanConfig

FLAG_FILES = sorted(
    path
    for path in (ROOT / "flags").rglob("*.cfg")
    if path.stem not in ("feret", "unet", "data") and path.parent.name != "landmarks"
)


@pytest.mark.parametrize("path", FLAG_FILES, ids=lambda path: path.stem)
def test_flag_files_work_from_any_folder(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_dir = read_config([f"--flagfile={path.relative_to(ROOT)}"]).run_dir
    assert run_dir in (f"runs/{path.stem}", f"runs/parts/{path.stem}")


def test_the_papers_flag_files_are_the_defaults():
    for name, default in (("multipie", TpGanConfig()), ("feret_pairwise", PairwiseConfig())):
        config = read_config([f"--flagfile=flags/{name}.cfg"])
        assert (config.loss_weights, config.shape) == (default.loss_weights, default.shape)
        assert not (config.augment or config.average_decay or config.decay_fraction)


@pytest.mark.parametrize("path", [x for x in FLAG_FILES if x.stem.startswith(("multi", "feret"))])
def test_our_additions_are_off_in_the_papers_flag_files(path):
    options = vars(read_config([f"--flagfile={path}"]))
    assert not any(options.get(name) for name in ("morph", "restage", "balance"))
    assert options["optimizer"] == "adam"


def test_flag_files_as_people_type_them(tmp_path):
    text = '# notes\r\n--width = 8  # narrow\r\n\r\n--run_dir="my runs/#1"\r\n'
    text += "--steps 5\r\n--augment # on\r\n"
    (tmp_path / "a.cfg").write_bytes(f"{text}--data_dir=a\r\n--data_dir=b".encode("utf-8-sig"))
    config = read_config(["--flagfile", str(tmp_path / "a.cfg")])
    assert (config.width, config.run_dir, config.steps, config.augment) == (
        8,
        "my runs/#1",
        5,
        True,
    )
    assert config.data_dir == ("a", "b")
    assert read_config([f"--flagfile={tmp_path}/a.cfg", "--data_dir=c,d"]).data_dir == ("c", "d")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--widht=3", "Did you mean: width"),
        ("--steps=many", "--steps=many"),
        ("--batch_size=0", "--batch_size=0 is out of range"),
        ("--learning_rate=nan", "--learning_rate=nan is out of range"),
        ("--method=vae", "--method=vae is unknown; choose from tpgan"),
        ("--pair_weight=1", "--method=tpgan does not use --pair_weight"),
        ("--method=cyclegan --l1_weight=1", "does not use --l1_weight"),
        ("--image_size=64", "works at 128 px"),
        ("--flagfile=none.cfg", "none.cfg does not exist"),
        ("--run_dir=x", "--data_dir is missing"),
        ("--run_dir=x --data_dir=y --identity_network=none", "y holds no prepared data"),
        ("oops", "Unexpected argument"),
    ],
)
def test_wrong_flags_are_named(flags, message):
    with pytest.raises(InputError, match=message):
        train.main(flags.split())


def test_multipie_says_what_is_missing_without_a_traceback(tmp_path):
    result = command("train", "--flagfile=flags/multipie.cfg", cwd=tmp_path)
    data, network = result.stderr.splitlines()
    assert data.startswith("Error: --input: data/multipie does not exist")
    assert "flags/demo.cfg" in data
    assert "LightCNN_29Layers_V2_checkpoint.pth.tar does not exist" in network
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])


@pytest.mark.parametrize(
    "name",
    ["prepare", "train", "evaluate", "visualize", "probes", "export", "frontalize", "benchmark"],
)
def test_help_needs_no_tensorflow(name):
    code = "import runpy, sys; sys.modules['tensorflow'] = None; "
    code += f"runpy.run_module('tpgan.{name}', run_name='__main__')"
    result = subprocess.run(
        [sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True
    )
    assert "--output" in result.stdout or "--data_dir" in result.stdout


def test_a_dry_run_is_quiet_and_writes_nothing(heads, tmp_path):
    result = command("train", *as_flags(tiny("pix2pix", heads, "run", dry_run=True)), cwd=tmp_path)
    assert ["conv0", "4x4/2", "16x16x2", "96"] in [
        line.split() for line in result.stdout.splitlines()
    ]
    assert (result.returncode, result.stderr, list(tmp_path.iterdir())) == (0, "", [])


@pytest.mark.parametrize(
    "work", ["np.empty(2**60, 'u1')", "cv2.resize(np.ones((1, 1)), (2**30, 2**20))"]
)
def test_running_out_of_memory_is_one_line(work):
    code = f"import cv2, numpy as np; from tpgan import cli; cli.run(lambda _: {work})"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    assert result.stderr.startswith("Error: Out of memory")


def test_the_commands_import_without_unix_modules():
    code = "import sys; sys.modules['resource'] = None; import tpgan.benchmark, tpgan.train"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("cpu", "batch_size", "setting"),
    [
        ("avx2", 10, "1"),
        ("avx2 avx_vnni", 1, "0"),
        ("avx2 avx512f", 10, "1"),
        ("avx2 avx512f avx512_vnni", 1, None),
        ("", 10, None),
    ],
)
def test_onednn_is_chosen_by_the_cpu_and_the_batch(monkeypatch, cpu, batch_size, setting):
    monkeypatch.setattr("os.environ", environment := {})
    monkeypatch.setattr("data_pipeline.parallel.cpu_info", lambda: cpu)
    cli.choose_convolutions(batch_size)
    assert environment.get("TF_ENABLE_ONEDNN_OPTS") == setting

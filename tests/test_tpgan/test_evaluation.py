import json
import shutil

import numpy as np
import pytest
import skimage.metrics
from support import csv_rows, save_head, tiny

from data_pipeline.errors import InputError
from data_pipeline.reading import images
from data_pipeline.records import builder
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from data_pipeline.sources import multipie
from data_pipeline.sources.listing import SourceConfig
from tpgan import Frontalizer, evaluate, visualize
from tpgan.training.loop import fit


def run(data_dir, output, *flags):
    evaluate.main([f"--data_dir={data_dir}", f"--output={output}", *flags])
    return json.loads((output / "results.json").read_text())


def from_table(folder, people, split="test"):
    lines = ["path,subject,yaw,split"]
    for number in people:
        for yaw in (0, 30, -60):
            path = save_head(folder / f"=<b>{number}_{yaw}.png", number, yaw)
            lines.append(f"{path.name},{number},{yaw},{split}")
    (folder / "a.csv").write_text("\n".join(lines))
    return SourceConfig(source="csv", input=str(folder / "a.csv"))


def test_models_stand_side_by_side_with_the_baselines(trained, heads, tmp_path):
    teacher, pupil = trained("light_cnn"), tmp_path / "pupil"
    fit(tiny("tpgan", heads, pupil, steps=1, identity_network=str(teacher), local_pathway=False))
    flags = f"--model={pupil}", f"--model={trained('tpgan')}", f"--recognizer={teacher}"
    results = run(heads, tmp_path / "out", *flags, f"--gender_model={trained('gender')}")
    assert results["probes"] == {"30": 4, "60": 4, "90": 4, "all": 12}
    rank1, _, psnr, _, ghosting, gender = (table["rows"] for table in results["tables"].values())
    assert list(rank1) == ["raw input", "mean training face", str(pupil), str(trained("tpgan"))]
    assert [row["trained_against"] for row in rank1.values()] == [False, False, True, False]
    for table in (rank1, gender):  # one face cannot be both of two people, a man and a woman
        assert table["mean training face"]["by_yaw"]["all"]["mean"] == 50
    assert ghosting["raw input"]["by_yaw"]["90"]["mean"] == pytest.approx(1)

    dataset = Dataset(heads)
    rows = dataset.views("test", 90)
    sides, truths = (Loader(dataset, 128).all(x) for x in (rows, dataset.photos["target"][rows]))
    outputs = Frontalizer.load(pupil).frontalize_aligned(*sides)
    expected = np.mean([*map(skimage.metrics.peak_signal_noise_ratio, truths.images, outputs)])
    assert psnr[str(pupil)]["by_yaw"]["90"]["mean"] == pytest.approx(expected)


def test_lost_probes_are_misses_and_names_stay_text(trained, tmp_path):
    config = from_table(tmp_path, [50])
    (tmp_path / "=<b>50_30.png").write_text("no image")
    builder.prepare(config, tmp_path / "data")
    flags = (
        f"--model={trained('pix2pix')}",
        f"--recognizer={trained('light_cnn')}",
        "--metrics=rank1,psnr",
    )
    results = run(tmp_path / "data", tmp_path / "out", *flags)
    rank1, psnr = (table["rows"]["raw input"]["by_yaw"] for table in results["tables"].values())
    assert {angle: cell["mean"] for angle, cell in rank1.items()} == {"30": 0, "60": 100, "all": 50}
    assert (psnr["all"]["count"], results["missed"]) == (1, 1)
    page = (tmp_path / "out/report.html").read_text()
    assert "=&lt;b&gt;50" in page
    assert "<b>" not in page
    assert csv_rows(tmp_path / "out/probes.csv")[0]["photo"].startswith("'=")
    with pytest.raises(InputError, match="add --overwrite"):
        run(tmp_path / "data", tmp_path / "out", *flags)


def test_training_people_are_refused_even_under_other_names(trained, tmp_path):
    builder.prepare(from_table(tmp_path, [0, 50]), tmp_path / "data")
    moved = shutil.copytree(trained("pix2pix"), tmp_path / "moved")
    with pytest.raises(InputError, match="trained on people of the test split"):
        run(tmp_path / "data", tmp_path / "out", f"--model={moved}", "--metrics=psnr")


@pytest.mark.parametrize(("probes", "whole"), [(1, True), (2, False)])
def test_the_papers_row_needs_a_whole_multipie(
    trained, tmp_path, monkeypatch, capsys, probes, whole
):
    monkeypatch.setitem(multipie.EXPECTED, "setting2", {"probes": probes, "gallery": 1})
    for camera, yaw in (("051", 0), ("240", 90)):
        save_head(tmp_path / f"tree/201_01_01_{camera}_06.png", 50, yaw)
    builder.prepare(
        SourceConfig(source="multipie", input=str(tmp_path / "tree")), tmp_path / "data"
    )
    run(
        tmp_path / "data",
        tmp_path / "out",
        f"--model={trained('pix2pix')}",
        f"--recognizer={trained('light_cnn')}",
    )
    printed = capsys.readouterr().out
    assert ("the paper's: TP-GAN" in printed and "64.64" in printed) == whole
    assert ("Partial results" in printed) != whole


@pytest.mark.parametrize(
    ("figure", "rows", "columns"),
    [
        ("poses", 4, 4),
        ("mean_faces", 2, 3),
        ("comparison", 10, 3),
        ("activations", 2, 9),
        ("tsne", None, None),
    ],
)
def test_figures(trained, heads, tmp_path, figure, rows, columns):
    flags = [f"--model={trained('tpgan')}", f"--data_dir={heads}", f"--output={tmp_path}"]
    visualize.main([*flags, f"--figure={figure}", f"--recognizer={trained('light_cnn')}"])
    picture = images.read_image(tmp_path / f"{figure}.png")
    assert picture.std() > 10
    if rows:
        assert picture.shape == (130 * rows - 2, 130 * columns - 2, 3)
    else:
        assert np.loadtxt(tmp_path / "tsne_projector/1.tsv").shape == (12, 256)

import json
import shutil

import keras
import numpy as np
import pytest
import skimage.metrics
from support import csv_rows, fit, method_of, save_head, tiny

from data_pipeline.errors import InputError
from data_pipeline.reading import images
from data_pipeline.records import preparation
from data_pipeline.records.dataset import Dataset
from data_pipeline.records.loader import Loader
from data_pipeline.sources import multipie
from data_pipeline.sources.listing import SourceConfig
from tpgan import Frontalizer, evaluate, probes, visualize
from tpgan.training import loop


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
    expected = np.mean(
        [*map(skimage.metrics.peak_signal_noise_ratio, truths.images, outputs, strict=True)]
    )
    assert psnr[str(pupil)]["by_yaw"]["90"]["mean"] == pytest.approx(expected)


def test_lost_probes_are_misses_and_names_stay_text(trained, tmp_path):
    config = from_table(tmp_path, [50, 51])
    for number in (50, 51):
        (tmp_path / f"=<b>{number}_30.png").write_text("no image")
    preparation.prepare(config, tmp_path / "data")
    flags = (
        f"--model={trained('pix2pix')}",
        f"--recognizer={trained('light_cnn')}",
        "--metrics=rank1,psnr",
    )
    results = run(tmp_path / "data", tmp_path / "out", *flags)
    rank1, psnr = (table["rows"]["raw input"]["by_yaw"] for table in results["tables"].values())
    assert (rank1["30"]["mean"], rank1["all"]["mean"]) == (0, rank1["60"]["mean"] / 2)
    assert rank1["60"]["mean"] > 0
    assert (psnr["all"]["count"], results["missed"]) == (2, 2)
    page = (tmp_path / "out/report.html").read_text()
    assert "=&lt;b&gt;50" in page
    assert "<b>" not in page
    assert csv_rows(tmp_path / "out/probes.csv")[0]["photo"].startswith("'=")
    with pytest.raises(InputError, match="add --overwrite"):
        run(tmp_path / "data", tmp_path / "out", *flags)


def test_training_people_are_refused_even_under_other_names(trained, tmp_path):
    preparation.prepare(from_table(tmp_path, [0, 50]), tmp_path / "data")
    moved = shutil.copytree(trained("pix2pix"), tmp_path / "moved")
    with pytest.raises(InputError, match="trained on people of the test split"):
        run(tmp_path / "data", tmp_path / "out", f"--model={moved}", "--metrics=psnr")


@pytest.mark.parametrize(("count", "whole"), [(2, True), (3, False)])
def test_the_papers_row_needs_a_whole_multipie(
    trained, tmp_path, monkeypatch, capsys, count, whole
):
    monkeypatch.setitem(multipie.EXPECTED, "setting2", {"probes": count, "gallery": 1})
    for camera, yaw in (("051", 0), ("240", 90)):
        for subject in (201, 202):
            save_head(tmp_path / f"tree/{subject}_01_01_{camera}_06.png", subject, yaw)
    preparation.prepare(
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


def test_one_person_is_no_gallery(trained, tmp_path, capsys):
    preparation.prepare(from_table(tmp_path, [50]), tmp_path / "data")
    flags = f"--model={trained('pix2pix')}", f"--recognizer={trained('light_cnn')}"
    results = run(tmp_path / "data", tmp_path / "out", *flags)
    assert not [name for name in results["tables"] if name.startswith("rank1")]
    assert "No rank1: it needs a gallery of two" in capsys.readouterr().out
    with pytest.raises(InputError, match="gallery of two"):
        run(tmp_path / "data", tmp_path / "other", *flags, "--metrics=rank1")


def test_training_people_are_known_after_a_move_but_namesakes_are_not(tmp_path):
    def prepared(place, heads, splits):
        for name, split in splits.items():
            for yaw in (0, 45):
                save_head(tmp_path / f"{place}/photos/{split}/{name}/{yaw}.png", heads[name], yaw)
        config = SourceConfig(source="folder", input=str(tmp_path / place / "photos"))
        preparation.prepare(config, tmp_path / place / "data")
        return Dataset(tmp_path / place / "data")

    seen = prepared("first", {"anna": 1, "ben": 2}, {"anna": "train", "ben": "test"}).marks("train")
    swapped = {"anna": "test", "ben": "train"}
    moved = prepared("moved", {"anna": 3, "ben": 2}, swapped)  # with new photos of Anna
    assert [person.partition("/")[2] for person in moved.known_to(seen, "test")] == ["anna"]
    assert prepared("strangers", {"anna": 4, "ben": 5}, swapped).known_to(seen, "test") == []
    with pytest.raises(InputError, match="trains in one --data_dir"):
        Dataset(tmp_path / "first/data", tmp_path / "moved/data")


@pytest.fixture(scope="module")
def cfp(tmp_path_factory):
    """Drawn heads in CFP's layout: two people in each of folds 8 to 10."""
    root, lists = tmp_path_factory.mktemp("cfp"), {"F": [], "P": []}
    for number, person in enumerate((399, 400, 401, 402, 451, 452)):
        for view, name, yaw in (("F", "frontal/01", 0), ("P", "profile/01", 60)):
            save_head(root / f"Data/Images/{person}/{name}.png", person, yaw)
            lists[view].append(f"{number} Data/Images/{person}/{name}.png")
    for first, fold in ((0, "08"), (2, "09"), (4, "10")):
        (folder := root / f"Protocol/Split/FP/{fold}").mkdir(parents=True)
        (folder / "same.txt").write_text(f"{first},{first}\n{first + 1},{first + 1}")
        (folder / "diff.txt").write_text(f"{first},{first + 1}\n{first + 1},{first}")
    for view, lines in lists.items():
        (root / f"Protocol/Pair_list_{view}.txt").write_text("\n".join(lines))
    preparation.prepare(SourceConfig(source="cfp", input=str(root)), root / "data")
    return root / "data"


def test_another_methods_images_are_scored_on_a_benchmark(trained, cfp, tmp_path, capsys):
    probes.main([f"--data_dir={cfp}", f"--output={tmp_path}/probes"])
    assert len(csv_rows(tmp_path / "probes/landmarks.csv")) == 8
    oracle = shutil.copytree(tmp_path / "probes", tmp_path / "oracle")
    for frontal in oracle.glob("*/frontal/01.png"):
        shutil.copy(frontal, frontal.parent.parent / "profile")
    flags = (
        f"--model={trained('pix2pix')}",
        f"--recognizer={trained('light_cnn')}",
        f"--images={oracle}",
    )
    results = run(cfp, tmp_path / "out", *flags)
    (rank1, _), (verification,) = results["tables"].values(), results["verification"]
    assert rank1["rows"][str(oracle)]["by_yaw"]["all"]["mean"] == 100
    assert f"{oracle} + raw" in rank1["rows"]
    assert (verification["folds"], verification["pairs"]) == ([9, 10], 8)
    assert [verification["rows"][str(oracle)][x]["mean"] for x in ("auc", "eer")] == [100, 0]
    assert "partial result" in capsys.readouterr().out
    assert csv_rows(tmp_path / "out/probes.csv")[0]["photo"] == "401/profile/01.png"
    (oracle / "402/profile/01.png").unlink()
    with pytest.raises(InputError, match="lacks 1 of 8 faces, such as 402/profile/01.png"):
        run(cfp, tmp_path / "other", *flags)


def test_a_benchmark_validates_a_run_and_never_trains_it(trained, heads, cfp, tmp_path):
    with pytest.raises(InputError, match="for measuring only"):
        fit(tiny("pix2pix", (heads, cfp), tmp_path / "no"))
    options = {"validation_dir": cfp, "validation_recognizer": trained("light_cnn")}
    history = keras.callbacks.History()
    loop.fit(method_of(tiny("pix2pix", heads, tmp_path / "run", steps=1, **options)), [history])
    assert history.history[f"val_rank1_{trained('light_cnn')}"][0] in (0, 50, 100)

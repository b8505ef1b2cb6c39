import numpy as np
import pytest
from support import touch

from data_pipeline.errors import InputError, PhotoError
from data_pipeline.reading import landmark_files
from data_pipeline.reading.landmark_files import LandmarkFiles

POINTS = np.array([[42.5, 40], [85, 40], [63, 63], [46, 87], [81, 88]])
IMAGE = np.zeros((128, 128, 3), np.uint8)


@pytest.mark.parametrize("seed", range(12))
def test_5pt_counts_from_one_however_it_was_saved(tmp_path, seed):
    choose = np.random.default_rng(seed).choice
    between, decimal = [(" ", "."), ("\t", ","), (", ", "."), (",", "."), (";", ",")][seed % 5]
    lines = [between.join(f"{x:.1f}".replace(".", decimal) for x in row) for row in POINTS + 1]
    text = choose(["\n", "\r\n", " \n\n"]).join(lines)
    (path := tmp_path / "a.5pt").write_bytes(text.encode(choose(["utf-8", "utf-8-sig", "utf-16"])))
    np.testing.assert_allclose(landmark_files.load(path, "a.jpg", IMAGE), POINTS)


def test_68_points(tmp_path):
    points = np.arange(136.0).reshape(68, 2)
    body = "\n".join(f"{x + 1} {y + 1}" for x, y in points)
    (tmp_path / "a.pts").write_text(f"version: 1\nn_points:  68\n{{\n{body}\n}}\n")
    expected = [[77, 78], [89, 90], [60, 61], [96, 97], [108, 109]]
    np.testing.assert_allclose(landmark_files.read_points(tmp_path / "a.pts"), expected)


@pytest.mark.parametrize(
    ("heading", "between"), [("2\nlefteye_x lefteye_y\n", "  "), ("image_id,x\n", ",")]
)
def test_celeba_lists(tmp_path, heading, between):
    lines = [
        between.join([name, *map(str, (POINTS + n).flat)])
        for n, name in enumerate(["1.jpg", "a b.jpg"])
    ]
    (tmp_path / "list.txt").write_text(heading + "\n".join(lines))
    files = LandmarkFiles(tmp_path / "list.txt")
    np.testing.assert_allclose(files.source(tmp_path / "img/a b.png"), POINTS + 1)
    assert files.source(tmp_path / "img/2.jpg") is None


def test_a_short_line_in_a_list_is_named(tmp_path):
    (tmp_path / "list.txt").write_text("1.jpg 1 2 3 4 5 6 7 8 9 10\n2.jpg 1 2 3\n")
    with pytest.raises(InputError, match="line 2"):
        LandmarkFiles(tmp_path / "list.txt")


def test_namesakes_in_other_folders_are_not_mixed_up(tmp_path):
    touch(
        tmp_path,
        "marks/anna/1.5pt",
        "marks/ben/1.5pt",
        "marks/ben/2.5pt",
        "photos/ben/2.jpg",
        "photos/anna/1.jpg",
    )
    files = LandmarkFiles(tmp_path / "marks")
    assert files.source(tmp_path / "photos/ben/1.jpg") == tmp_path / "marks/ben/1.5pt"
    assert files.source(tmp_path / "photos/anna/2.jpg") is None
    assert files.source(tmp_path / "photos/carl/1.jpg") is None


def test_the_persons_left_may_come_first():
    np.testing.assert_allclose(landmark_files.load(POINTS[[1, 0, 2, 4, 3]], "a", IMAGE), POINTS)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (POINTS / 128, "in pixels"),
        (POINTS * 9, "outside"),
        (POINTS * np.nan, "finite"),
        (POINTS[:4], "five"),
    ],
)
def test_unusable_landmarks_say_why(points, cause):
    with pytest.raises(PhotoError, match=cause):
        landmark_files.load(points, "a.jpg", IMAGE)

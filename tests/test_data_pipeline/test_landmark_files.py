import numpy as np
import pytest
import skimage.data
from support import touch

from data_pipeline.errors import InputError, PhotoError
from data_pipeline.faces.detection import load_detector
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
        (
            POINTS[[0, 3, 2, 1, 4]] * [1, 0.9] - [[0, 0], [-35, 0], [0, 0], [0, 0], [35, 0]],
            "apart from|in the order",
        ),
    ],
)
def test_unusable_landmarks_say_why(points, cause):
    with pytest.raises(PhotoError, match=cause):
        landmark_files.load(points, "a.jpg", IMAGE)


@pytest.mark.parametrize("seed", range(6))
def test_a_lists_header_gives_the_order_of_its_columns(tmp_path, seed):
    features = [
        ("lefteye_", "righteye_", "nose_", "leftmouth_", "rightmouth_"),
        range(1, 6),
        range(5),
    ][seed % 3]
    names = np.array([f"{axis}{x}" if seed % 3 else x + axis for x in features for axis in "xy"])
    order = np.random.default_rng(seed).permutation(10)
    lines = " ".join(names[order]), " ".join(["1.jpg", *map(str, POINTS.ravel()[order])])
    (tmp_path / "list.txt").write_text("\n".join(lines))
    np.testing.assert_allclose(
        LandmarkFiles(tmp_path / "list.txt").source(tmp_path / "1.jpg"), POINTS
    )


def test_a_header_that_hides_the_order_is_refused(tmp_path):
    (tmp_path / "list.txt").write_text("ax ay bx by cx cy dx dy ex ey\n1.jpg" + " 1" * 10)
    with pytest.raises(InputError, match="line 1: the columns' order is unclear"):
        LandmarkFiles(tmp_path / "list.txt")


def test_menpos_profile_points_are_named(tmp_path):
    (tmp_path / "a.pts").write_text("version: 1\nn_points: 39\n{\n" + "1 2\n" * 39 + "}")
    with pytest.raises(PhotoError, match="Menpo's 39"):
        landmark_files.load(tmp_path / "a.pts", "a.jpg", IMAGE)


def test_another_photos_landmarks_are_refused():
    photo, detector = skimage.data.astronaut(), load_detector()
    own = np.array([[203, 101], [247, 103], [224, 127], [202, 140], [244, 143]])
    np.testing.assert_array_equal(landmark_files.load(own, "a.jpg", photo, detector), own)
    celeba_aligned = [[69, 109], [106, 113], [77, 142], [73, 152], [108, 154]]
    for wrong in (own / 2, own + [0, 45], own / 5.12, celeba_aligned):
        with pytest.raises(PhotoError, match="do not lie on the photo's face"):
            landmark_files.load(wrong, "a.jpg", photo, detector)

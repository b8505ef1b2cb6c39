import cv2
import numpy as np
import pytest
import skimage.data
from support import csv_rows, difference

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment, detection
from data_pipeline.parallel import ordered_map
from data_pipeline.reading import images
from data_pipeline.sources.london import TEST
from data_pipeline.storage.downloads import Weights


@pytest.fixture(scope="module")
def detect(shared):
    return detection.load_detector("yunet").detect


@pytest.fixture(scope="module")
def side_view(shared):
    return images.read_image(shared / "data/london/neutral_left_3quarter/001_02.jpg")


def error_at_128(landmarks, reference):
    return (
        np.linalg.norm(landmarks - reference, axis=1).mean()
        * 48
        / np.linalg.norm(alignment.face_axis(reference))
    )


def test_profiles_are_found_facing_the_right_way(detect, shared):
    paths = sorted((shared / "data/london").glob("*_profile/*.jpg"))[::4]
    for path, faces in zip(
        paths, ordered_map(lambda x: detect(images.read_image(x), True), paths), strict=True
    ):
        assert (
            alignment.estimate_yaw(faces[0].landmarks) * (-1 if "left" in path.parent.name else 1)
            > 45
        )


def test_frontals_agree_with_the_authors_templates(detect, shared):
    errors = []
    for row in csv_rows(shared / "data/london/frontal_points.csv"):
        if int(name := row.pop("id")) in TEST:
            photo = images.read_image(shared / f"data/london/neutral_front/{name}_03.jpg")
            found = detect(photo, True)[0].landmarks
            truth = np.insert(np.array([*row.values()], float).reshape(4, 2), 2, found[2], axis=0)
            errors.append(error_at_128(found, truth) * 5 / 4)
    assert len(errors) == 16
    assert np.mean(errors) < 2.2


@pytest.mark.parametrize(
    ("degrees", "scale", "shift", "size"),
    [
        pytest.param(35, 1, (0, 0), (675, 675), id="tilted"),
        pytest.param(90, 1, (0, 0), (675, 675), id="on its side"),
        pytest.param(0, 9, (4000, 2700), (8700, 5800), id="50 megapixels"),
        pytest.param(0, 0.2, (900, 500), (2000, 1200), id="small"),
        pytest.param(0, 1, (-200, 0), (675, 675), id="at the border"),
        pytest.param(0, 1, (-200, -230), (260, 280), id="tight crop"),
    ],
)
def test_awkward_photos_give_the_clean_landmarks(detect, side_view, degrees, scale, shift, size):
    matrix = cv2.getRotationMatrix2D((337, 337), degrees, scale) + np.column_stack(
        [np.zeros((2, 2)), shift]
    )
    source = cv2.GaussianBlur(side_view, (0, 0), 0.4 / scale) if scale < 1 else side_view
    (face,) = detect(cv2.warpAffine(source, matrix, size, borderValue=(220, 220, 220)))
    expected = alignment.transform(detect(side_view)[0].landmarks, matrix)
    assert error_at_128(face.landmarks, expected) < 3.5


def test_a_group_comes_largest_first(detect, side_view):
    group = np.full((700, 1500, 3), 220, np.uint8)
    for left, side in ((0, 200), (300, 675), (1100, 400)):
        group[:side, left : left + side] = cv2.resize(
            side_view, (side, side), interpolation=cv2.INTER_AREA
        )
    assert difference([face.centre[0] for face in detect(group)], [630, 1300, 100]).max() < 40


def test_things_are_not_faces(detect):
    assert detect(skimage.data.coffee()) == detect(np.zeros((1, 900, 3), np.uint8)) == []


def test_mtcnn_stands_in_when_yunet_cannot_be_had(monkeypatch, caplog):
    def offline(_):
        raise InputError("offline")

    monkeypatch.setattr(Weights, "fetch", offline)
    (face,) = detection.load_detector.__wrapped__("auto").detect(skimage.data.astronaut(), True)
    assert "Using MTCNN" in caplog.text
    assert difference(face.landmarks[:2], [[203, 101], [247, 103]]).max() < 4

import socket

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


@pytest.fixture(scope="module")
def detect():
    return detection.load_detector().detect


def london(shared, name):
    return images.read_image(next((shared / "data/london").glob(f"*/{name}.jpg")))


@pytest.fixture(scope="module")
def side_view(shared):
    return images.read_image(shared / "data/london/neutral_left_3quarter/001_02.jpg")


def error_at_128(landmarks, reference):
    return (
        np.linalg.norm(landmarks - reference, axis=1).mean()
        * 48
        / np.linalg.norm(alignment.face_axis(reference))
    )


def test_each_studio_profile_is_one_face_that_looks_the_right_way(detect, shared):
    paths = sorted((shared / "data/london").glob("*_profile/*.jpg"))[::8]
    found = ordered_map(lambda x: detect(images.read_image(x)), paths)
    for path, (face,) in zip(paths, found, strict=True):
        assert face.yaw * (-1 if "left" in path.parent.name else 1) > 65


def test_cfps_validation_profiles_agree_with_its_authors_points(detect, shared):
    errors = []
    for path in sorted(shared.glob("data/cfp/Data/Images/3*/profile/01.jpg")):
        marks = str(path.with_suffix(".txt")).replace("Images", "Fiducials")
        points = np.loadtxt(marks, delimiter=",")
        truths = points[12:18].mean(0), points[21], points[25]
        faces = detect(images.read_image(path), True)
        ours = np.split(faces[0].landmarks if faces else np.full((5, 2), np.inf), [2, 3])
        gaps = [np.linalg.norm(x - y, axis=1).min() for x, y in zip(ours, truths, strict=True)]
        errors.append(np.mean(gaps) * 48 / np.linalg.norm(truths[0] - truths[2]))
    assert len(errors) == 99
    assert np.median(errors) < 3 and np.sum(np.array(errors) > 8) <= 2
    assert errors[60] < 12  # person 361, who has a tiny face behind him


def test_the_pose_follows_pointing04s_labels(detect, shared):
    pitches = {}
    for tilt, pan in ((30, 0), (-30, 0), (0, 60), (0, -30), (15, -90)):
        (path,) = shared.glob(f"data/pointing04/Person09/person091??{tilt:+}{pan:+}.jpg")
        (face,) = detect(images.read_image(path))
        assert abs(face.yaw + pan) < 20
        pitches[tilt] = face.pitch
    assert pitches[30] > 5 and pitches[-30] < -5


def test_frontals_agree_with_the_authors_templates(detect, shared):
    errors = []
    for row in csv_rows(shared / "data/london/frontal_points.csv"):
        if int(name := row.pop("id")) in TEST:
            photo = images.read_image(shared / f"data/london/neutral_front/{name}_03.jpg")
            found = detect(photo, True)[0].landmarks
            truth = np.insert(np.array([*row.values()], float).reshape(4, 2), 2, found[2], axis=0)
            errors.append(error_at_128(found, truth) * 5 / 4)
    assert len(errors) == 16
    assert np.mean(errors) < 1.6


@pytest.mark.parametrize(
    ("degrees", "scale", "shift", "size"),
    [
        pytest.param(35, 1, (0, 0), (675, 675), id="tilted"),
        pytest.param(90, 1, (0, 0), (675, 675), id="on its side"),
        pytest.param(0, 9, (4000, 2700), (8700, 5800), id="50 megapixels"),
        pytest.param(0, 0.11, (900, 500), (2000, 1200), id="25 px high"),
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


@pytest.mark.parametrize(
    "names", [["064_01"], [f"{x}_02" for x in ("009", "029", "064", "097", "120", "139", "001")]]
)
def test_every_quarter_turn_gives_the_same_faces(detect, shared, names):
    photo = np.hstack([london(shared, name) for name in names])
    upright = sorted((face.landmarks for face in detect(photo)), key=lambda x: x[2, 0])
    assert len(upright) == len(names)
    for _ in range(3):
        upright = [np.c_[x[:, 1], photo.shape[1] - 1 - x[:, 0]] for x in upright]
        faces = detect(photo := np.rot90(photo))
        assert len(faces) == len(names)
        for landmarks in upright:
            assert min(error_at_128(face.landmarks, landmarks) for face in faces) < 1.5


@pytest.mark.parametrize("box", [(0, 0, 317, 675), (157, 254, 360, 457)])
def test_a_face_that_the_frame_cuts_or_that_fills_it(detect, shared, box):
    photo, (left, top, right, bottom) = london(shared, "009_02"), box
    (face,) = detect(photo[top:bottom, left:right])
    assert error_at_128(face.landmarks + [left, top], detect(photo)[0].landmarks) < 4


def test_half_a_face_at_the_edge_does_not_outrank_the_subject(detect, shared):
    bystander = cv2.resize(london(shared, "029_03"), None, fx=1.3, fy=1.3)[100:775, 420:]
    photo = np.hstack([bystander, london(shared, "009_02"), np.zeros_like(bystander)])
    for largest_only in (False, True):
        assert detect(photo, largest_only)[0].centre[0] > bystander.shape[1]


@pytest.mark.parametrize("change", ["large and grey", "dark"])
def test_plain_and_dim_photos(detect, change):
    photo = skimage.data.astronaut()[:220, 120:340]
    if change == "dark":
        photo, zoom = photo // 12, 1
    else:
        photo, zoom = cv2.resize(photo[..., [1, 1, 1]], None, fx=10, fy=10), 10
    (face,) = detect(photo)
    assert difference(face.landmarks[:2] / zoom + [120, 0], [[203, 101], [247, 103]]).max() < 4


def test_things_and_animals_are_not_faces(detect):
    motorcycle, _, _ = skimage.data.stereo_motorcycle()
    things = skimage.data.coffee(), skimage.data.chelsea(), skimage.data.rocket(), motorcycle
    for photo in (*things, np.zeros((1, 900, 3), np.uint8), np.zeros((1, 1, 3), np.uint8)):
        assert detect(photo) == []


def test_nothing_is_downloaded_or_read_from_the_working_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("TPGAN_MODELS_DIR", raising=False)
    monkeypatch.delattr(socket, "socket")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pnet.lz4").write_text("the mtcnn package would unpickle this")
    (face,) = detection._load.__wrapped__("auto").detect(skimage.data.astronaut())
    assert difference(face.landmarks[:2], [[203, 101], [247, 103]]).max() < 3


def test_threads_give_the_same_faces(detect):
    photos = [np.roll(skimage.data.astronaut(), 9 * n, 1) for n in range(8)]
    for photo, (face,) in zip(photos, ordered_map(detect, photos), strict=True):
        np.testing.assert_array_equal(face.landmarks, detect(photo)[0].landmarks)


def test_a_wrong_detector_is_named(tmp_path):
    with pytest.raises(InputError, match="--detector=yunet .* leave it out"):
        detection.load_detector("yunet")
    (path := tmp_path / "a.weights.h5").write_text("no weights")
    with pytest.raises(InputError, match="a.weights.h5 is damaged"):
        detection.load_detector(str(path))

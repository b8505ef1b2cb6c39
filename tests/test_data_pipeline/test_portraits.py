import dataclasses

import busts
import cv2
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import draw
from support import difference

from data_pipeline.errors import PhotoError
from data_pipeline.faces import alignment
from data_pipeline.faces.detection import load_detector
from data_pipeline.portraits import painting, parts, rasterizer, shadows, space
from data_pipeline.portraits.bust import Bust
from data_pipeline.portraits.fitting import Fitter, sole_face
from data_pipeline.portraits.rendering import portrait, render
from data_pipeline.reading.images import read_image

GREY = np.array([200, 200, 200])


def seeded(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize("seed", range(5))
def test_each_pixel_takes_the_nearest_triangle(seed):
    points = seeded(seed).uniform(-20, 60, (18, 3)).astype(np.float32)
    triangles = np.arange(18, dtype=np.uint16).reshape(-1, 3)
    expected = np.full((len(triangles), 40, 40), rasterizer.FAR)
    for layer, corners in zip(expected, points[triangles], strict=True):
        rows, columns = draw.polygon(corners[:, 1], corners[:, 0], layer.shape)
        plane = np.linalg.solve(np.c_[corners[:, :2], np.ones(3)], corners[:, 2])
        layer[rows, columns] = plane[0] * columns + plane[1] * rows + plane[2]
    depth, nearest, _ = rasterizer.rasterize(points, triangles, 40)
    np.testing.assert_allclose(depth, expected.max(0), atol=0.01)
    assert (nearest == np.where(depth == rasterizer.FAR, -1, expected.argmax(0))).all()


def test_a_spheres_normals_point_outwards():
    vertices, triangles = busts.ellipsoid(1)
    away_from_seams = vertices[:, 2] < -0.3
    normals = rasterizer.vertex_normals(vertices, triangles)
    assert difference(normals, vertices)[away_from_seams].max() < 0.03


def test_a_ball_shades_the_one_behind_it():
    (large, triangles), (small, _) = busts.ellipsoid(10), busts.ellipsoid(3)
    vertices = np.vstack([large, small + np.float32([0, 0, 15])])
    triangles = np.vstack([triangles, triangles + len(large)])
    normals = rasterizer.vertex_normals(vertices, triangles)
    lit = shadows.exposure(vertices, normals, triangles)[: len(large)]
    off_axis, front = np.hypot(*large[:, :2].T), large[:, 2] > 4
    assert lit[front & (off_axis < 2)].max() == 0
    assert lit[front & (off_axis > 4)].min() > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_rotations_agree_with_scipy(seed):
    yaw, pitch = seeded(seed).uniform([-95, -30], [95, 30])
    expected = Rotation.from_euler("xy", [-pitch, yaw], degrees=True).as_matrix()
    np.testing.assert_allclose(space.rotation(yaw, pitch), expected, atol=1e-6)
    np.testing.assert_allclose(space.angles(1.3 * expected), [yaw, pitch])


@pytest.mark.parametrize("seed", range(8))
def test_the_landmarks_lie_on_their_features(seed):
    random = seeded(seed)
    size, framing = [(128, alignment.alignment_matrix), (300, alignment.head_matrix)][seed % 2]
    view = render(busts.egg(), *random.uniform([-45, -30], [45, 30]), random, size, framing)
    dots, count = ndimage.label(view.image[..., 2] > 1.5 * view.image[..., 0].astype(int))
    centres = np.array(ndimage.center_of_mass(dots > 0, dots, range(1, count + 1)))[:, ::-1]
    assert count == 5
    assert np.linalg.norm(view.landmarks[:, None] - centres, axis=2).min(1).max() < 0.7
    np.testing.assert_allclose(view.landmarks, alignment.image_left_first(view.landmarks))


def test_yaw_turns_the_nose_right_and_pitch_lifts_it():
    def nose_from_middle(yaw, pitch):
        view = render(busts.egg(), yaw, pitch, seeded(), 128, alignment.head_matrix)
        return view.landmarks[2] - ndimage.center_of_mass(view.person)[::-1]

    assert nose_from_middle(95, 0)[0] > 20 > -20 > nose_from_middle(-95, 0)[0]
    assert nose_from_middle(0, 30)[1] < -10 < 10 < nose_from_middle(0, -30)[1]


def test_the_masks_are_the_outline_and_leave_out_the_body():
    egg = busts.egg()
    egg.paint[-1, egg.vertices[:, 1] < -8] = 0
    view, photo = (
        render(egg, 0, 0, seeded(), 256, alignment.head_matrix),
        portrait(egg, 256, alignment.head_matrix),
    )
    assert np.minimum(view.person, photo.person).sum() > 0.88 * photo.person.sum()
    assert view.person.sum() < 1.12 * photo.person.sum()
    assert (view.person[212, 128], view.head[212, 128], view.head[128, 128]) == (1, 0, 1)
    assert (view.over(GREY)[view.person == 0] == GREY).all()


def test_a_view_depends_on_its_generator_alone():
    first, again, other = (render(busts.egg(), 60, 10, seeded(seed)) for seed in (1, 1, 2))
    assert all(map(np.array_equal, first[:4], again[:4], strict=True))
    assert difference(first.image, other.image).mean() > 1


def test_light_keeps_the_skins_tone():
    views = [render(busts.egg(), 70, 0, seeded(seed)) for seed in range(10)]
    tones = [np.median(view.image[40:90, 35:60], (0, 1)) for view in views]
    assert difference(np.mean(tones, 0), busts.SKIN).max() < 15


def test_a_bust_survives_storage_and_a_damaged_one_is_refused():
    egg = busts.egg()
    stored = Bust.from_bytes(egg.to_bytes())
    views = (render(bust, 50, 0, seeded()).over(GREY) for bust in (egg, stored))
    assert difference(*views).mean() < 1
    with pytest.raises(ValueError, match="damaged"):
        Bust.from_bytes(dataclasses.replace(egg, triangles=egg.triangles + 9).to_bytes())


def test_filling_spreads_only_what_is_known():
    image, known = np.ones((280, 280, 3), np.float32), np.zeros((280, 280), np.float32)
    image[100:120, :40], image[100:120, -40:] = 0.2, 0.6
    known[100:120, :40] = known[100:120, -40:] = 1
    filled = painting.fill(image, known, 0.5)
    assert 0.19 < filled.min() < filled[31, 3, 0] < 0.22 < 0.58 < filled[31, -3, 0] < 0.61
    assert filled.max() < 0.61


def test_glasses_get_arms_of_their_colour_and_a_bare_face_none():
    points = np.zeros((68, 3))
    points[[0, 36, 39, 40, 41, 21], :2] = (
        [-7.4, 3.5],
        [-4.5, 3.5],
        [-2, 3.5],
        [-3, 3],
        [-4, 3],
        [-1, 6],
    )
    points[[16, 45, 42, 46, 47, 22]] = points[[0, 36, 39, 40, 41, 21]] * [-1, 1, 1]
    face = (0.6 + 0.01 * seeded().standard_normal((280, 280, 3))).astype(np.float32)
    assert not parts.glasses(face, points)
    for x in (117, 163):
        cv2.circle(face, (x, 117), 19, (0.4, 0, 0), 2)
    arms = parts.glasses(cv2.line(face, (134, 112), (146, 112), (0.4, 0, 0), 2), points)
    assert [np.sign(arm.vertices[:, 0].mean()) for arm in arms] == [-1, 1]
    assert arms[0].paint[0].min() > 0.2 > arms[0].paint[1].max()


@pytest.fixture(scope="module")
def fit(shared):
    fitter, detector = Fitter(), load_detector()
    return lambda photo: fitter.fit(photo, sole_face(detector, photo, "photo"))


def london(shared, name):
    return read_image(next((shared / "data/london").glob(f"*/{name}.jpg")))


def aligned_by_detector(photo):
    return alignment.align(photo, load_detector().detect(photo)[0].landmarks)


@pytest.mark.parametrize("name", ["001_03", "004_08"])
def test_a_bust_in_its_own_pose_looks_like_its_portrait(shared, fit, name):
    bust = fit(london(shared, name))
    view, photo = render(bust, *space.angles(bust.pose), seeded()), portrait(bust)
    middle = np.s_[25:105, 35:93, 1]
    assert np.corrcoef(view.image[middle].ravel(), photo.image[middle].ravel())[0, 1] > 0.8
    outlines = [
        render(bust, *space.angles(bust.pose), seeded(), 128, alignment.head_matrix).person > 0.5,
        portrait(bust, 128, alignment.head_matrix).person > 0.5,
    ]
    assert np.all(outlines, 0).sum() > 0.85 * np.any(outlines, 0).sum()


@pytest.mark.parametrize("view", ["01", "02", "04", "05"])
def test_a_detector_sees_a_render_as_it_sees_the_real_view(shared, fit, view):
    yaw = load_detector().detect(london(shared, f"004_{view}"))[0].yaw
    turned = render(fit(london(shared, "004_03")), yaw, 0, seeded(), 384, alignment.head_matrix)
    _, ours = aligned_by_detector(turned.over(GREY))
    _, real = aligned_by_detector(london(shared, f"004_{view}"))
    assert np.linalg.norm(ours - real, axis=1).mean() < 4.5


def test_a_photo_that_cannot_serve_says_why(shared, fit):
    photo = london(shared, "004_03")
    eyes = load_detector().detect(photo)[0].landmarks[:2].round().astype(int)
    photos = {
        "turned": london(shared, "004_04"),
        "tiny": cv2.resize(photo, (160, 160), interpolation=cv2.INTER_AREA),
        "several faces": np.hstack([photo, london(shared, "001_03")]),
        "cuts the face": photo[:, : eyes[1, 0] + 15].copy(),
        "no face": photo * 0,
    }
    for reason, unfit in photos.items():
        with pytest.raises(PhotoError, match=reason):
            fit(unfit)


def test_a_covered_face_says_so(shared):
    photo = london(shared, "004_03")
    landmarks = load_detector().detect(photo)[0].landmarks
    covered = cv2.circle(photo.copy(), landmarks[2].astype(int), 95, (30, 90, 160), -1)
    with pytest.raises(PhotoError, match="covered"):
        Fitter().fit(covered, landmarks)

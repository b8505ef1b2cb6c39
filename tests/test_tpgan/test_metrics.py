import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.ndimage
import scipy.spatial
import skimage.metrics
import sklearn.metrics

from data_pipeline.sources.heads import Head
from tpgan import metrics

SIDES, FRONTS = (np.array([Head(n).draw(yaw)[:128, :128] for n in range(3)]) for yaw in (60, 0))
RANDOM = np.random.default_rng(0)


def test_psnr_and_ssim_match_scikit_image():
    options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    pairs = list(zip(SIDES, FRONTS, strict=True))
    psnr = [skimage.metrics.peak_signal_noise_ratio(*pair) for pair in pairs]
    ssim = [skimage.metrics.structural_similarity(*pair, **options) for pair in pairs]
    np.testing.assert_allclose(metrics.psnr(SIDES, FRONTS), psnr)
    np.testing.assert_allclose(metrics.ssim(SIDES, FRONTS), ssim, atol=1e-6)


def test_ghosting_matches_scipy():
    blend = SIDES // 3 + FRONTS // 3 * 2
    greys = [x[0] @ [0.299, 0.587, 0.114] for x in (blend, SIDES)]
    details = [(x - scipy.ndimage.gaussian_filter(x, 2, mode="mirror")).ravel() for x in greys]
    assert metrics.ghosting(blend, SIDES)[0] == pytest.approx(
        abs(np.corrcoef(details)[0, 1]), abs=1e-4
    )


def test_nearest_is_by_cosine():
    probes, gallery = RANDOM.normal(size=(2, 30, 4)) * RANDOM.uniform(0.1, 9, (2, 30, 1))
    expected = scipy.spatial.distance.cdist(probes, gallery, "cosine").argmin(1)
    np.testing.assert_array_equal(metrics.nearest(probes, gallery), expected)


@pytest.mark.parametrize("count", [200, 5])
def test_frechet_distance_matches_scipy(count):
    a, b = (RANDOM.normal(n, 1, (count, 8)) @ RANDOM.normal(size=(8, 8)) for n in range(2))
    moments = metrics.Moments(), metrics.Moments()
    for summary, features in zip(moments, (a, b), strict=True):
        for batch in np.array_split(features, 3):
            summary.add(batch)
    root = scipy.linalg.sqrtm(np.cov(a.T) @ np.cov(b.T)).real
    expected = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(
        np.cov(a.T) + np.cov(b.T) - 2 * root
    )
    assert metrics.frechet_distance(*moments) == pytest.approx(expected, rel=1e-5)


def test_intervals_count_people_not_photos():
    by_person = RANDOM.normal(size=100)
    low, high = metrics.interval(np.repeat(by_person, 50), np.repeat(np.arange(100), 50))
    assert high - low == pytest.approx(2 * 1.96 * by_person.std() / 10, rel=0.1)
    assert metrics.interval(by_person, np.zeros(100)) is None


@pytest.mark.parametrize("seed", range(5))
def test_verification_matches_scikit_learn_and_a_search_for_the_threshold(seed):
    random = np.random.default_rng(seed)
    same, folds = np.tile([True, False], 150), np.repeat([1, 2, 3], 100)
    scores = (same + random.normal(size=300)).round(1)  # with ties
    expected = {"accuracy": [], "auc": [], "eer": []}
    for fold in (folds == number for number in (1, 2, 3)):
        values = np.unique(scores[~fold])[::-1]
        best = max(
            (values[1:] + values[:-1]) / 2,
            key=lambda x: np.sum((scores >= x)[~fold] == same[~fold]),
        )
        false_rate, true_rate, _ = sklearn.metrics.roc_curve(same[fold], scores[fold])
        expected["accuracy"].append(np.mean((scores >= best)[fold] == same[fold]))
        expected["auc"].append(sklearn.metrics.roc_auc_score(same[fold], scores[fold]))
        crossing = false_rate + true_rate - 1
        expected["eer"].append(scipy.interpolate.interp1d(crossing, false_rate)(0))
    for name, result in metrics.verification(scores, same, folds).items():
        assert [*result.values()] == pytest.approx(
            [100 * f(expected[name]) for f in (np.mean, np.std)]
        )
    assert metrics.verification(scores, same, folds * 0)["accuracy"] is None

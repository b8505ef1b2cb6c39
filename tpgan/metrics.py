"""Arrays in, numbers out. Images are RGB uint8 [B, H, W, 3], and each gets its own score."""

from typing import Any

import cv2
import numpy as np

_RESAMPLES = 2000
MIN_GALLERY = 2  # with one person to choose from, rank-1 is 100% whatever the input


def psnr(images: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """In dB, and at most 100, so that a perfect image leaves a mean finite."""
    error = np.square(images.astype(np.float64) - truths).mean((1, 2, 3)) / 255**2
    return -10 * np.log10(np.maximum(error, 1e-10))


def ssim(images: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """As Wang et al. define it: an 11 px Gaussian window, averaged over the colours."""

    def one(x: np.ndarray, y: np.ndarray) -> float:
        mx, my, xx, yy, xy = (
            cv2.GaussianBlur(z, (11, 11), 1.5)[5:-5, 5:-5] for z in (x, y, x * x, y * y, x * y)
        )
        luminance = (2 * mx * my + 0.01**2) / (mx**2 + my**2 + 0.01**2)
        structure = (2 * (xy - mx * my) + 0.03**2) / (xx - mx**2 + yy - my**2 + 0.03**2)
        return float(np.mean(luminance * structure))

    return np.array([one(x / 255, y / 255) for x, y in zip(images, truths, strict=True)])


def ghosting(outputs: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """How much of the side view shows through: the absolute correlation of their fine detail."""

    def detail(image: np.ndarray) -> np.ndarray:
        grey = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)
        fine = (grey - cv2.GaussianBlur(grey, (0, 0), 2 * len(image) / 128)).ravel()
        return fine - fine.mean()

    ours, theirs = (unit(np.array([detail(x) for x in images])) for images in (outputs, inputs))
    return abs((ours * theirs).sum(1))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows of length 1, whose dot products are cosines."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def nearest(probes: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """For each probe, the gallery row at the least cosine distance."""
    return (unit(probes) @ unit(gallery).T).argmax(1)


def rank1(
    probes: np.ndarray, people: np.ndarray, gallery: np.ndarray, gallery_people: np.ndarray
) -> np.ndarray:
    """For each probe's embedding, whether the nearest one in the gallery is of the same person."""
    return gallery_people[nearest(probes, gallery)] == people


def interval(scores: np.ndarray, people: np.ndarray) -> tuple[float, float] | None:
    """The mean's 95% interval. It resamples people, since one person's photos are alike."""
    person = np.unique(people, return_inverse=True)[1]
    sums, counts = np.bincount(person, scores), np.bincount(person)
    if len(counts) < 2:
        return None
    drawn = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
    low, high = np.percentile(sums[drawn].sum(1) / counts[drawn].sum(1), [2.5, 97.5])
    return float(low), float(high)


def verification(scores: np.ndarray, same: np.ndarray, folds: np.ndarray) -> dict[str, Any]:
    """Accuracy, AUC and EER in per cent, each as its mean and standard deviation over the folds.

    A fold's accuracy is at the threshold that is best on the other folds, so it needs two.
    """
    results: dict[str, list[float]] = {"accuracy": [], "auc": [], "eer": []}
    for fold in (folds == number for number in np.unique(folds)):
        if not fold.all():
            thresholds, accepted, wrongly = _roc(scores[~fold], same[~fold])
            threshold = thresholds[np.argmax(accepted - wrongly)]
            results["accuracy"].append(np.mean((scores[fold] >= threshold) == same[fold]))
        _, accepted, wrongly = _roc(scores[fold], same[fold])
        if accepted[-1] and wrongly[-1]:
            true_rate, false_rate = accepted / accepted[-1], wrongly / wrongly[-1]
            results["auc"].append(np.trapezoid(true_rate, false_rate))
            results["eer"].append(np.interp(1, true_rate + false_rate, false_rate))
    return {
        name: {"mean": 100 * float(np.mean(x)), "deviation": 100 * float(np.std(x))} if x else None
        for name, x in results.items()
    }


def _roc(scores: np.ndarray, same: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Falling thresholds between the scores, and how many same and different pairs each accepts."""
    values = np.unique(scores)[::-1]
    thresholds = np.concatenate([[np.inf], (values[:-1] + values[1:]) / 2, [-np.inf]])
    accepted, wrongly = (
        x.sum() - np.searchsorted(np.sort(scores[x]), thresholds) for x in (same, ~same)
    )
    return thresholds, accepted, wrongly


class Moments:
    """The mean and covariance of features that arrive in batches."""

    def __init__(self) -> None:
        self.count, self._sum, self._products = 0, np.zeros(()), np.zeros(())

    def add(self, features: np.ndarray) -> None:
        features = features.astype(np.float64)
        self.count += len(features)
        self._sum = self._sum + features.sum(0)
        self._products = self._products + features.T @ features

    @property
    def mean(self) -> np.ndarray:
        return self._sum / self.count

    @property
    def covariance(self) -> np.ndarray:
        return (self._products - np.outer(self._sum, self.mean)) / max(self.count - 1, 1)


def frechet_distance(a: Moments, b: Moments) -> float:
    """Through symmetric matrices, which stay real when there are fewer images than features."""
    values, vectors = np.linalg.eigh(a.covariance)
    root = vectors * np.sqrt(values.clip(0))
    overlap = np.sqrt(np.linalg.eigvalsh(root.T @ b.covariance @ root).clip(0)).sum()
    spread = np.trace(a.covariance) + np.trace(b.covariance) - 2 * overlap
    return float(np.square(a.mean - b.mean).sum() + spread)

"""Scores summed up by absolute yaw, as results.json holds them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tpgan import metrics
from tpgan.evaluation.evaluator import Evaluator
from tpgan.evaluation.scorers import Metric, Recognition
from tpgan.evaluation.scoring import Scored

# Huang et al., Tables 1 and 2, from 15 to 90 degrees.
_PAPER = {
    "setting1": {
        "Light CNN on the raw input": (99.78, 99.80, 97.45, 73.30, 32.35, 9.00),
        "TP-GAN": (99.78, 99.85, 98.58, 92.93, 84.10, 64.03),
    },
    "setting2": {
        "Light CNN on the raw input": (98.59, 97.38, 92.13, 62.09, 24.18, 5.51),
        "TP-GAN": (98.68, 98.06, 95.38, 87.72, 77.43, 64.64),
    },
}
ALL = "all"


def summarise(
    evaluator: Evaluator, scored: Scored, recognitions: Sequence[Recognition]
) -> dict[str, Any]:
    dataset, missed = evaluator.dataset, evaluator.missed
    photos = np.concatenate([dataset.photos[evaluator.probes], missed])
    angles = abs(dataset.angles(photos["yaw"]))
    columns = {f"{angle:g}": angles == angle for angle in np.unique(angles[~np.isnan(angles)])}
    columns = columns if dataset.has_pixel_targets else {}  # a benchmark has no pose labels
    columns[ALL] = np.ones(len(photos), bool)

    def row(metric: Metric, name: str, scores: np.ndarray) -> dict[str, Any]:
        misses = np.full(len(missed), 0 if metric.counts_misses else np.nan, float)
        misses[(missed["gender"] == "") & (metric.name == "gender")] = np.nan
        scores = np.concatenate([scores, misses])
        known = {column: rows & ~np.isnan(scores) for column, rows in columns.items()}
        return {
            "trained_against": evaluator.was_trained_against(name, metric.recognizer),
            "by_yaw": {
                c: _cell(scores[x], photos["person"][x]) for c, x in known.items() if x.any()
            },
        }

    return {
        "data": [
            {"folder": folder.name, "detector": entry["detector"], **entry["origin"]}
            for folder, entry in zip(dataset.folders, dataset.descriptions, strict=True)
        ],
        "partial": dataset.shortfall(),
        "split": evaluator.split,
        "image_size": evaluator.size,
        "people": len(dataset.people(evaluator.split)),
        "probes": {column: int(rows.sum()) for column, rows in columns.items()},
        "missed": len(missed),
        "models": {
            name: {**x.description.shape, "step": x.description.step}
            for name, x in evaluator.files.items()
        },
        "frontal_check": {
            x.recognizer.name: x.frontal_check()
            for x in recognitions
            if len(dataset.people(evaluator.split)) >= metrics.MIN_GALLERY
        },
        "tables": {
            metric.key: {
                "title": metric.title,
                "digits": metric.digits,
                "rows": {name: row(metric, name, scores) for name, scores in rows.items()},
            }
            for metric, rows in scored.scores.items()
        },
        "fid": scored.fid,
        "paper": _paper_rows(evaluator),
    }


def by_probe(evaluator: Evaluator, scored: Scored) -> tuple[list[str], Iterator[list[object]]]:
    """A header, and a row for each probe and candidate."""
    tables = scored.scores
    rows = (
        [photo["name"], photo["person"].partition("/")[2], round(photo["yaw"], 1), candidate]
        + [
            round(float(scores[candidate][number]), 4) if candidate in scores else ""
            for scores in tables.values()
        ]
        for number, photo in enumerate(evaluator.dataset.photos[evaluator.probes])
        for candidate in next(iter(tables.values()), ())
    )
    return ["photo", "person", "yaw", "candidate", *(metric.key for metric in tables)], rows


def _cell(scores: np.ndarray, people: np.ndarray) -> dict[str, Any]:
    return {
        "mean": float(scores.mean()),
        "interval": metrics.interval(scores, people),
        "min": float(scores.min()),
        "max": float(scores.max()),
        "count": len(scores),
    }


def _paper_rows(evaluator: Evaluator) -> dict[str, dict[str, float]]:
    """Only where they are comparable: the test people of one whole Multi-PIE protocol."""
    first, *others = evaluator.dataset.descriptions
    if others or evaluator.split != "test" or evaluator.dataset.shortfall():
        return {}
    rows = _PAPER.get(first["origin"]["protocol"], {})
    return {
        name: dict(zip(map(str, range(15, 91, 15)), x, strict=True)) for name, x in rows.items()
    }

"""Streams the probes past the scorers. It keeps numbers, never images."""

import collections
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from tqdm import tqdm

from tpgan import metrics
from tpgan.evaluation import inception
from tpgan.evaluation.evaluator import MEAN_FACE, RAW, Evaluator, Views
from tpgan.evaluation.scorers import Metric, Scores
from tpgan.models.batching import on_bytes

Scorer = Callable[[Views], Scores]


@dataclasses.dataclass(frozen=True)
class Scored:
    scores: Scores  # one for each of the probes
    fid: dict[str, object] | None


def score(evaluator: Evaluator, scorers: Sequence[Scorer], with_fid: bool) -> Scored:
    mean_face = evaluator.mean_face()
    features = on_bytes(inception.load(), evaluator.size) if with_fid else None
    moments: dict[str, metrics.Moments] = collections.defaultdict(metrics.Moments)
    parts: dict[Metric, dict[str, list[np.ndarray]]] = collections.defaultdict(dict)
    with tqdm(
        desc="Evaluating", total=len(evaluator.probes), unit="probe", delay=2, mininterval=1
    ) as bar:
        for views in evaluator.views(evaluator.probes):
            if mean_face is not None:  # a batch of one, which scorers compare with every probe
                baselines = {RAW: views.candidates[RAW], MEAN_FACE: mean_face[None]}
                views = dataclasses.replace(views, candidates=baselines | views.candidates)
            for metric, candidates in (x for scorer in scorers for x in scorer(views).items()):
                for name, values in candidates.items():
                    parts[metric].setdefault(name, []).append(values)
            if features:
                for name, images in views.candidates.items():
                    moments[name].add(features(images))
            bar.update(len(views.rows))
    fid: dict[str, object] | None = None
    if features:
        real = metrics.Moments()
        for images in evaluator.images(evaluator.dataset.targets(evaluator.split)):
            real.add(features(images))
        distances = {name: metrics.frechet_distance(real, x) for name, x in moments.items()}
        fid = {"real_images": real.count, "images": len(evaluator.probes), "rows": distances}
    scores = {m: {name: np.concatenate(x) for name, x in rows.items()} for m, rows in parts.items()}
    return Scored(scores, fid)

"""Streams the probes past the judges. It keeps numbers, never images."""

import collections
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from tqdm import tqdm

from tpgan.evaluation import inception, metrics
from tpgan.evaluation.bench import MEAN_FACE, RAW, Bench, Views
from tpgan.evaluation.judges import Measure, Scores

Judge = Callable[[np.ndarray, Views], Scores]


@dataclasses.dataclass(frozen=True)
class Scored:
    scores: dict[Measure, dict[str, np.ndarray]]  # by candidate, one for each of the probes
    fid: dict[str, object] | None


def score(bench: Bench, judges: Sequence[Judge], with_fid: bool) -> Scored:
    mean_face = bench.mean_face()
    features = bench.on_bytes(inception.load()) if with_fid else None
    moments: dict[str, metrics.Moments] = collections.defaultdict(metrics.Moments)
    parts: dict[Measure, dict[str, list[np.ndarray]]] = collections.defaultdict(dict)
    with tqdm(
        desc="Evaluating", total=len(bench.probes), unit="probe", delay=2, mininterval=1
    ) as bar:
        for views in bench.views(bench.probes):
            # The mean face is a batch of one, which each judge compares with every probe.
            baselines = {} if mean_face is None else {MEAN_FACE: mean_face[None]}
            for name, images in (
                {RAW: views.candidates[RAW]} | baselines | views.candidates
            ).items():
                for judge in judges:
                    for measure, values in judge(images, views).items():
                        parts[measure].setdefault(name, []).append(values)
                if features:
                    moments[name].add(features(images))
            bar.update(len(views.rows))
    fid: dict[str, object] | None = None
    if features:
        real = metrics.Moments()
        for images in bench.images(bench.dataset.targets(bench.split)):
            real.add(features(images))
        distances = {name: metrics.frechet_distance(real, x) for name, x in moments.items()}
        fid = {"real_images": real.count, "images": len(bench.probes), "rows": distances}
    scores = {m: {name: np.concatenate(x) for name, x in rows.items()} for m, rows in parts.items()}
    return Scored(scores, fid)

"""Verification on a benchmark's own pairs and folds."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from tpgan import metrics
from tpgan.evaluation.evaluator import Evaluator
from tpgan.evaluation.scorers import Recognition

_NO_MATCH = -1.0  # the cosine of a pair in which a face was not found


def verify(evaluator: Evaluator, recognitions: Sequence[Recognition]) -> list[dict[str, Any]]:
    """A table for each protocol and recognizer. Both photos of a pair go through the candidate."""
    batches: list[dict[str, list[np.ndarray]]] = [defaultdict(list) for _ in recognitions]
    with tqdm(
        desc="Verifying", total=len(evaluator.paired), unit="photo", delay=2, mininterval=1
    ) as bar:
        for views in evaluator.views(evaluator.paired):
            for recognition, parts in zip(recognitions, batches, strict=True):
                for name, values in recognition.embeddings(views).items():
                    parts[name].append(values)
            bar.update(len(views.rows))
    places = {
        x: n for n, x in enumerate(evaluator.dataset.photos["name"][evaluator.paired].tolist())
    }
    tables = []
    for protocol in dict.fromkeys(evaluator.pairs["protocol"].tolist()):
        pairs = evaluator.pairs[evaluator.pairs["protocol"] == protocol]
        first, second = (
            np.array([places.get(x, -1) for x in pairs[side]]) for side in ("first", "second")
        )
        found = (first >= 0) & (second >= 0)
        for recognition, parts in zip(recognitions, batches, strict=True):
            rows = {}
            for name, embeddings in ((name, np.concatenate(x)) for name, x in parts.items()):
                cosines = np.where(
                    found, (embeddings[first] * embeddings[second]).sum(1), _NO_MATCH
                )
                rows[name] = metrics.verification(cosines, pairs["same"], pairs["fold"]) | {
                    "trained_against": evaluator.was_trained_against(name, recognition.recognizer)
                }
            tables.append(
                {
                    "protocol": protocol,
                    "recognizer": recognition.recognizer.name,
                    "folds": np.unique(pairs["fold"]).tolist(),
                    "pairs": len(pairs),
                    "missed": int((~found).sum()),
                    "rows": rows,
                }
            )
    return tables

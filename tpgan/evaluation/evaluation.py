"""A whole evaluation: choose the metrics, score the candidates, and write the reports."""

from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError
from data_pipeline.records.dataset import Dataset, in_split
from data_pipeline.storage import files
from data_pipeline.storage.outputs import Outputs
from tpgan import metrics, recognizers
from tpgan.evaluation.options import USUAL_METRICS, EvaluateOptions

_REPORTS = ("results.json", "report.html", "probes.csv")
_NEED_A_RECOGNIZER = {"rank1", "verification", "similarity"}


class Evaluation:
    """Making one checks the options, and needs no TensorFlow."""

    def __init__(self, options: EvaluateOptions) -> None:
        options.require("metrics", *["gender_model"] * ("gender" in options.metrics))
        self._options, self.paths = options, [Path(options.output, name) for name in _REPORTS]
        self._dataset = dataset = options.check(*self.paths)
        if options.gender_model and not any(dataset.photos["gender"][dataset.rows(options.split)]):
            raise InputError(
                "--gender_model: --data_dir has no gender labels; add them, or remove it."
            )
        asked = (*USUAL_METRICS, "fid") if "all" in options.metrics else options.metrics
        obstacles = _obstacles(dataset, options.split)
        self._wanted = {name for name in asked if name not in obstacles}
        self._left_out = {name: obstacles[name] for name in asked if name in obstacles}
        if not self._wanted:
            raise InputError(
                f"--metrics={asked[0]}: {obstacles[asked[0]]}; choose other metrics or data."
            )
        if len(asked) >= len(USUAL_METRICS):  # most data has no pairs, which is not worth a note
            self._left_out.pop("verification", None)
        self._recognizers = dict.fromkeys(
            options.recognizer if _NEED_A_RECOGNIZER & self._wanted else ()
        )
        for name in self._recognizers:
            recognizers.locate(name, "recognizer")

    def run(self) -> dict[str, Any]:
        """What it writes to results.json."""
        from tpgan.evaluation import report, results, scorers, scoring, verification
        from tpgan.evaluation.evaluator import Evaluator

        options, wanted = self._options, self._wanted
        evaluator = Evaluator(self._dataset, options)
        recognitions = [
            scorers.Recognition(evaluator, recognizers.load_recognizer(name), wanted)
            for name in self._recognizers
        ]
        chosen: list[scoring.Scorer] = [*recognitions, scorers.Pixels(wanted)]
        chosen += [scorers.Gender(evaluator, options.gender_model)] if options.gender_model else []
        scored = scoring.score(evaluator, chosen, "fid" in wanted)
        summary = results.summarise(evaluator, scored, recognitions) | {
            "verification": verification.verify(evaluator, recognitions)
            if "verification" in wanted
            else [],
            "left_out": self._left_out,
        }
        header, rows = results.by_probe(evaluator, scored)
        page = report.as_html(summary, evaluator).encode(errors="backslashreplace")
        outputs = Outputs(options.overwrite)
        contents = (files.encode_json(summary), page, files.encode_csv([header, *rows]))
        for path, content in zip(self.paths, contents, strict=True):
            outputs.write(path, content)
        return summary


def _obstacles(dataset: Dataset, split: str) -> dict[str, str]:
    """Why this data cannot give some of the metrics."""
    obstacles = {}
    if len(dataset.people(split)) < metrics.MIN_GALLERY:
        obstacles["rank1"] = f"it needs a gallery of two people or more in the {split} split"
    if not in_split(dataset.pairs, split).any():
        obstacles["verification"] = "it needs the pair lists of --source=cfp or lfw"
    if not dataset.has_pixel_targets:
        reason = "this set's frontals are from other occasions"
        obstacles |= dict.fromkeys(("similarity", "psnr", "ssim"), reason)
    return obstacles

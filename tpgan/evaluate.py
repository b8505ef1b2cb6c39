"""Scores models on held-out people. Writes results.json, report.html and probes.csv.

python -m tpgan.evaluate --data_dir=data/london_128
"""

import dataclasses
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.options import option
from data_pipeline.storage import files
from tpgan import cli, flag_parsing, recognizers
from tpgan.evaluation.options import BenchConfig

_USUAL = ("rank1", "similarity", "psnr", "ssim", "ghosting")


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluateConfig(BenchConfig):
    recognizer: tuple[str, ...] = option(
        ("dlib", "hse"), "dlib, hse, a Light CNN checkpoint or run; repeat it for several."
    )
    metrics: tuple[str, ...] = option(
        _USUAL,
        "What to measure. fid downloads a 96 MB network.",
        choices=(*_USUAL, "fid", "gender", "all"),
    )
    gender_model: str = option("", "A run of --method=gender, for the gender table.")


def main(argv: list[str]) -> None:
    config = flag_parsing.parse(argv, EvaluateConfig, __doc__)
    config.require("metrics", *["gender_model"] * ("gender" in config.metrics))
    wanted = (*_USUAL, "fid") if "all" in config.metrics else config.metrics
    names = dict.fromkeys(config.recognizer if {"rank1", "similarity"} & set(wanted) else ())
    outputs = [Path(config.output, name) for name in ("results.json", "report.html", "probes.csv")]
    dataset = config.check(*outputs)
    if config.gender_model and not any(dataset.photos["gender"][dataset.rows(config.split)]):
        raise InputError("--gender_model: --data_dir has no gender labels; add them, or remove it.")
    for name in names:
        recognizers.locate(name, "recognizer")
    cli.load_tensorflow()
    from tpgan.evaluation import bench, judges, report, results, scoring

    people = bench.Bench(dataset, config)
    recognitions = [
        judges.Recognition(people, recognizers.load_recognizer(x), wanted) for x in names
    ]
    panel: list[scoring.Judge] = [*recognitions, judges.Pixels(wanted)]
    panel += [judges.Gender(people, config.gender_model)] if config.gender_model else []
    scored = scoring.score(people, panel, "fid" in wanted)
    summary = results.summarise(people, scored, recognitions)

    files.write_json(outputs[0], summary)
    outputs[1].write_text(report.as_html(summary, people), "utf-8", "backslashreplace")
    files.write_csv(outputs[2], *results.by_probe(people, scored))
    print(f"{report.as_text(summary)}\n\nWrote {', '.join(map(str, outputs))}")


if __name__ == "__main__":
    cli.run(main)

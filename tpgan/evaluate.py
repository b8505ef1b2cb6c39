"""Scores models on held-out people. Writes results.json, report.html and probes.csv.

python -m tpgan.evaluate --data_dir=data/london_128
"""

from tpgan import cli, flag_parsing
from tpgan.evaluation.evaluation import Evaluation
from tpgan.evaluation.options import EvaluateOptions


def main(argv: list[str]) -> None:
    evaluation = Evaluation(flag_parsing.parse(argv, EvaluateOptions, __doc__))
    cli.load_tensorflow()
    from tpgan.evaluation import report

    print(f"{report.as_text(evaluation.run())}\n\nWrote {', '.join(map(str, evaluation.paths))}")


if __name__ == "__main__":
    cli.run(main)

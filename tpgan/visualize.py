"""Draws one of the TP-GAN paper's figures for held-out people.

python -m tpgan.visualize --model=runs/london --data_dir=data/london_128 --figure=poses
"""

import dataclasses
from pathlib import Path

from data_pipeline.options import option
from data_pipeline.reading import images
from data_pipeline.storage.outputs import Outputs
from tpgan import cli, flag_parsing, recognizers
from tpgan.evaluation.options import ComparisonOptions

FIGURES = ("poses", "mean_faces", "tsne", "comparison", "activations")


@dataclasses.dataclass(frozen=True, kw_only=True)
class VisualizeConfig(ComparisonOptions):
    figure: str = option("poses", "The paper's Figure 4, 6, 8, 9, or 12 and 13.", choices=FIGURES)
    output: str = option("results", "A .png file, or the folder to write <figure>.png to.")
    recognizer: str = option("dlib", "For tsne: dlib, hse, a Light CNN checkpoint or run.")


def main(argv: list[str]) -> None:
    config = flag_parsing.parse(argv, VisualizeConfig, __doc__)
    path = Path(config.output)
    path = path if path.suffix.lower() == ".png" else path / f"{config.figure}.png"
    projector = path.with_name(f"{path.stem}_projector")
    dataset = config.check(path)
    cli.load_tensorflow()
    from tpgan.evaluation import figures
    from tpgan.evaluation.evaluator import Evaluator

    evaluator, outputs = Evaluator(dataset, config), Outputs(config.overwrite)
    if config.figure == "tsne":
        from tpgan.evaluation.tsne import FeatureSpace

        space = FeatureSpace(evaluator, recognizers.load_recognizer(config.recognizer))
        texts = {projector / name: text for name, text in space.projector_files().items()}
        outputs.require_free(*texts)
        for file, text in texts.items():
            outputs.write(file, text.encode(errors="backslashreplace"))
        print(f"To explore it: tensorboard --logdir {projector}")
        picture = space.draw()
    else:
        picture = getattr(figures, config.figure)(evaluator)
    outputs.write(path, images.encode_png(picture))
    print(f"Wrote {path}")


if __name__ == "__main__":
    cli.run(main)

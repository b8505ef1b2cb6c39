"""Trains the network that finds landmarks. The other commands take its file as --detector.

python -m tpgan.train_landmarks --flagfile=flags/landmarks/renders.cfg
"""

import dataclasses
import tempfile
from pathlib import Path

from data_pipeline import sources
from data_pipeline.errors import InputError
from data_pipeline.faces.detection import load_detector
from data_pipeline.options import option
from data_pipeline.records.dataset import Dataset
from data_pipeline.sources.listing import BENCHMARKS, SourceConfig
from data_pipeline.storage.outputs import Outputs
from tpgan import cli, flag_parsing
from tpgan.config import OptimizerOptions

_SUFFIX = ".weights.h5"
_RENDERS, _PORTRAITS, _PHOTOS = 0.6, 0.1, 0.3  # shares of the faces


@dataclasses.dataclass(frozen=True, kw_only=True)
class LandmarkConfig(OptimizerOptions):
    data_dir: str = option("", "Prepared data of --source=portraits.")
    views: int = option(8, "How many views of each portrait to render.", within=(1, 100))
    scenes: tuple[str, ...] = option((), "Folders of pictures that show no human face.")
    init_from: str = option("", "A --detector to go on from. It also labels --photos.")
    photos: tuple[str, ...] = option((), "Real photos, each as source:folder.")
    output: str = option("", f"The file to write, whose name ends in {_SUFFIX}.")
    overwrite: bool = option(False, "Replace our earlier file.")
    batch_size: int = option(64, "Samples per step.", within=(1, 4096))
    steps: int = 4000
    optimizer: str = "muon"
    learning_rate: float = 2.5e-3
    beta_2: float = 0.99
    decay_fraction: float = 0.6

    def photo_sources(self) -> list[SourceConfig]:
        parts = (text.partition(":") for text in self.photos)
        configs = [SourceConfig.of(source=source, input=folder) for source, _, folder in parts]
        for config in configs:
            sources.check_input(config)
            if config.source in BENCHMARKS:
                raise InputError(f"--photos: {config.source} is for measuring only; remove it.")
        return configs


def main(argv: list[str]) -> None:
    config = flag_parsing.parse(argv, LandmarkConfig, __doc__)
    config.require("data_dir", "scenes", "output", *["init_from"] * bool(config.photos))
    if config.average_decay:
        raise InputError("This network keeps no average; remove --average_decay.")
    if not config.output.endswith(_SUFFIX):
        raise InputError(f"--output must end in {_SUFFIX}.")
    outputs, photo_sources = Outputs(config.overwrite), config.photo_sources()
    outputs.require_free(Path(config.output))
    if not (dataset := Dataset(config.data_dir)).is_rendered.all():
        raise InputError(f"--data_dir: prepare {config.data_dir} with --source=portraits.")
    cli.load_tensorflow()
    import keras

    from data_pipeline.faces.detection.network import build_landmark_network
    from tpgan import hardware
    from tpgan.landmarks import batches, examples, training

    teacher = load_detector(config.init_from) if config.init_from else None
    print("Finding, labelling and rendering the examples, which takes a few minutes.")
    scenes = examples.gather_scenes(config.scenes)
    lookalikes = examples.lookalikes(scenes, teacher)
    photos = [examples.from_photos(x, teacher) for x in photo_sources if teacher]
    faces = [*examples.from_portraits(dataset, config.views), *filter(None, photos)]
    shares = [_RENDERS, _PORTRAITS, *(_PHOTOS / len(photos) for _ in filter(None, photos))]
    print(f"Faces: {', '.join(str(len(x)) for x in faces)}. Lookalikes: {len(lookalikes)}.")

    keras.utils.set_random_seed(0)
    with hardware.layers_in("float32"):
        final = build_landmark_network()
    with hardware.layers_in("auto"):
        network = build_landmark_network()
    if teacher:
        network.set_weights(teacher.model.get_weights())
    training.fit(
        network, batches.Batches(faces, shares, lookalikes, scenes), config, config.batch_size
    )
    final.set_weights(network.get_weights())  # the file names layers by class, so use stock ones
    with tempfile.TemporaryDirectory() as folder:
        final.save_weights(draft := Path(folder, f"landmarks{_SUFFIX}"))
        outputs.write(Path(config.output), draft.read_bytes())
    print(f"Wrote {config.output}. Give it to the other commands as --detector.")


if __name__ == "__main__":
    cli.run(main)

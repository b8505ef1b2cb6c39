"""Which timings stand beside which baselines."""

import dataclasses
import multiprocessing
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from PIL import Image

from data_pipeline.reading import images
from tpgan import cli, methods, model_file

TRAINING: dict[str, dict[str, Any]] = {
    "official": {"method": "tpgan", "architecture": "official"},
    "paper": {"method": "tpgan"},
    "narrow": {"method": "tpgan", "width": 16},
    "pairwise": {"method": "pairwise"},
}
GROUPS = (*TRAINING, "inference", "bundled", "photo", "start", "input")
_NARROW, _FULL = 16, 64


@dataclasses.dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    baseline_seconds: float | None = None
    peak_gb: float | None = None
    baseline_peak_gb: float | None = None


def _measure(
    name: str, arguments: tuple, tuned: bool, batch_size: int | None
) -> tuple[dict[str, float], float]:
    cli.silence_libraries()
    if batch_size:  # for the baseline too, since any user can make this choice
        cli.choose_convolutions(batch_size)
    cli.load_tensorflow(tuned)
    from tpgan.benchmarks import timings

    return getattr(timings, name)(*arguments), _peak_gb()


def _peak_gb() -> float:
    """0 on Windows, which has no `resource` module."""
    if sys.platform == "win32":
        return 0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def _precisions() -> list[str]:
    from tpgan.hardware import choose_precision

    return list(dict.fromkeys(["float32", choose_precision("auto")]))


class Suite:
    def __init__(self, work: Path, photo: str) -> None:
        self._work = work
        # A public-domain portrait, unless the user gives one.
        sample = photo or Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
        picture = Image.fromarray(images.read_image(sample))
        for folder in ("photos", "folder", "groups"):
            (work / folder).mkdir()
        for side in (675, 4000):
            size = [round(x * side / max(picture.size)) for x in picture.size]
            picture.resize((size[0], size[1])).save(work / f"photos/{side} px.jpg", quality=92)
        for number in range(60):
            shutil.copy(work / "photos/675 px.jpg", work / f"folder/{number}.jpg")
        tile = np.asarray(picture.resize((300, round(300 * picture.height / picture.width))))
        for number in range(2):
            Image.fromarray(np.tile(tile, (5, 6, 1))).save(work / f"groups/{number}.jpg")

    def _apart(
        self, name: str, *arguments: object, tuned: bool = False, batch_size: int | None = None
    ) -> tuple[dict[str, float], float]:
        """A fresh process gives true peak memory. `tuned` sets it up as our commands do."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(
                _measure, name, (self._work, *arguments), tuned, batch_size
            ).result()

    def _python(self, *arguments: str) -> float:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments], cwd=self._work, check=True, capture_output=True
        )
        return time.perf_counter() - start

    def _need_data(self, size: int) -> None:
        if not (self._work / f"data{size}").exists():
            flags = (
                "--source=synthetic",
                "--people=15",
                f"--image_size={size}",
                f"--data_dir=data{size}",
            )
            self._python("-m", "tpgan.prepare", *flags)

    def run(self, group: str) -> Iterator[Result]:
        self._need_data(256 if group == "pairwise" else 128)
        return self._training(group) if group in TRAINING else getattr(self, f"_{group}")()

    def _training(self, name: str) -> Iterator[Result]:
        options = TRAINING[name]
        size = methods.create(**options).config.batch_size
        plain, plain_peak = self._apart("training_step", "auto", options, batch_size=size)
        ours, peak = self._apart("training_step", "", options, tuned=True, batch_size=size)
        yield Result(f"training step, {name}", ours[""], plain[""], peak, plain_peak)

    def _inference(self) -> Iterator[Result]:
        for width in (_FULL, _NARROW):
            plain, plain_peak = self._apart("plain_inference", width)
            for precision in _precisions():
                ours, peak = self._apart("inference", self._work / f"{width}.npz", precision)
                for name, seconds in ours.items():
                    label = f"generator, width {width}, {precision}, {name}"
                    yield Result(label, seconds, plain[name.partition(",")[0]], peak, plain_peak)

    def _bundled(self) -> Iterator[Result]:
        for precision in _precisions():
            ours, peak = self._apart(
                "inference", model_file.INSTALLED[model_file.BUNDLED], precision
            )
            for name, seconds in ours.items():
                yield Result(f"bundled model, {precision}, {name}", seconds, peak_gb=peak)

    def _photo(self) -> Iterator[Result]:
        plain, plain_peak = self._apart("mtcnn_detection")
        ours, peak = self._apart("photo_to_frontal")
        for name, seconds in ours.items():
            baseline = plain[name.partition(",")[0]]
            yield Result(f"photo to frontal, {name}", seconds, baseline, peak, plain_peak)
        ours, peak = self._apart("folder", tuned=True)
        for name, seconds in ours.items():
            yield Result(f"a photo of a folder, {name}", seconds, plain.get(name[:6]), peak)

    def _start(self) -> Iterator[Result]:
        frontalize = "-m", "tpgan.frontalize", "photos/675 px.jpg"
        ours, bare = (
            min(self._python(*x) for _ in range(3))
            for x in (frontalize, ("-c", "import tensorflow"))
        )
        yield Result("tpgan.frontalize, cold", ours, bare)
        for width in (_NARROW, _FULL):
            yield Result(f"command to first step, width {width}", self._until_first_step(width))

    def _until_first_step(self, width: int) -> float:
        line = [
            sys.executable,
            "-m",
            "tpgan.train",
            "--data_dir=data128",
            f"--run_dir=run{width}",
            f"--width={width}",
        ]
        start = time.perf_counter()
        with subprocess.Popen(
            line, cwd=self._work, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            next(text for text in process.stdout or () if text.startswith("First step"))
            seconds = time.perf_counter() - start
            process.kill()
        return seconds

    def _input(self) -> Iterator[Result]:
        for name, seconds in self._apart("input_pipeline", tuned=True)[0].items():
            yield Result(f"input pipeline, a pair, {name}", seconds)

"""Finds faces, and each one's landmarks and pose. Nothing here is downloaded."""

import functools
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from data_pipeline.errors import InputError

if TYPE_CHECKING:
    from data_pipeline.faces.detection.detector import Detector

BUNDLED_DETECTOR = "auto"
DETECTOR_HELP = "auto is the bundled one; or a file that tpgan.train_landmarks wrote."
_LOADING = threading.Lock()


def load_detector(name: str = BUNDLED_DETECTOR) -> Detector:
    """Each is loaded once, even if several threads ask at the same time."""
    with _LOADING:
        return _load(name)


@functools.cache
def _load(name: str) -> Detector:
    bundled = Path(__file__).with_name("landmarks.weights.h5")
    path = bundled if name == BUNDLED_DETECTOR else Path(os.path.expanduser(name))
    if not path.is_file():
        raise InputError(f"--detector={name} is not a file; leave it out to use the bundled one.")
    from data_pipeline.faces.detection.detector import Detector  # loads TensorFlow

    return Detector(path)

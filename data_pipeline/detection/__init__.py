"""Face detectors behind one interface."""

import functools
import logging

from data_pipeline.detection.base import Detector
from data_pipeline.detection.mtcnn import Mtcnn
from data_pipeline.detection.yunet import YuNet
from data_pipeline.errors import InputError

DETECTORS = ("auto", "yunet", "mtcnn")


@functools.cache
def load_detector(name: str = "auto") -> Detector:
    if name not in DETECTORS:
        raise InputError(f"Unknown detector {name!r}; choose from {', '.join(DETECTORS)}.")
    if name == "mtcnn":
        return Mtcnn()
    try:
        return YuNet()
    except InputError as error:
        if name == "yunet":
            raise
        logging.getLogger(__name__).warning("Using MTCNN, which is rougher on profiles. %s", error)
        return Mtcnn()

"""Face detectors behind one interface."""

import functools
import logging

from data_pipeline.errors import InputError
from data_pipeline.faces.detection.base import Detector
from data_pipeline.faces.detection.mtcnn import Mtcnn
from data_pipeline.faces.detection.yunet import YuNet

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

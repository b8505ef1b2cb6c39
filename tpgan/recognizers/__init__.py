"""Frozen face recognizers behind one interface: aligned faces in, features out."""

from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.storage.downloads import Weights
from tpgan.recognizers.base import Recognizer

WEIGHTS = {
    "dlib": Weights(
        "dlib_face_recognition_resnet_model_v1.dat",
        "https://github.com/davisking/dlib-models/raw/master/"
        "dlib_face_recognition_resnet_model_v1.dat.bz2",
        "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
    ),
    "hse": Weights(
        "age_gender_tf2_new-01-0.14-0.92_quantized.pb",
        "https://github.com/av-savchenko/HSE_FaceRec_tf/raw/"
        "d5f9b85c8b0c5dd3f36b6622b0f9802c79113109/age_gender_identity/"
        "age_gender_tf2_new-01-0.14-0.92_quantized.pb",
        "2a917c62e3a6cdd2d1556a86ae564dacb3704243048659d5d4d217933239dee3",
    ),
}


def locate(name: str, flag: str) -> Path:
    """The weights of `dlib`, `hse`, a Light CNN checkpoint or a run. Needs no TensorFlow."""
    if name in WEIGHTS:
        return WEIGHTS[name].fetch()
    if not Path(name).exists():
        raise InputError(
            f"--{flag}: {name} does not exist. Put a Light CNN checkpoint from "
            "https://github.com/AlfredXiangWu/LightCNN there, or name a run of "
            f"--method=light_cnn, or use --{flag}=dlib, which is downloaded for you."
        )
    return Path(name)


def load_recognizer(name: str, flag: str = "recognizer") -> Recognizer:
    from tpgan.recognizers import (
        dlib,  # these load TensorFlow
        hse,  # these load TensorFlow
        light_cnn,  # these load TensorFlow
    )

    path, loaders = locate(name, flag), {"dlib": dlib.load, "hse": hse.load}
    return loaders[name](path) if name in loaders else light_cnn.load(path, flag)

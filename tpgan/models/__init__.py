"""Keras functional graphs. Images go in and come out as RGB in [0, 1]."""

from tpgan.models.classifiers import build_gender_classifier, build_identity_classifier
from tpgan.models.discriminators import build_discriminator, build_patch_gan
from tpgan.models.generator import build_generator
from tpgan.models.light_cnn import build_light_cnn
from tpgan.models.unet import build_unet

__all__ = [
    "build_discriminator",
    "build_gender_classifier",
    "build_generator",
    "build_identity_classifier",
    "build_light_cnn",
    "build_patch_gan",
    "build_unet",
]

"""Keras functional graphs. Images go in and come out as RGB in [0, 1]."""

from tpgan.models.classifiers import build_gender_classifier, build_identity_classifier
from tpgan.models.discriminators import (
    build_discriminator,
    build_patch_gan,
    build_warp_discriminator,
)
from tpgan.models.generator import build_generator
from tpgan.models.light_cnn import build_light_cnn
from tpgan.models.resnet import build_resnet
from tpgan.models.surround import build_surround
from tpgan.models.unet import build_unet
from tpgan.models.warp_generator import build_warp_generator

__all__ = [
    "build_discriminator",
    "build_gender_classifier",
    "build_generator",
    "build_identity_classifier",
    "build_light_cnn",
    "build_patch_gan",
    "build_resnet",
    "build_surround",
    "build_unet",
    "build_warp_discriminator",
    "build_warp_generator",
]

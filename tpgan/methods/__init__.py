"""One module for each method: its options, networks, samples, losses and inference."""

import importlib

from tpgan.methods.registry import METHODS, create, register

__all__ = ["METHODS", "create", "register"]

# Each registers itself. This is the order in which --help lists them.
for _module in ("tp_gan", "head", "warp", "pix2pix", "pairwise", "cyclegan", "light_cnn", "gender"):
    importlib.import_module(f"{__name__}.{_module}")

"""Faster training routes for stock Keras layers. `--nofast_kernels` turns them all off."""

from collections.abc import Iterable

import keras
import tensorflow as tf

from tpgan.kernels.batch_norm import BatchNorm
from tpgan.kernels.convolutions import Conv, Deconv
from tpgan.models.calling import all_layers


def accelerate(networks: Iterable[keras.Model]) -> None:
    """Makes each layer that we can speed up an instance of its subclass here.

    The subclasses add no state, so the layer keeps its weights and its place in the graph.
    """
    on_gpu = tf.config.get_visible_devices("GPU")  # where cuDNN's convolutions are the fastest
    faster = {
        kind.__base__: kind for kind in ((BatchNorm,) if on_gpu else (BatchNorm, Conv, Deconv))
    }
    for layer in (layer for network in networks for layer in all_layers(network)):
        layer.__class__ = faster.get(type(layer), type(layer))

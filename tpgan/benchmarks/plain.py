"""The baseline: the same networks and losses in stock Keras layers and float32."""

import contextlib
from collections.abc import Iterator
from unittest import mock

import keras

from tpgan.models import convolutions, fused
from tpgan.training import gan, optimizer


@contextlib.contextmanager
def stock_keras() -> Iterator[None]:
    def one_by_one(_: gan.Gan, network: keras.Model, batches: list) -> list:
        return [network(batch, training=True) for batch in batches]

    with (
        mock.patch.object(convolutions, "Conv", keras.layers.Conv2D),
        mock.patch.object(convolutions, "Deconv", keras.layers.Conv2DTranspose),
        mock.patch.object(fused, "BatchNorm", keras.layers.BatchNormalization),
        mock.patch.object(fused, "InstanceNorm", keras.layers.GroupNormalization),
        mock.patch.object(optimizer, "FusedAdam", keras.optimizers.Adam),
        mock.patch.object(gan.Gan, "each", one_by_one),
    ):
        yield

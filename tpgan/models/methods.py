"""The networks that a method trains for use: what its model file holds."""

import keras
import numpy as np

from tpgan import models
from tpgan.config import (
    GenderConfig,
    LightCnnConfig,
    PairwiseConfig,
    TpGanConfig,
    TrainConfig,
    WarpConfig,
)
from tpgan.models.blocks import NORM_EPSILON, Norm


def build_networks(config: TrainConfig, folded: bool = False) -> dict[str, keras.Model]:
    """With `folded`, generators have no batch norm, and take the weights that `fold` gives."""
    batch_norm: Norm = "folded" if folded else "batch"
    if isinstance(config, TpGanConfig):
        shape = config.architecture, config.width, config.local_pathway
        return {"generator": models.build_generator(*shape, batch_norm)}
    if isinstance(config, WarpConfig):
        return {"generator": models.build_warp_generator(config.width)}
    if isinstance(config, LightCnnConfig):
        return {"light_cnn": models.build_light_cnn(config.variant, config.width)}
    if isinstance(config, GenderConfig):
        return {"gender": models.build_gender_classifier(config.width)}
    norm: Norm = batch_norm if config.shape.get("norm") == "batch" else "instance"
    if not isinstance(config, PairwiseConfig):
        return {"generator": models.build_unet(config.image_size, config.width, norm)}
    left = models.build_unet(config.image_size, config.width, norm, name="left")
    twin = left if config.share_weights else None
    right = models.build_unet(config.image_size, config.width, norm, twin, name="right")
    return {"left": left, "right": right}


def fold(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Multiplies each batch norm into the convolution before it."""
    arrays, ending = dict(arrays), "_norm/moving_mean"
    for conv in [name.removesuffix(ending) for name in arrays if name.endswith(ending)]:
        gamma, beta, mean, variance = (
            arrays.pop(f"{conv}_norm/{name}")
            for name in ("gamma", "beta", "moving_mean", "moving_variance")
        )
        scale = gamma / np.sqrt(variance + NORM_EPSILON)
        transposed = "deconv" in conv or "/feat" in conv  # their kernels end in [out, in]
        arrays[f"{conv}/kernel"] = arrays[f"{conv}/kernel"] * (
            scale[:, None] if transposed else scale
        )
        arrays[f"{conv}/bias"] = (arrays.get(f"{conv}/bias", 0) - mean) * scale + beta
    return arrays

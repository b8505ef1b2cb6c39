"""Discriminators. Each gives a map of logits, one for a region of the face."""

from collections.abc import Mapping

import keras
from keras import layers

from data_pipeline.faces.alignment import SIZE
from tpgan.models.blocks import Blocks, signed
from tpgan.models.layers import Tensor


def build_discriminator(architecture: str = "paper", width: int = 64) -> keras.Model:
    """TP-GAN's: a 2x2 map as in the paper, or 4x4 as in the authors' release."""
    image, blocks = keras.Input((SIZE, SIZE, 3), name="image"), Blocks()
    x = blocks.replace(norm="none").conv(signed(image, "image"), "d0", width, stride=2)
    x = blocks.conv(x, "d1", width * 2, stride=2)
    x = blocks.conv(x, "d2", width * 4, stride=2)
    x = blocks.residual(blocks.conv(x, "d3", width * 8, stride=2), "d3")
    x = blocks.residual(blocks.conv(x, "d4", width * 8, stride=2), "d4")
    if architecture == "paper":
        x = blocks.conv(x, "d5", width * 8, stride=2)
    return keras.Model(image, _logits(x, blocks, kernel=1), name="discriminator")


def build_patch_gan(
    image_size: int = 256, width: int = 64, conditional: bool = True, norm: str = "instance"
) -> keras.Model:
    """The 70x70 PatchGAN. A conditional one takes the side view and the frontal, as 6 channels."""
    image = keras.Input((image_size, image_size, 6 if conditional else 3), name="image")
    blocks = Blocks(norm, bias=False)
    x = blocks.replace(norm="none").conv(signed(image, "image"), "d0", width, 4, 2)
    x = blocks.conv(x, "d1", width * 2, 4, 2)
    x = blocks.conv(x, "d2", width * 4, 4, 2)
    blocks = blocks.replace(padding="valid")
    x = blocks.conv(layers.ZeroPadding2D(name="d3_pad")(x), "d3", width * 8, 4)
    x = layers.ZeroPadding2D(name="out_pad")(x)
    return keras.Model(image, _logits(x, blocks, kernel=4), name="discriminator")


def build_warp_discriminator(
    width: int, stages: Mapping[str, tuple[int, ...]], size: int = SIZE
) -> keras.Model:
    """Scores patches of three sizes in `image`, and in each given stage of a frozen network."""
    shapes = {"image": (size, size, 3), **stages}
    inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
    blocks, x, features = Blocks("none", initializer="he_normal"), inputs["image"], {}
    for number in range(4):
        x = features[f"d{number}"] = blocks.conv(x, f"d{number}", width * (number + 1), 4, 2)
    del features["d0"]
    for name, (side, *_) in stages.items():
        x = blocks.conv(inputs[name], f"{name}a", width * 2, stride=1 if side and side <= 8 else 2)
        features[name] = blocks.conv(x, f"{name}b", width * 2, stride=2)
    scores = [Blocks("none", "none").conv(x, f"{name}_out", 1, 1) for name, x in features.items()]
    return keras.Model(inputs, scores, name="discriminator")


def _logits(x: Tensor, blocks: Blocks, kernel: int) -> Tensor:
    x = blocks.replace(norm="none", activation="none", bias=True).conv(x, "out", 1, kernel)
    return layers.Identity(dtype="float32", name="logits")(x)

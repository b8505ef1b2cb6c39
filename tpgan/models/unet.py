"""The U-Net generator of Pairwise-GAN, Pix2Pix and CycleGAN."""

import math

import keras

from tpgan.models.blocks import Blocks, signed, to_image
from tpgan.models.layers import NoiseDropout

_DROPOUT_BLOCKS = 3
_SHARED = ("deconv0", "deconv0_norm", "deconv1", "deconv1_norm")


def build_unet(
    image_size: int = 256,
    width: int = 64,
    norm: str = "instance",
    share_with: keras.Model | None = None,
    name: str = "generator",
) -> keras.Model:
    """8 + 8 blocks at 256 px, and one fewer each way for each halving of the size.

    In: `image`, and uniform noise `dropout0` to `dropout2` that only training reads.
    Out: `frontal`. With `share_with`, the first two decoder blocks are that U-Net's.
    """

    def reuse(layer: keras.Layer) -> keras.Layer:
        return share_with.get_layer(layer.name) if share_with and layer.name in _SHARED else layer

    blocks, depth = Blocks(norm, bias=False, reuse=reuse), int(math.log2(image_size))
    inputs = {"image": keras.Input((image_size, image_size, 3), name="image")}
    x, skips = signed(inputs["image"], "image"), []
    for number in range(depth):
        # Normalising the 1x1 bottleneck by itself would leave a constant.
        style = blocks.replace(norm="none") if number in (0, depth - 1) else blocks
        x = style.conv(x, f"conv{number}", width * min(2**number, 8), 4, 2)
        skips.append(x)

    for number, skip in enumerate(reversed(skips[:-1])):
        x = blocks.replace(activation="relu").deconv(x, f"deconv{number}", skip.shape[-1], 4)
        if number < _DROPOUT_BLOCKS:
            noise = inputs[f"dropout{number}"] = keras.Input(x.shape[1:], name=f"dropout{number}")
            x = NoiseDropout(0.5, name=f"deconv{number}_dropout")([x, noise])
        x = blocks.join(f"deconv{number + 1}", x, skip)
    last = f"deconv{depth - 1}"
    x = blocks.replace(norm="none", activation="none", bias=True).deconv(x, last, 3, 4)
    return keras.Model(inputs, {"frontal": to_image(x, last)}, name=name)

"""The global pathway: the encoder of Table 5 and the decoder of Table 6."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from keras import layers

from tpgan.models.blocks import Blocks, dense, signed
from tpgan.models.layers import MaxOut, Tensor

IDENTITY_SIZE = 256


class Encoded(NamedTuple):
    skips: dict[int, Tensor]  # by size
    identity: Tensor


class DecoderInputs(NamedTuple):
    encoded: Encoded
    noise: Tensor
    images: Mapping[int, Tensor]  # the input, by size
    local: Sequence[Tensor]  # the fused local pathways, if any


def encoder(image: Tensor, blocks: Blocks, width: int, official: bool = False) -> Encoded:
    x, skips = image, {}
    for name, filters, kernel, stride, residuals in (
        ("conv0", width, 7, 1, 1),
        ("conv1", width, 5, 2, 1),
        ("conv2", width * 2, 3, 2, 1),
        ("conv3", width * 4, 3, 2, 1),
        ("conv4", width * 8, 3, 2, 4),
    ):
        style = blocks.replace(norm="none") if official and name == "conv0" else blocks
        x = style.conv(x, name, filters, kernel, stride)
        x = blocks.residual(x, name, kernel if official else 3, residuals)
        skips[x.shape[1]] = x
    x = dense(layers.Flatten(name="flatten")(x), "fc1", 2 * IDENTITY_SIZE)
    return Encoded(skips, MaxOut(name="fc2")(x))


def _extra_inputs(given: DecoderInputs, blocks: Blocks, width: int) -> dict[int, Tensor]:
    """What Table 6's Input column adds at each size: the seed stack, the skip and the image."""
    code = blocks.join("feat8", given.encoded.identity, given.noise)
    x = dense(code, "feat8", 8 * 8 * width, activation="relu")
    feats = {8: layers.Reshape((8, 8, width), name="feat8_map")(x)}
    feats[32] = blocks.deconv(feats[8], "feat32", width // 2, stride=4)
    feats[64] = blocks.deconv(feats[32], "feat64", max(width // 4, 1))
    feats[128] = blocks.deconv(feats[64], "feat128", max(width // 8, 1))
    groups = (feats, given.encoded.skips, given.images)
    return {
        size: blocks.join(f"skip{size}", *(group[size] for group in groups if size in group))
        for size in given.encoded.skips
    }


def paper_decoder(given: DecoderInputs, blocks: Blocks, width: int) -> dict[str, Tensor]:
    """Table 6 as printed: each group of extra inputs passes one residual block."""
    blocks = blocks.replace(activation="relu")
    extra = _extra_inputs(given, blocks, width)
    extra = {size: blocks.residual(x, f"skip{size}") for size, x in extra.items()}
    local = [blocks.residual(x, "local") for x in given.local]

    x16 = blocks.deconv(extra[8], "deconv0", width * 8)
    x32 = blocks.deconv(blocks.join("deconv1", x16, extra[16]), "deconv1", width * 4)
    x64 = blocks.deconv(blocks.join("deconv2", x32, extra[32]), "deconv2", width * 2)
    x128 = blocks.deconv(blocks.join("deconv3", x64, extra[64]), "deconv3", width)
    x = blocks.conv(blocks.join("conv5", x128, extra[128], *local), "conv5", width, 5)
    x = blocks.conv(x, "conv6", width // 2)
    return {
        "frontal": blocks.rgb(x, "conv7"),
        "frontal_global": blocks.rgb(x128, "img128"),
        "frontal_64": blocks.rgb(x64, "img64"),
        "frontal_32": blocks.rgb(x32, "img32"),
    }


def official_decoder(given: DecoderInputs, blocks: Blocks, width: int) -> dict[str, Tensor]:
    """The authors' release: residual blocks on the trunk too, and side outputs that feed on."""
    up = blocks.replace(activation="relu")
    extra = _extra_inputs(given, up.replace(norm="none"), width)
    kernels = {8: 2, 16: 3, 32: 3, 64: 5, 128: 7}
    extra = {size: blocks.residual(x, f"skip{size}", kernels[size]) for size, x in extra.items()}

    def trunk(name: str, *parts: Tensor, kernel: int = 3, count: int = 2) -> Tensor:
        return blocks.residual(blocks.join(name, *parts), name, kernel, count)

    def doubled(image: Tensor, name: str) -> Tensor:
        larger = layers.UpSampling2D(interpolation="bilinear", dtype="float32", name=f"{name}_up")
        return signed(larger(image), name)

    x = trunk("trunk8", extra[8], kernel=2)
    x = trunk("trunk16", up.deconv(x, "deconv0", width * 8), extra[16])
    x = trunk("trunk32", up.deconv(x, "deconv1", width * 4), extra[32])
    img32 = blocks.rgb(x, "img32")
    x = trunk("trunk64", up.deconv(x, "deconv2", width * 2), extra[64], doubled(img32, "img32"))
    img64 = blocks.rgb(x, "img64")
    x = up.deconv(x, "deconv3", width)
    x = trunk("fusion", x, extra[128], *given.local, doubled(img64, "img64"), kernel=5, count=1)
    x = blocks.residual(blocks.conv(x, "conv5", width, 5), "conv5")
    x = blocks.conv(x, "conv6", width // 2)
    return {"frontal": blocks.rgb(x, "conv7"), "frontal_64": img64, "frontal_32": img32}

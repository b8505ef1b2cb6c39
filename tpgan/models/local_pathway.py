"""One of the four patch networks of Table 7. Each returns its features and its RGB patch."""

from tpgan.models.blocks import Blocks
from tpgan.models.layers import Tensor


def paper_pathway(patch: Tensor, blocks: Blocks, width: int) -> tuple[Tensor, Tensor]:
    conv0 = blocks.conv(patch, "conv0", width)
    conv1 = blocks.conv(conv0, "conv1", width * 2, stride=2)
    conv2 = blocks.conv(conv1, "conv2", width * 4, stride=2)
    conv3 = blocks.conv(conv2, "conv3", width * 8, stride=2)
    blocks = blocks.replace(activation="relu")
    x = blocks.deconv(conv3, "deconv0", width * 4)
    x = blocks.deconv(blocks.join("deconv1", x, conv2), "deconv1", width * 2)
    x = blocks.deconv(blocks.join("deconv2", x, conv1), "deconv2", width)
    x = blocks.conv(blocks.join("conv4", x, conv0), "conv4", width)
    return x, blocks.rgb(x, "conv5")


def official_pathway(patch: Tensor, blocks: Blocks, width: int) -> tuple[Tensor, Tensor]:
    """The authors' release adds residual blocks, and a convolution wherever a skip joins."""

    def down(x: Tensor, name: str, filters: int, residuals: int = 1) -> Tensor:
        return blocks.residual(blocks.conv(x, name, filters, stride=2), name, count=residuals)

    def up(x: Tensor, name: str, skip: Tensor, merge: str) -> Tensor:
        x = blocks.join(merge, blocks.deconv(x, name, skip.shape[-1]), skip)
        return blocks.residual(blocks.conv(x, merge, skip.shape[-1]), merge)

    conv0 = blocks.residual(blocks.replace(norm="none").conv(patch, "conv0", width), "conv0")
    conv1 = down(conv0, "conv1", width * 2)
    conv2 = down(conv1, "conv2", width * 4)
    x = down(conv2, "conv3", width * 8, residuals=2)
    x = up(x, "deconv0", conv2, "merge2")
    x = up(x, "deconv1", conv1, "merge1")
    x = up(x, "deconv2", conv0, "conv4")
    return x, blocks.rgb(x, "conv5")

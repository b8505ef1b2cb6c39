"""The second network of `head`, which is in neither paper: it puts the head around a frontal face.

For each place of the frontal it finds where the photo shows that surface, and where it shows the
same place on the other side of the head. It warps the photo along both flows, and paints the rest.
"""

import keras
from keras import layers

from data_pipeline.faces.alignment import HEAD_SIZE, SIZE
from tpgan.models import head_layers
from tpgan.models.blocks import Blocks
from tpgan.models.head_layers import Flip, Follow, RelativeToTone
from tpgan.models.layers import Tensor

_BLOCKS = Blocks("none", initializer="he_normal")
_LINEAR = _BLOCKS.replace(activation="none", initializer="lecun_normal")
_OUTPUTS = _LINEAR.replace(initializer="zeros")
_BRANCH = 0.3  # the scale of residual branches, which keeps a network without norms stable


def build_surround(width: int = 8) -> keras.Model:
    """In: a head's `image` and `landmarks`, nose to the right; its frontal `face`; and
    `frontal_style`, which is zeros in use.

    Out, at half the head's size: the frontal's `colours`, its `matte` logits, and `face_share`.
    At a quarter: `moves` and `visible`, as in `heads.flow.Flow`.
    """
    image = keras.Input((HEAD_SIZE, HEAD_SIZE, 3), name="image")
    landmarks = keras.Input((5, 2), name="landmarks")
    face = keras.Input((SIZE, SIZE, 3), name="face")
    style = keras.Input((3,), name="frontal_style")
    tone = head_layers.Tone(name="tone")(image)
    small = layers.AveragePooling2D(2, dtype="float32", name="small")(image)
    pasted = layers.AveragePooling2D(2, dtype="float32", name="small_face")(face)
    pasted = RelativeToTone(name="relative_face")([pasted, tone])
    pasted = head_layers.Paste(name="pasted")(pasted)

    def placed(x: Tensor, name: str) -> Tensor:
        planes = head_layers.Placing(name=f"{name}_planes")([x, landmarks, tone, style])
        return _add(f"{name}_placed", x, _LINEAR.conv(planes, f"{name}_place", x.shape[-1], 1))

    # Names end in the stride of their features.
    x = _BLOCKS.conv(RelativeToTone(name="photo")([small, tone]), "see4", 2 * width, 4, 2)
    seen8 = _residual(placed(_down(x, "see8", 4 * width), "see8"), "see8")
    seen16 = _residual(placed(_down(seen8, "see16", 8 * width), "see16"), "see16")
    turned32 = _global(placed(_down(seen16, "see32", 16 * width), "see32"), "see32", 2)

    x = _residual(_up(turned32, seen16, "turn16"), "turn16")
    rough = _scaled(x, "rough", 2, 6)
    turned16 = _residual(_merge("refine16", x, Follow(name="rough16")([seen16, rough])), "refine16")
    coarse = _enlarge(_add("coarse", rough, _scaled(turned16, "coarse", 2, 3), exact=True), 2)
    x = _up(turned16, Follow(name="coarse8")([seen8, coarse]), "refine8")
    turned8 = _residual(placed(x, "refine8"), "refine8")
    own = _add("own", coarse, _scaled(turned8, "own", 2, 2), exact=True)
    asymmetry = _scaled(_BLOCKS.join("twin", turned8, Flip()(turned8)), "twin", 2, 1)
    twin = _add("twin", Flip(dtype="float32")(own), asymmetry, exact=True)

    warped = []
    for name, moves in (("own", own), ("twin", twin)):
        pixels = Follow(name == "twin", name=f"{name}_warp")([small, _enlarge(moves, 4)])
        warped.append(RelativeToTone(name=f"{name}_photo")([pixels, tone]))

    sources = _BLOCKS.join("paint4", *warped, pasted)
    skip4 = _BLOCKS.conv(sources, "paint4", 3 * width, 4, 2)
    x = _merge("paint8", _down(skip4, "paint8", 5 * width), turned8, Flip()(turned8))
    skip8 = _residual(x, "paint8")
    skip16 = _merge("paint16", _down(skip8, "paint16", 10 * width), turned16)
    x = _global(_merge("paint32", _down(skip16, "paint32", 16 * width), turned32), "paint32")
    x = _residual(_with_mirror(_up(x, skip16, "draw16"), "draw16"), "draw16")
    drawn8 = _residual(_with_mirror(_up(x, skip8, "draw8"), "draw8"), "draw8")
    x = _residual(_up(drawn8, skip4, "draw4"), "draw4")
    gates, paint, matte = (
        _enlarge(_scaled(x, name, channels, unit, 1), 2)
        for name, channels, unit in (("gates", 3, 2), ("paint", 3, 1), ("matte", 1, 4))
    )
    colours, share = head_layers.Compose(name="colours")([*warped, pasted, gates, paint, tone])
    outputs = {
        "colours": colours,
        "matte": matte,
        "face_share": share,
        "moves": _enlarge(layers.Concatenate(dtype="float32", name="moves")([own, twin]), 2),
        "rough_moves": _enlarge(rough, 4),
        "visible": _enlarge(_scaled(drawn8, "visible", 2, 2), 2),
    }
    inputs = {"image": image, "landmarks": landmarks, "face": face, "frontal_style": style}
    return keras.Model(inputs, outputs, name="surround")


def _add(name: str, *parts: Tensor, exact: bool = False) -> Tensor:
    return layers.Add(dtype="float32" if exact else None, name=f"{name}_sum")(list(parts))


def _scaled(x: Tensor, name: str, channels: int, unit: float, kernel: int = 3) -> Tensor:
    """An output in float32, in multiples of `unit`."""
    x = _OUTPUTS.conv(x, name, channels, kernel)
    return layers.Rescaling(unit, dtype="float32", name=f"{name}_scaled")(x)


def _enlarge(x: Tensor, factor: int) -> Tensor:
    return layers.UpSampling2D(factor, interpolation="bilinear", dtype="float32")(x)


def _down(x: Tensor, name: str, filters: int) -> Tensor:
    return _BLOCKS.conv(x, name, filters, 3, 2)


def _up(x: Tensor, skip: Tensor, name: str) -> Tensor:
    x = _LINEAR.conv(x, name, skip.shape[-1], 1)
    return _add(name, layers.UpSampling2D(interpolation="bilinear", name=f"{name}_up")(x), skip)


def _merge(name: str, x: Tensor, *others: Tensor) -> Tensor:
    return _LINEAR.conv(_BLOCKS.join(f"{name}_merge", x, *others), f"{name}_merge", x.shape[-1], 1)


def _branch(x: Tensor, y: Tensor, name: str, kernel: int) -> Tensor:
    y = _OUTPUTS.conv(y, f"{name}_out", x.shape[-1], kernel)
    return _add(name, x, layers.Rescaling(_BRANCH, name=f"{name}_damped")(y))


def _with_mirror(x: Tensor, name: str) -> Tensor:
    """Lets each side of the face see the other, so that the two eyes match."""
    return _branch(x, Flip(name=f"{name}_flip")(x), f"{name}_mirror", 1)


def _residual(x: Tensor, name: str, count: int = 1) -> Tensor:
    for block in (f"{name}_res{number}" for number in range(count)):
        x = _branch(x, _BLOCKS.conv(x, block, x.shape[-1]), block, 3)
    return x


def _global(x: Tensor, name: str, count: int = 1) -> Tensor:
    """Residual blocks, each followed by attention over the whole window."""
    for block in (f"{name}_{letter}" for letter in "abcdefgh"[:count]):
        x = _residual(x, block)
        y = _LINEAR.conv(x, f"{block}_qkv", 3 * x.shape[-1], 1)
        x = _branch(x, head_layers.CosineAttention(name=f"{block}_attention")(y), block, 1)
    return x

"""The generator of `head`, which is in neither paper.

For each place of the frontal it finds where the photo shows that surface, and where it shows the
same place on the other side of the head. It warps the photo along both flows, and paints the rest.
Being fully convolutional, it takes an aligned face or a whole head.
"""

import keras
from keras import layers

from tpgan.models import head_layers
from tpgan.models.blocks import Blocks
from tpgan.models.head_layers import Flip, Follow, RelativeToTone
from tpgan.models.layers import Tensor

_BLOCKS = Blocks("none", initializer="he_normal")
_LINEAR = _BLOCKS.replace(activation="none", initializer="lecun_normal")
_OUTPUTS = _LINEAR.replace(initializer="zeros")
_BRANCH = 0.3  # the scale of residual branches, which keeps a network without norms stable


def build_head_generator(width: int = 16) -> keras.Model:
    """In: `image` and `landmarks`, nose to the right, and `frontal_style`, which is zeros in use.

    Out: `frontal`, and its `colours` and `matte` logits apart; at a quarter of the size, the flows'
    `moves` and `visible` logits, as in `heads.flow.Flow`; and the photo's `pose` in degrees.
    """
    image = keras.Input((None, None, 3), name="image")
    landmarks = keras.Input((5, 2), name="landmarks")
    style = keras.Input((3,), name="frontal_style")
    tone = head_layers.Tone(name="tone")(image)

    def placed(x: Tensor, name: str) -> Tensor:
        planes = head_layers.Placing(name=f"{name}_planes")([x, image, landmarks, tone])
        return _add(f"{name}_placed", x, _LINEAR.conv(planes, f"{name}_place", x.shape[-1], 1))

    def styled(x: Tensor, name: str) -> Tensor:
        values = layers.Reshape((1, 1, 3), name=f"{name}_values")(style)
        return _add(f"{name}_styled", x, _OUTPUTS.conv(values, f"{name}_style", x.shape[-1], 1))

    # Names end in the stride of their features.
    x = _BLOCKS.conv(RelativeToTone(name="photo")([image, tone]), "see2", 2 * width, 4, 2)
    seen4 = _residual(placed(_down(x, "see4", 4 * width), "see4"), "see4")
    seen8 = _residual(placed(_down(seen4, "see8", 8 * width), "see8"), "see8", 2)
    seen16 = _global(placed(_down(seen8, "see16", 16 * width), "see16"), "see16", 2)
    pooled = layers.GlobalAveragePooling2D(keepdims=True, name="pooled")(seen16)
    pose = layers.Flatten(dtype="float32", name="pose_flat")(_scaled(pooled, "pose", 2, 10, 1))

    turned16 = _global(styled(seen16, "turn16"), "turn16")
    x = _residual(_up(turned16, seen8, "turn8"), "turn8")
    rough = _scaled(x, "rough", 2, 4)
    turned8 = _merge("refine8", x, Follow(8, name="rough8")([seen8, rough]))
    turned8 = _residual(turned8, "refine8", 2)
    coarse = _enlarge(_add("coarse", rough, _scaled(turned8, "coarse", 2, 2), exact=True), 2)
    x = _up(turned8, Follow(4, name="coarse4")([seen4, coarse]), "refine4")
    turned4 = _residual(styled(placed(x, "refine4"), "refine4"), "refine4")
    own = _add("own", coarse, _scaled(turned4, "own", 2, 1.5), exact=True)
    asymmetry = _scaled(_BLOCKS.join("twin", turned4, Flip()(turned4)), "twin", 2, 0.5)
    twin = _add("twin", Flip(dtype="float32")(own), asymmetry, exact=True)

    warped, features = [], []
    for name, moves in (("own", own), ("twin", twin)):
        pixels = Follow(1, name == "twin", name=f"{name}_warp")([image, _enlarge(moves, 4)])
        warped.append(RelativeToTone(name=f"{name}_photo")([pixels, tone]))
        features.append(Follow(4, name == "twin", name=f"{name}_features")([seen4, moves]))

    both = _BLOCKS.join("paint2", *warped)
    skip2 = _BLOCKS.conv(both, "paint2", 3 * width, 4, 2)
    x = _merge("paint4", _down(skip2, "paint4", 6 * width), turned4, *features)
    skip4 = _residual(x, "paint4")
    skip8 = _residual(_merge("paint8", _down(skip4, "paint8", 10 * width), turned8), "paint8")
    x = _merge("paint16", _down(skip8, "paint16", 16 * width), turned16)
    x = _global(styled(x, "paint16"), "paint16", 2)
    x = _residual(_with_mirror(_up(x, skip8, "draw8"), "draw8"), "draw8", 2)
    drawn4 = _residual(_with_mirror(_up(x, skip4, "draw4"), "draw4"), "draw4", 2)
    x = _residual(_up(drawn4, skip2, "draw2"), "draw2")
    matte = _enlarge(_scaled(x, "matte", 1, 2), 2)
    gates = _enlarge(_scaled(x, "gates", 2, 1), 2)
    x = _BLOCKS.activate(_up(x, _LINEAR.conv(both, "paint1", width), "draw1"), "draw1")
    colours, frontal = head_layers.Compose(name="frontal")(
        [*warped, gates, _OUTPUTS.conv(x, "paint", 3), matte, image, tone]
    )
    outputs = {
        "frontal": frontal,
        "colours": colours,
        "matte": matte,
        "gates": gates,
        "moves": layers.Concatenate(dtype="float32", name="moves")([own, twin]),
        "rough_moves": _enlarge(rough, 2),
        "visible": _scaled(drawn4, "visible", 2, 1),
        "pose": pose,
    }
    inputs = {"image": image, "landmarks": landmarks, "frontal_style": style}
    return keras.Model(inputs, outputs, name="generator")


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
    return _add(name, layers.UpSampling2D(name=f"{name}_up")(x), skip)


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

"""The generator of `warp`: it moves the photo's own pixels, then mirrors and retouches them.

It is in neither paper. What it copies it need not learn, so it generalises from few people.
"""

import keras
from keras import layers

from data_pipeline.faces.alignment import SIZE
from tpgan.models import finishing, tones, warping
from tpgan.models.blocks import Blocks
from tpgan.models.layers import Tensor

_BLOCKS = Blocks("none", initializer="he_normal")
# Outputs start at zero, so that training starts from a plain warp.
_HEADS = _BLOCKS.replace(activation="none", initializer="zeros")


def build_warp_generator(width: int = 32, finish: bool = True) -> keras.Model:
    """In: `image` and `landmarks`, with the nose to the right. Out: `frontal`.

    For training it also gives that face and the bare warp relative to the skin's `tone`.
    Its last four outputs let `detail` repeat the warp at any size.
    """
    image = keras.Input((SIZE, SIZE, 3), name="image")
    landmarks = keras.Input((5, 2), name="landmarks")
    pose = warping.Pose if finish else warping.FadingPose
    yaw, strength, retouching = pose(name="pose")(landmarks)
    filled = finishing.FillOutside(name="filled")(image) if finish else image
    photo, tone = tones.Relative(name="relative")(filled)

    small = layers.AveragePooling2D(2, dtype="float32", name="small")(photo)
    rough = warping.Warp(name="rough")([small, yaw, strength])
    features16, features8 = _flow_network(_BLOCKS.join("flow0", small, rough), [yaw, tone], width)
    flow, hidden = _HEADS.conv(features16, "flow", 2), _HEADS.conv(features16, "hidden", 1)
    backdrop = warping.Backdrop(name="backdrop")(
        [small, _HEADS.conv(features16, "attention", 1, 1)]
    )
    warped = warping.Warp(name="warped")([photo, yaw, strength, flow])

    def mirrored(x: Tensor, name: str) -> Tensor:
        return warping.Mirror(name=name)([x, yaw, strength, hidden])

    # Mirroring comes before the retouching, which makes the halves differ, or else after it.
    views = {"mirrored": warped, "mirrored16": features16, "mirrored8": features8}
    draft, *features = (mirrored(x, name) if finish else x for name, x in views.items())
    x = _paint_network(draft, features, [yaw, tone], width)
    maps, paint = _HEADS.conv(x, "maps", 2, 1), _HEADS.deconv(x, "paint", 3, 4)
    paint = layers.AveragePooling2D(2, 1, "same", name="paint_even")(paint)  # no checkerboard
    retouched = warping.Retouch(name="retouched")([draft, retouching, maps, paint, backdrop])
    whole = retouched if finish else mirrored(retouched, "whole")
    frontal = tones.Absolute(name="frontal")([whole, tone])
    if finish:
        frontal = finishing.SideLight(name="lit")([frontal, warped, yaw])
        frontal, strength = finishing.Gate(name="gate")([frontal, image, yaw, flow])
    outputs = {"frontal": frontal, "relative": whole, "tone": tone, "warped": warped}
    outputs |= {"yaw": yaw, "strength": strength, "flow": flow, "hidden": hidden}
    return keras.Model({"image": image, "landmarks": landmarks}, outputs, name="generator")


def _flow_network(views: Tensor, conditions: list[Tensor], width: int) -> tuple[Tensor, Tensor]:
    """Features of the photo and its rough warp, at 16 and at 8 px."""
    x = _conditioned(_BLOCKS.conv(views, "flow0", width, 4, 2), conditions, "flow0")
    skip16 = _down(x, "flow1", width * 2)
    x = _residual(_residual(_down(skip16, "flow2", width * 4), "flow2a"), "flow2b")
    return _residual(_up(x, skip16, "flow3"), "flow3"), x


def _paint_network(
    warped: Tensor, features: list[Tensor], conditions: list[Tensor], width: int
) -> Tensor:
    """A U-Net that ends at 64 px: the finest detail comes from the warp."""
    features16, features8 = features
    skip64 = _BLOCKS.conv(warped, "paint0", width, 4, 2)
    skip32 = _residual(
        _conditioned(_down(skip64, "paint1", width * 2), conditions, "paint1"), "paint1"
    )
    x = _BLOCKS.join("paint2b", _down(skip32, "paint2", width * 4), features16)
    skip16 = _BLOCKS.conv(x, "paint2b", width * 4)
    x = _BLOCKS.join("paint3b", _down(skip16, "paint3", width * 4), features8)
    x = _global_context(_BLOCKS.conv(x, "paint3b", width * 5, 1), "paint3b")
    x = _residual(_residual(x, "paint3c"), "paint3d")
    x = _residual(_up(x, skip16, "paint4"), "paint4")
    x = _residual(_up(x, skip32, "paint5"), "paint5")
    return _BLOCKS.conv(_up(x, skip64, "paint6"), "paint6b", width)


def _conditioned(x: Tensor, conditions: list[Tensor], name: str) -> Tensor:
    planes = warping.Conditioning(name=f"{name}_guides")([x, *conditions])
    bias = _HEADS.replace(initializer="lecun_normal").conv(planes, f"{name}_place", x.shape[-1], 1)
    return layers.Add(name=f"{name}_guided")([x, bias])


def _down(x: Tensor, name: str, filters: int) -> Tensor:
    return _BLOCKS.conv(x, name, filters, 3, 2)


def _up(x: Tensor, skip: Tensor, name: str) -> Tensor:
    """Repeats pixels, since a transposed convolution would leave a checkerboard."""
    x = _BLOCKS.replace(activation="none").conv(x, name, skip.shape[-1], 1)
    return layers.Add(name=f"{name}_skip")([layers.UpSampling2D(name=f"{name}_up")(x), skip])


def _global_context(x: Tensor, name: str) -> Tensor:
    """Adds global context to every position, such as the colour of the far background."""
    _, height, width, channels = x.shape
    y = layers.Flatten(name=f"{name}_flat")(_BLOCKS.conv(x, f"{name}_few", 16, 1))
    y = layers.Dense(channels, "relu", name=f"{name}_overview")(y)
    y = layers.Reshape((1, 1, channels), name=f"{name}_everywhere")(y)
    return layers.Add(name=f"{name}_told")([x, _HEADS.conv(y, f"{name}_news", channels, 1)])


def _residual(x: Tensor, name: str) -> Tensor:
    y = _BLOCKS.conv(x, f"{name}_res0", x.shape[-1])
    return layers.Add(name=f"{name}_add")([x, _HEADS.conv(y, f"{name}_res1", x.shape[-1])])

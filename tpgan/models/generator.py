"""TP-GAN's generator: the global pathway, with four local ones fused into its last layers."""

import keras
from keras import layers

from data_pipeline.errors import InputError
from data_pipeline.faces.alignment import SIZE
from data_pipeline.faces.geometry import PATCHES
from tpgan.models import global_pathway
from tpgan.models.blocks import Blocks, signed
from tpgan.models.layers import Template, Tensor
from tpgan.models.local_pathway import official_pathway, paper_pathway

NOISE_SIZE = 100


def build_generator(
    architecture: str = "paper", width: int = 64, local_pathway: bool = True
) -> keras.Model:
    """In: `image` with its nose to the right, `noise`, and a patch under each name in PATCHES.

    Out: `frontal`, its side outputs such as `frontal_64`, `frontal_<patch>`, and `identity`.
    """
    if architecture not in ("paper", "official"):
        raise InputError(f"Unknown architecture {architecture!r}; choose paper or official.")
    official, blocks = architecture == "official", Blocks()
    inputs = {
        "image": keras.Input((SIZE, SIZE, 3), name="image"),
        "noise": keras.Input((NOISE_SIZE,), name="noise"),
    }
    local, outputs = list[Tensor](), dict[str, Tensor]()
    if local_pathway:
        patches = {n: keras.Input((p.height, p.width, 3), name=n) for n, p in PATCHES.items()}
        local, outputs = _local_pathways(patches, blocks, width, official)
        inputs |= patches

    image = inputs["image"]
    if official:
        image = layers.Concatenate(dtype="float32", name="with_mirror")(
            [image, keras.ops.flip(image, 2)]
        )
    images = {SIZE: signed(image, "image")}
    for size in (64, 32):
        smaller = layers.AveragePooling2D(SIZE // size, dtype="float32", name=f"image{size}")
        images[size] = signed(smaller(image), f"image{size}")

    encoded = global_pathway.encoder(images[SIZE], blocks, width, official)
    decoder = global_pathway.official_decoder if official else global_pathway.paper_decoder
    given = global_pathway.DecoderInputs(encoded, inputs["noise"], images, local)
    outputs |= decoder(given, blocks, width)
    return keras.Model(inputs, {**outputs, "identity": encoded.identity}, name="generator")


def _local_pathways(
    patches: dict[str, Tensor], blocks: Blocks, width: int, official: bool
) -> tuple[list[Tensor], dict[str, Tensor]]:
    """The tensors to fuse, and the RGB patches."""
    patches = {name: signed(patch, name) for name, patch in patches.items()}
    if official:  # the hidden eye's network sees the visible eye too
        patches["right_eye"] = blocks.join("right_eye", patches["right_eye"], patches["left_eye"])
    pathway = official_pathway if official else paper_pathway
    features, rgb = zip(
        *(pathway(x, blocks.replace(prefix=f"{name}_"), width) for name, x in patches.items()),
        strict=True,
    )
    local = [Template(name="local")(list(features))]
    if official:
        local.append(Template(name="local_rgb")(list(rgb)))
    return local, {f"frontal_{name}": patch for name, patch in zip(patches, rgb, strict=True)}

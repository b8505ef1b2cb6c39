"""Classifiers: of people on an embedding, and of gender on a face."""

import keras

from data_pipeline.faces.alignment import SIZE
from tpgan.models import global_pathway
from tpgan.models.blocks import Blocks, dense, signed
from tpgan.models.layers import NoiseDropout


def build_identity_classifier(classes: int, dropout: float = 0.7) -> keras.Model:
    """Logits from 256 values, which are TP-GAN's bottleneck or Light CNN's embedding."""
    size = (global_pathway.IDENTITY_SIZE,)
    inputs = {name: keras.Input(size, name=name) for name in ("identity", "dropout")}
    x = NoiseDropout(dropout, name="identity_dropout")([inputs["identity"], inputs["dropout"]])
    return keras.Model(inputs, dense(x, "logits", classes, dtype="float32"), name="classifier")


def build_gender_classifier(width: int = 64) -> keras.Model:
    """The global encoder's structure, with logits for female and male."""
    image = keras.Input((SIZE, SIZE, 3), name="image")
    encoded = global_pathway.encoder(signed(image, "image"), Blocks(), width)
    logits = dense(encoded.identity, "logits", 2, dtype="float32")
    return keras.Model(image, logits, name="gender")

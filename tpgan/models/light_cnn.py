"""Light CNN-9, -29 and -29v2 (Wu et al.). Layers are named after the published checkpoints'."""

import keras
from keras import layers, ops

from data_pipeline.faces.alignment import SIZE
from tpgan.models.layers import MaxOut, Tensor

_LUMA = (0.299, 0.587, 0.114)


def build_light_cnn(variant: str = "29v2", width: int = 48) -> keras.Model:
    """An aligned RGB face in; its last pooled `map` and its 256-value `embedding` out."""

    def pool(x: Tensor, name: str) -> Tensor:
        largest = layers.MaxPooling2D(name=f"{name}_max")(x)
        if variant != "29v2":
            return largest
        return layers.Add(name=name)([largest, layers.AveragePooling2D(2, name=f"{name}_mean")(x)])

    image = keras.Input((SIZE, SIZE, 3), name="image")
    grey = ops.sum(image * ops.array(_LUMA), axis=-1, keepdims=True)
    x = pool(_max_feature_map(grey, "conv1", width, 5), "pool0")
    for stage, filters in enumerate((width * 2, width * 4, width * 8 // 3, width * 8 // 3), 1):
        for number in range(0 if variant == "9" else stage):
            block = f"block{stage}_{number}"
            y = _max_feature_map(x, f"{block}_conv1", x.shape[-1], 3)
            y = _max_feature_map(y, f"{block}_conv2", x.shape[-1], 3)
            x = layers.Add(name=block)([x, y])
        x = _max_feature_map(x, f"group{stage}_conv_a", x.shape[-1], 1)
        x = _max_feature_map(x, f"group{stage}_conv", filters, 3)
        x = x if stage == 3 else pool(x, f"pool{stage}")

    flat = layers.Flatten(name="flatten")(layers.Permute((3, 1, 2), name="channels_first")(x))
    if variant == "29v2":
        embedding = layers.Dense(256, name="fc")(flat)
    else:
        embedding = MaxOut(name="fc_max")(layers.Dense(512, name="fc")(flat))
    return keras.Model(image, {"map": x, "embedding": embedding}, name="light_cnn")


def _max_feature_map(x: Tensor, name: str, filters: int, kernel: int) -> Tensor:
    x = layers.Conv2D(2 * filters, kernel, padding="same", name=name)(x)
    return MaxOut(name=f"{name}_max")(x)

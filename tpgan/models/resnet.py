"""The first stage of torchvision's ImageNet ResNet-18 (BSD), for perceptual losses."""

from collections.abc import Mapping

import keras
import numpy as np
import safetensors.numpy
from keras import layers

from data_pipeline.storage.downloads import Weights
from tpgan.models.layers import Tensor

WEIGHTS = Weights(
    "resnet18.tv_in1k.safetensors",
    "https://huggingface.co/timm/resnet18.tv_in1k/resolve/"
    "bbd144b3e5565108aad885f145491d11bc6ce807/model.safetensors",
    "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
)
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def build_resnet(tensors: Mapping[str, np.ndarray] | None = None) -> keras.Model:
    """From RGB in [0, 1], of any size, to the features `layer0` and `layer1`."""
    arrays = tensors or safetensors.numpy.load_file(WEIGHTS.fetch())

    def conv(x: Tensor, name: str, norm: str, stride: int, activation: str | None = None) -> Tensor:
        """A convolution with the batch norm after it multiplied in."""
        kernel = arrays[f"{name}.weight"].transpose(2, 3, 1, 0)
        scale = arrays[f"{norm}.weight"] / np.sqrt(arrays[f"{norm}.running_var"] + 1e-5)
        bias = arrays[f"{norm}.bias"] - arrays[f"{norm}.running_mean"] * scale
        size, padding = len(kernel), "same" if stride == 1 else "valid"
        if stride > 1:  # PyTorch pads both sides alike
            x = layers.ZeroPadding2D(size // 2)(x)
        layer = layers.Conv2D(
            len(bias), size, stride, padding, activation=activation, kernel_initializer="zeros"
        )
        x = layer(x)
        layer.set_weights([kernel * scale, bias])
        return x

    image = keras.Input((None, None, 3))
    x = layers.Rescaling((1 / _DEVIATION).tolist(), (-_MEAN / _DEVIATION).tolist())(image)
    features = {"layer0": conv(x, "conv1", "bn1", 2, "relu")}
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D()(features["layer0"]))
    for block in ("layer1.0", "layer1.1"):
        y = conv(x, f"{block}.conv1", f"{block}.bn1", 1, "relu")
        y = conv(y, f"{block}.conv2", f"{block}.bn2", 1)
        x = features["layer1"] = layers.Activation("relu")(layers.Add()([x, y]))
    network = keras.Model(image, features, name="resnet18")
    network.trainable = False
    return network

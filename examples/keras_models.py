"""Takes the bundled model's generator as a keras.Model, saves it, and frontalizes with the copy."""

import keras
import matplotlib.cbook
from PIL import Image

import tpgan
import tpgan.models  # registers the custom layers that a .keras file names

generator = tpgan.load_networks("bundled")["generator"]
generator.save("generator.keras")

model = tpgan.Frontalizer.from_keras(keras.saving.load_model("generator.keras"), method="warp")
with matplotlib.cbook.get_sample_data("grace_hopper.jpg") as photo:  # any open file will do
    Image.fromarray(model.frontalize(photo)).save("frontal.png")

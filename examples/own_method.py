"""A method of your own: Pix2Pix with another generator and one more loss term."""

import keras

import tpgan
from tpgan.methods.pix2pix import Pix2Pix, Pix2PixConfig


@tpgan.register("sharp")
class SharpGan(Pix2Pix):
    class Config(Pix2PixConfig):
        edge_weight: float = 5.0  # weighs the term called "edge", and is a flag too

    def build_generator(self) -> keras.Model:
        size, width = self.config.image_size, self.config.width
        image = keras.Input((size, size, 3))  # RGB in [0, 1], as is the output
        x = keras.layers.Conv2D(width, 4, 2, "same", activation="relu")(image)
        x = keras.layers.Conv2D(width, 5, 1, "same", activation="relu")(x)
        x = keras.layers.Conv2DTranspose(3, 4, 2, "same", activation="sigmoid")(x)
        return keras.Model(image, x)

    def generator_losses(self, batch, fakes):
        def edge():
            edges = map(tpgan.losses.laplacian, (fakes["generator"], batch["frontal"].images))
            return tpgan.losses.l1(*edges)

        return super().generator_losses(batch, fakes) | {"edge": edge}


if __name__ == "__main__":
    data = tpgan.prepare_data(source="synthetic", people=7, data_dir="data/heads")
    run = tpgan.train_model(
        method="sharp", data_dir=data, run_dir="runs/sharp", image_size=32, width=8, steps=20
    )
    print(tpgan.Frontalizer.load(run).method)
    results = tpgan.evaluate_model(model=run, data_dir=data, metrics="psnr", overwrite=True)
    print(results["tables"]["psnr"]["rows"][str(run)]["by_yaw"]["all"]["mean"], "dB")
    print(tpgan.export_model(run, "exports/sharp"))

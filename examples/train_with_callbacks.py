"""Trains from Python, with the command's options and run folder, and Keras's callbacks."""

import keras

import tpgan

run = tpgan.train_model(
    method="pix2pix",
    source="synthetic",
    people=7,
    data_dir="data/heads_32",
    run_dir="runs/callbacks",
    image_size=32,
    width=4,
    steps=30,
    checkpoint_every=10,  # one epoch, to a callback
    callbacks=[
        keras.callbacks.CSVLogger("history.csv", append=True),
        keras.callbacks.EarlyStopping("val_psnr", mode="max", patience=2),
    ],
)
print(f"The run is in {run}, and its scores are in history.csv.")

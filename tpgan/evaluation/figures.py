"""The papers' picture figures, as RGB arrays."""

import cv2
import keras
import numpy as np
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.faces import geometry, sheets
from data_pipeline.records.loader import Loader
from tpgan.evaluation.evaluator import RAW, Evaluator
from tpgan.models.calling import generator_inputs, to_bytes

_PEOPLE, _PROBES, _CHANNELS = 6, 10, 4


def _by_person(evaluator: Evaluator) -> list[np.ndarray]:
    people = evaluator.dataset.photos["person"][evaluator.probes]
    return [evaluator.probes[people == person] for person in np.unique(people)[:_PEOPLE]]


def _short(name: str) -> str:
    return name if len(name) <= 18 else ".." + name[-16:]


def poses(evaluator: Evaluator) -> np.ndarray:
    """Figure 4: one capture's views from the widest angle down, each above its outputs."""
    photos, lines = evaluator.dataset.photos, []
    for rows in _by_person(evaluator):
        rows = rows[photos["target"][rows] == photos["target"][rows[0]]]
        angles, first = np.unique(
            -abs(evaluator.dataset.angles(photos["yaw"][rows])), return_index=True
        )
        views = next(evaluator.views(rows[first]))
        for name, images in views.candidates.items():
            labels = [f"{abs(angle):g}" if name == RAW else _short(name) for angle in angles]
            truth = sheets.captioned(views.truths[0], "truth")
            lines.append([*map(sheets.captioned, images, labels, strict=True), truth])
    width, blank = max(map(len, lines)), np.full_like(lines[0][0], 255)
    return sheets.grid([x for line in lines for x in [blank] * (width - len(line)) + line], width)


def mean_faces(evaluator: Evaluator) -> np.ndarray:
    """Figure 6: the mean of each person's outputs within 45 degrees. A stable shape stays sharp."""
    tiles = []
    for rows in _by_person(evaluator):
        angles = abs(evaluator.dataset.angles(evaluator.dataset.photos["yaw"][rows]))
        views = next(evaluator.views(rows[angles <= np.maximum(45, angles.min())][:6]))
        for name, images in {**views.candidates, "truth": views.truths[:1]}.items():
            tiles.append(sheets.captioned(images.mean(0).round().astype(np.uint8), _short(name)))
    return sheets.grid(tiles, len(views.candidates) + 1)


def comparison(evaluator: Evaluator) -> np.ndarray:
    """Figure 9: the same probes through every model."""
    views = next(evaluator.views(np.random.default_rng(0).permutation(evaluator.probes)[:_PROBES]))
    columns = {**views.candidates, "truth": views.truths}
    tiles = [
        images[number] if number else sheets.captioned(images[0], _short(name))
        for number in range(len(views.rows))
        for name, images in columns.items()
    ]
    return sheets.grid(tiles, len(columns))


def activations(evaluator: Evaluator) -> np.ndarray:
    """Figures 12 and 13: what the two pathways hand over, and the skip channels that vary most."""
    model, *others = evaluator.files.values()
    if others or model.config.method != "tpgan":
        raise InputError("--figure=activations takes one --model, of --method=tpgan.")
    generator = model.load().networks["generator"]
    has_local = model.description.shape["local_pathway"]
    layers = {
        "global": "deconv3_relu",
        "local": "local" * has_local,
        "fused": "conv5",
        "skip": "conv0_res0_leaky",
    }
    wanted = {label: generator.get_layer(name).output for label, name in layers.items() if name}
    probe = keras.Model(generator.input, wanted | {"output": generator.output["frontal"]})

    rows = np.array([rows[0] for rows in _by_person(evaluator)])
    faces = geometry.Faces(*map(tf.constant, Loader(evaluator.dataset, evaluator.size).all(rows)))
    faces = geometry.mirror(faces.in_unit_range(), geometry.faces_left(faces.landmarks))
    maps = {label: x.numpy() for label, x in probe(generator_inputs(generator, faces)).items()}
    output, skip = maps.pop("output"), maps.pop("skip")
    heat = {label: abs(x).mean(-1) for label, x in maps.items()}
    heat |= {f"skip {n}": skip[..., n] for n in np.argsort(-skip.std((0, 1, 2)))[:_CHANNELS]}
    columns = {
        "input": to_bytes(faces.images).numpy(),
        **{label: [_coloured(x) for x in values] for label, values in heat.items()},
        "output": to_bytes(output).numpy(),
    }
    tiles = [
        sheets.captioned(x[n], label) for n in range(len(rows)) for label, x in columns.items()
    ]
    return sheets.grid(tiles, len(columns))


def _coloured(values: np.ndarray) -> np.ndarray:
    levels = cv2.normalize(values, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1]

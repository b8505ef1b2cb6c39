"""Faces and their landmarks: MTCNN proposes windows, and our network refines or rejects them.

It is all tensor operations, so Python and an exported model run the same search.
"""

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.faces import alignment
from data_pipeline.faces.detection import network, tensors
from data_pipeline.faces.detection.detections import Detections
from data_pipeline.faces.detection.mtcnn import CELL
from data_pipeline.faces.detection.proposals import QUARTER_TURNS, Proposer
from data_pipeline.faces.detection.windows import Pyramid, Windows, as_complex, real

MIN_ROUGH_SCORE = 0.03
# The photo's long side at each scale. The first search takes six, and each later one three more.
_SIDES = np.array(
    [12, 17, 24, 34, 48, 68, 96, 136, 192, 272, 384, 543, 768, 1086, 1536], np.float32
)
_FIRST_SCALES, _LATER_SCALES = 6, 3
_MAX_SCALE = 0.7  # finds faces from about 25 px high
_MAX_MOVES, _SETTLED = 3, 0.2  # a window has settled once it moves by less of its side than this
# The final logit joins ours and R-Net's. These values separate the faces of CFP's validation people
# from what our network takes for faces in other photos.
_OPINION_WEIGHT, _MAX_OPINION, _DOUBT = 0.7, 5.0, 4.6
_SURE = 0.95  # a score that no other reading of the same pixels is expected to beat
_FIRST_BATCH, _BATCH = 2, 64


class Search:
    def __init__(self, model: keras.Model) -> None:
        self._propose, constants = Proposer(), model.get_weights()

        def run(crops: tf.Tensor) -> tuple[tf.Tensor, ...]:
            # With the weights as constants, TensorFlow lays them out once and not at every call.
            outputs, _ = model.stateless_call(constants, [], crops)
            return outputs["landmarks"], outputs["logit"], outputs["pose"]

        crops = tf.TensorSpec((None, network.SIZE, network.SIZE, 3))
        self._network = tf.function(run, [crops], autograph=False)

    def __call__(self, image: tf.Tensor, share: tf.Tensor, min_score: tf.Tensor) -> Detections:
        """The most prominent first. It stops looking for any under a `share` of that one's size."""
        photo = Pyramid.of(image)
        scales = _SIDES / tf.reduce_max(photo.size)
        usable = (scales <= _MAX_SCALE) | (np.arange(len(_SIDES)) < _FIRST_SCALES)

        def search(waiting: tf.Tensor, is_first: tf.Tensor, faces: Detections) -> tuple:
            now, waiting = tensors.split(waiting, tf.where(is_first, _FIRST_SCALES, _LATER_SCALES))
            faces = self._search(photo, now, is_first, faces, min_score)
            values, order = tf.math.top_k(faces.prominences(photo.size), tensors.count(faces))
            is_enough = tf.reduce_any(share * values > CELL / now[-1])
            waiting = waiting[: tf.where(is_enough, 0, len(_SIDES))]
            return waiting, False, tensors.take(faces, order)

        start = tensors.where(scales, usable), True, Detections.empty()
        return tensors.repeat(search, lambda waiting, *_: tensors.has_rows(waiting), *start)[-1]

    def _search(
        self,
        photo: Pyramid,
        scales: tf.Tensor,
        is_first: tf.Tensor,
        faces: Detections,
        min_score: tf.Tensor,
    ) -> Detections:
        """Tries the likely way up. Until a face is sure: the other ways, then the whole frame."""

        def attempt(number: tf.Tensor, faces: Detections) -> tuple:
            # Smaller faces lie the same way up as the sure ones.
            turns = tf.unique(tf.cast(tf.round(_sure(faces).rolls / 90), tf.int32) % 4).y
            unsure = tf.cond(number == 0, lambda: tf.range(1), lambda: tf.range(1, 4))
            turns = tf.cond(tensors.has_rows(turns), lambda: turns, lambda: unsure)
            windows = tf.cond(
                number < 2, lambda: self._propose(photo, scales, turns), lambda: _filling(photo)
            )
            start = _uncovered(windows, faces), _FIRST_BATCH, faces
            return number + 1, tensors.repeat(read, lambda x, *_: tensors.has_rows(x), *start)[-1]

        def read(windows: Windows, count: tf.Tensor, faces: Detections) -> tuple:
            """A few at first, since most windows lie on a face that the likeliest ones find."""
            now, windows = tensors.split(windows, count)
            found = self._refined(photo, now)
            found = tensors.where(found, tf.sigmoid(found.logits) >= min_score)
            faces = tensors.join(faces, found).distinct()
            return _uncovered(windows, faces), tf.minimum(4 * count, _BATCH), faces

        def goes_on(number: tf.Tensor, faces: Detections) -> tf.Tensor:
            has_more = number < tf.where(is_first, 3, 2)
            return (number == 0) | (has_more & ~tensors.has_rows(_sure(faces)))

        return tensors.repeat(attempt, goes_on, 0, faces)[-1]

    def _refined(self, photo: Pyramid, windows: Windows) -> Detections:
        """Moves each window onto its face, and then reads it with care."""

        def move(count: tf.Tensor, windows: Windows, settled: Detections) -> tuple:
            faces = self.read(photo, windows)
            is_face = tf.sigmoid(faces.logits) >= MIN_ROUGH_SCORE
            is_done = (count == _MAX_MOVES) | (_distances(windows, faces.windows) < _SETTLED)
            settled = tensors.join(settled, tensors.where(faces, is_face & is_done))
            moving = tensors.where(faces, is_face & ~is_done).distinct(settled)
            return count + 1, moving.windows, settled

        start = 1, windows, Detections.empty()
        faces = tensors.repeat(move, lambda _, x, __: tensors.has_rows(x), *start)[-1].distinct()
        return tf.cond(
            tensors.has_rows(faces), lambda: self._confirmed(photo, faces.windows), lambda: faces
        )

    def read(self, photo: Pyramid, windows: Windows) -> Detections:
        return _placed(windows, *self._network(photo.crop(windows, network.SIZE)))

    def _confirmed(self, photo: Pyramid, windows: Windows) -> Detections:
        """The mean of each window and its mirror image, with R-Net's opinion in the logit.

        R-Net has seen far more clutter than our network has, and makes other mistakes.
        """
        crops = photo.crop(windows, network.SIZE)
        outputs = self._network(tf.concat([crops, tf.reverse(crops, [2])], 0))
        (a, b), (c, d), (e, f) = (tf.split(x, 2) for x in outputs)
        b, f = tf.gather(b, alignment.MIRRORED_ORDER, axis=1) * [-1, 1], f * [-1, 1]
        faces = _placed(windows, (a + b) / 2, (c + d) / 2, (e + f) / 2)
        opinions = self._propose.rate(photo, Windows(faces.centres, faces.windows.sides))[:, -1]
        logits = faces.logits + _OPINION_WEIGHT * tf.minimum(opinions, _MAX_OPINION) - _DOUBT
        return faces._replace(logits=logits)


def _placed(windows: Windows, points: tf.Tensor, logits: tf.Tensor, poses: tf.Tensor) -> Detections:
    """The network's outputs in the photo, with each pair's left point first."""
    x = points[..., 0]
    eyes, mouth = (tf.cast(x[:, n] > x[:, n + 1], tf.int32) for n in (0, 3))
    order = tf.stack([eyes, 1 - eyes, 0 * eyes + 2, 3 + mouth, 4 - mouth], 1)
    landmarks = windows.to_photo(tf.gather(as_complex(points), order, batch_dims=1))
    return Detections.of(landmarks, logits, poses)


def _sure(faces: Detections) -> Detections:
    return tensors.where(faces, tf.sigmoid(faces.logits) > _SURE)


def _filling(photo: Pyramid) -> Windows:
    """For a face that fills the photo, which MTCNN often misses."""
    sides = real(tf.sqrt(tf.reduce_prod(photo.size))) * np.repeat(QUARTER_TURNS, 2)
    return Windows(as_complex((photo.size - 1) / 2) + sides * np.tile([-0.2, 0.2], 4), sides)


def _uncovered(windows: Windows, faces: Detections) -> Windows:
    sure = _sure(faces)
    covered = sure.cover(windows.centres) & (tf.abs(windows.sides)[:, None] < 2 * sure.sizes)
    return tensors.where(windows, ~tf.reduce_any(covered, 1))


def _distances(a: Windows, b: Windows) -> tf.Tensor:
    return tf.abs((a.centres - b.centres) / b.sides) + tf.abs(tf.math.log(a.sides / b.sides)) / 2

"""How far a JPEG may be reduced as it is decoded. With `keras.ops` as `xp`, these take tensors."""

from typing import Any

import numpy as np

LARGEST = 8
# The long side that the search needs: for a prominent face, and for the smallest that it finds.
MAIN_FACE, EVERY_FACE = 640, 2200
_SIZE = 2.7  # a face's size, in eye-to-mouth distances


def for_search(longest: Any, needed: int, xp: Any = np) -> Any:
    return _within(longest / needed, xp)


def for_faces(sizes: Any, longest: Any, detail: float, xp: Any = np) -> Any:
    """Keeps `detail` pixels from eyes to mouth in faces of these sizes. With none, looks closer."""
    spare = xp.min(sizes / (_SIZE * detail), initial=np.inf)
    return _within(xp.where(spare < np.inf, spare, longest / EVERY_FACE), xp)


def _within(spare: Any, xp: Any) -> Any:
    return 2 ** xp.floor(xp.log2(xp.clip(spare, 1, LARGEST)) + 1e-6)

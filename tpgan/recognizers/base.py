"""What training and evaluation know of a recognizer."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any


@dataclasses.dataclass(frozen=True)
class Recognizer:
    name: str
    fingerprint: str  # the same for the same weights, wherever they lie
    # Aligned faces in [0, 1], of any size, to "embedding" and the layer before it, "map".
    features: Callable[[Any], Mapping[str, Any]]
    # What each layer's L1 is multiplied by, so that the paper's weight suits this network.
    loss_scales: Mapping[str, float] = dataclasses.field(default_factory=dict)
    seen: Sequence[str] = ()  # marks of the people that we trained it on
    # The shapes of any early feature maps that `features` also gives.
    stages: Mapping[str, tuple[int, ...]] = dataclasses.field(default_factory=dict)

    def embedder(self, size: int) -> Callable[[Any], Any]:
        """A function from aligned uint8 faces of that size to their embeddings, in NumPy."""
        from tpgan.models.batching import on_bytes  # loads TensorFlow

        return on_bytes(lambda images: self.features(images)["embedding"], size)

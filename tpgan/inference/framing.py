"""How much of the head a frontal shows, and at what size."""

import dataclasses

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.faces import alignment
from tpgan.methods.gan import Gan

MIN_SIZE, MAX_SIZE, HEAD_SIZE = 32, 1024, 512
_HAIR = 1.25  # how far above the eyes the hair begins, in distances from the eyes to the mouth
FRAMING_HELP = "aligned is the papers' crop of the face; head has the hair and the neck too."
SIZE_HELP = (
    f"The side of the output, up to {MAX_SIZE}. 0 is {HEAD_SIZE} for a head, else the model's."
)


@dataclasses.dataclass(frozen=True)
class Framing:
    name: str
    size: int
    window: int  # the size in which the model works on it

    @classmethod
    def of(cls, gan: Gan, name: str, size: int | None = None, dashes: str = "") -> Framing:
        """`dashes` go before the names of the arguments in a message."""
        own, model = gan.config.image_size, f"This {gan.config.method} model"
        if name not in alignment.FRAMINGS:
            raise InputError(f"{dashes}framing={name} is unknown; choose aligned or head.")
        if name == "head" and not gan.turns_heads:
            raise InputError(
                f"{model} has no {dashes}framing=head, since it makes the aligned crop only; "
                "use aligned, or a model of --method=head."
            )
        size = size or (HEAD_SIZE if name == "head" else own)
        if size != own and not gan.any_size:
            raise InputError(f"{model} makes {own} px faces only; leave out {dashes}size.")
        if size not in range(MIN_SIZE, MAX_SIZE + 1):
            raise InputError(f"{dashes}size must be a whole number from {MIN_SIZE} to {MAX_SIZE}.")
        return cls(name, int(size), alignment.HEAD_SIZE if name == "head" else own)

    @property
    def detail(self) -> float:
        """The pixels from the eyes to the mouth that it can use."""
        side, _ = alignment.FRAMINGS[self.name]
        return alignment.EYES_TO_MOUTH * max(self.size, self.window) / side

    def suits(self, photo: np.ndarray, landmarks: np.ndarray) -> bool:
        """A head needs some of its hair in the photo, or the model would make it bald."""
        hair = landmarks[:2].mean(0) - _HAIR * alignment.face_axis(landmarks)
        return self.name != "head" or bool(((hair >= 0) & (hair < photo.shape[1::-1])).all())


def choices(gan: Gan, name: str, size: int) -> list[Framing]:
    """For the command's flags. A face takes the first that suits it, or else the last."""
    if name != "auto" or not gan.turns_heads:
        return [Framing.of(gan, name.replace("auto", "aligned"), size, "--")]
    return [Framing.of(gan, x, size or HEAD_SIZE, "--") for x in ("head", "aligned")]

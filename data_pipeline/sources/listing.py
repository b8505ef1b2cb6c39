"""What every reader is given, and what it returns."""

import dataclasses
import enum
import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from data_pipeline.faces.detection import BUNDLED_DETECTOR, DETECTOR_HELP
from data_pipeline.options import Options, option
from data_pipeline.reading import images

RENDERED = "portraits"  # the source whose side views are rendered
OWN_SOURCES = ("folder", "csv", RENDERED)  # a user's own, whose names mean nothing elsewhere
BENCHMARKS = ("cfp", "lfw")  # for measuring only. Their frontals are from other occasions.
SOURCES = (
    "multipie",
    "feret",
    "caspeal",
    "london",
    "pointing04",
    *OWN_SOURCES,
    *BENCHMARKS,
    "synthetic",
)
SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class SourceConfig(Options):
    source: str = option("", "The layout of the photos.", choices=("", *SOURCES))
    input: str = option("", "The folder of photos, or the CSV file that lists them.")
    protocol: str = option(
        "", "Multi-PIE's protocol; setting2 if not given.", choices=("", "setting1", "setting2")
    )
    image_size: int = option(128, "The side of the aligned faces.", choices=(32, 64, 128, 256))
    detector: str = option(BUNDLED_DETECTOR, DETECTOR_HELP)
    landmarks: str = option("", "A folder of .5pt or .pts files, or a CelebA list, to use instead.")
    gallery_illumination: int = option(6, "The light of Multi-PIE's gallery.", within=(0, 19))
    heads: bool = option(False, "Also keep whole heads, for --method=head. Portraits always do.")
    people: int = option(120, "How many synthetic heads to draw.", within=(1, 100_000))


class Target(enum.IntEnum):
    """Whether a photo is the frontal that its capture's other views are turned into."""

    YES = 0
    IF_FRONTAL = 1
    NO = 2


@dataclasses.dataclass(slots=True)
class Photo:
    path: Path
    subject: str
    capture: str = ""  # a subject's photos of one sitting, which share a target
    yaw: float | None = None  # degrees, positive with the nose to the image's right
    split: str = ""
    gender: str = ""
    target: Target = Target.IF_FRONTAL
    gallery: bool = False  # without one, a subject's first target is its gallery photo
    landmarks: np.ndarray | Path | None = None
    burst: tuple[Path, ...] = ()  # shots with the same landmarks, best lit first
    aligned: bool = False  # already cropped by our rule
    centred: bool = False  # its subject is the face in the middle, not the largest
    name: str = ""  # its path within --input
    read: Callable[[Path], np.ndarray] = images.read_image


@dataclasses.dataclass(slots=True)
class Pair:
    """Two photos, by name, that a verification protocol compares."""

    protocol: str
    fold: int
    split: str
    first: str
    second: str
    same: bool


@dataclasses.dataclass
class Listing:
    photos: list[Photo] = dataclasses.field(default_factory=list)
    skipped: list[tuple[str, str]] = dataclasses.field(default_factory=list)  # file, reason
    protocol: str = ""
    expected: dict[str, int] = dataclasses.field(default_factory=dict)  # a whole copy's counts
    pairs: list[Pair] = dataclasses.field(default_factory=list)
    shares_targets: bool = False  # a capture with no frontal uses another of the same person

    def matching(self, root: Path, pattern: str, example: str) -> Iterator[tuple[Path, re.Match]]:
        """The images below `root` whose names match. Others are recorded as skipped."""
        compiled = re.compile(pattern, re.IGNORECASE)
        for path in images.walk(root):
            if match := compiled.match(path.name):
                yield path, match
            else:
                self.skipped.append((str(path), f"not named like {example}"))


def split_by_person(photos: list[Photo], parts: int = 10) -> None:
    """Gives people who have no split one: one part each to test and validation, if possible."""
    splits = {photo.subject: photo.split for photo in photos if photo.split}
    free = sorted(
        {photo.subject for photo in photos} - set(splits),
        key=lambda subject: hashlib.sha256(ascii(subject).encode()).digest(),
    )
    count = max(round(len(free) / parts), 1)
    held_out = [] if splits else ["test"] * count + ["validation"] * count * (len(free) > 4)
    splits.update(zip(free[1:], held_out, strict=False))  # someone is left to train on
    for photo in photos:
        photo.split = photo.split or splits.get(photo.subject, "train")


def gender_of(text: str) -> str:
    known = {"f": "female", "woman": "female", "m": "male", "man": "male"}
    word = text.strip().lower()
    return word if word in known.values() else known.get(word, "")

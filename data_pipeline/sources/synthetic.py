"""Drawn heads, for the demo and the tests. They need no files."""

import functools
from pathlib import Path

import numpy as np

from data_pipeline.sources.heads import Head
from data_pipeline.sources.listing import Listing, Photo, SourceConfig

YAWS = (-90, -60, -30, 0, 30, 60, 90)
# A head keeps its split however many are drawn.
_SPLITS = ("train", "train", "validation", "test", "test", *["train"] * 10)


def read(config: SourceConfig) -> Listing:
    listing = Listing(protocol="synthetic")
    for number in range(config.people):
        head, subject = Head(number), f"{number:05}"
        listing.photos += [
            Photo(
                Path(f"{subject}_{yaw:+}.png"),
                subject,
                yaw=yaw,
                split=_SPLITS[number % len(_SPLITS)],
                gender=head.gender,
                landmarks=head.landmarks(yaw),
                read=functools.partial(_draw, head, yaw),
            )
            for yaw in YAWS
        ]
    return listing


def _draw(head: Head, yaw: float, _: Path) -> np.ndarray:
    return head.draw(yaw)

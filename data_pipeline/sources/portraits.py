"""Unlabelled portraits, one person each. Their side views are rendered."""

from pathlib import Path

from data_pipeline.reading import images
from data_pipeline.sources.listing import Listing, Photo, SourceConfig, Target, split_by_person

_PARTS = 20  # one each for test and validation; people are what training is short of


def read(config: SourceConfig) -> Listing:
    root = Path(config.input)
    photos = [
        Photo(path, path.relative_to(root).as_posix(), yaw=0, target=Target.YES)
        for path in images.walk(root)
    ]
    split_by_person(photos, _PARTS)
    return Listing(photos)

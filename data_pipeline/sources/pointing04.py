"""Pointing'04: `Person01/person01146+0+0.jpg`, which is person, series, number, tilt and pan."""

from pathlib import Path

from data_pipeline.sources.listing import Listing, Photo, SourceConfig, Target

TEST = ("09", "10")
_NAME = r"personn?e?(\d\d)(\d)\d\d([+-]\d+)([+-]\d+)\."


def read(config: SourceConfig) -> Listing:
    listing = Listing(protocol="pointing04")
    for path, name in listing.matching(Path(config.input), _NAME, "person01146+0+0.jpg"):
        subject, series, tilt, pan = name[1], name[2], int(name[3]), int(name[4])
        if abs(tilt) > 30:
            listing.skipped.append((str(path), "tilted by more than 30 degrees"))
            continue
        split = "test" if subject in TEST else "train"
        target = Target.NO if tilt or pan else Target.YES
        listing.photos.append(Photo(path, subject, series, -pan, split, target=target))
    return listing

"""The Face Research Lab London Set: `neutral_left_profile/001_01.jpg`."""

from pathlib import Path

from data_pipeline.reading import tables
from data_pipeline.sources.listing import Listing, Photo, SourceConfig, Target, gender_of

TEST = (5, 11, 18, 26, 33, 41, 62, 70, 90, 99, 105, 117, 123, 129, 136, 143)
VALIDATION = (9, 29, 64, 97, 120, 139)
_YAWS = (-90, -45, 0, 45, 90)


def read(config: SourceConfig) -> Listing:
    root, listing = Path(config.input), Listing(protocol="london")
    genders = {
        row["face_id"].zfill(3): gender_of(row["face_gender"])
        for table in root.rglob("london_faces_info.csv")
        for _, row in tables.read_table(table, ("face_id", "face_gender"))
    }
    for path, name in listing.matching(root, r"(\d{3})_(0[1-9]|10)\.", "001_03.jpg"):
        subject, (smiling, view) = name[1], divmod(int(name[2]) - 1, 5)
        held_out = "test" if int(subject) in TEST else "validation" * (int(subject) in VALIDATION)
        listing.photos.append(
            Photo(
                path,
                subject,
                capture="smiling" if smiling else "neutral",
                yaw=_YAWS[view],
                split=held_out or "train",
                gender=genders.get(subject, ""),
                target=Target.NO if _YAWS[view] else Target.YES,
                gallery=name[2] == "03",
            )
        )
    return listing

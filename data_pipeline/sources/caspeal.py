"""CAS-PEAL-R1: `POSE/000001/MY_000001_IEU+00_PM+45_EN_A0_D0_T0_BB_M0_R1_S0.tif`."""

from pathlib import Path

from data_pipeline.sources.listing import Listing, Photo, SourceConfig, Target, gender_of

_NAME = r"([FM])\w_(\d{6})_[^_]+_P([UMD])([+-]\d+)_"


def read(config: SourceConfig) -> Listing:
    root, listing = Path(config.input), Listing()
    root = next(root.glob("**/[Pp][Oo][Ss][Ee]"), root)  # its siblings hold only frontals
    for path, name in listing.matching(root, _NAME, "MY_000001_IEU+00_PM+45_EN_A0.tif"):
        yaw, level = int(name[4]), name[3].upper() == "M"
        target = Target.YES if level and not yaw else Target.NO
        listing.photos.append(Photo(path, name[2], "", yaw, "", gender_of(name[1]), target))
    return listing

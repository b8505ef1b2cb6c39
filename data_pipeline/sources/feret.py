"""Color FERET: `00001/00001_930831_fa_a.ppm.bz2`, which is subject, date, pose and a flag."""

import re
from pathlib import Path

import numpy as np

from data_pipeline.reading import images
from data_pipeline.sources.listing import Listing, Photo, SourceConfig, Target, gender_of

# FERET's own angles, positive to the image's left.
_POSES = {"fa": 0, "fb": 0, "pl": 90, "hl": 67.5, "ra": 45, "ql": 22.5, "rb": 15}
_POSES |= {"rc": -15, "qr": -22.5, "rd": -45, "hr": -67.5, "re": -75, "pr": -90}
_NAME = rf"(\d{{5}})_(\d{{6}})_({'|'.join(_POSES)})(_\w+)?\."
_COPIES = ("smaller", "thumbnails", "gray_feret")


def read(config: SourceConfig) -> Listing:
    root, listing, photos = Path(config.input), Listing(), dict[str, Photo]()
    truths = {path.stem: path for path in images.walk(root, (".txt",))}
    for path, name in listing.matching(root, _NAME, "00001_930831_fa.ppm"):
        if _is_copy(path, root):
            continue
        truth = _ground_truth(truths.get(images.stem(path)))
        pose = name[3].lower()
        labelled = re.fullmatch(r"[+-]?\d+(\.\d+)?", truth.get("yaw", ""))
        # A photo that lies there both packed and unpacked counts once.
        photos[images.stem(path)] = Photo(
            path,
            subject=name[1],
            capture=name[2],
            yaw=0 - float(labelled[0] if labelled else _POSES[pose]),
            gender=gender_of(_ground_truth(truths.get(name[1])).get("gender", "")),
            target={"fa": Target.YES, "fb": Target.IF_FRONTAL}.get(pose, Target.NO),
            landmarks=_landmarks(truth),
        )
    listing.photos = list(photos.values())
    listing.skipped = [entry for entry in listing.skipped if not _is_copy(Path(entry[0]), root)]
    return listing


def _is_copy(path: Path, root: Path) -> bool:
    return any(part.startswith(_COPIES) for part in path.relative_to(root).parts)


def _ground_truth(path: Path | None) -> dict[str, str]:
    return dict(re.findall(r"(\w+)=(.*\S)", path.read_text("latin-1"))) if path else {}


def _landmarks(truth: dict[str, str]) -> np.ndarray | None:
    """FERET names the person's left and right, and marks only the middle of the mouth."""
    features = ("right_eye", "left_eye", "nose", "mouth", "mouth")
    points = [re.findall(r"[\d.]+", truth.get(f"{name}_coordinates", "")) for name in features]
    return np.array(points, float) if all(len(point) == 2 for point in points) else None

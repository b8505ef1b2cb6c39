"""Multi-PIE, as a tree, flat or cropped: subject_session_recording_camera_illumination.png."""

import collections
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.reading.landmark_files import LandmarkFiles
from data_pipeline.sources.listing import Listing, Photo, SourceConfig, Target

CAMERAS = (
    "110",
    "120",
    "090",
    "080",
    "130",
    "140",
    "051",
    "050",
    "041",
    "190",
    "200",
    "010",
    "240",
)
YAWS = dict(zip(CAMERAS, range(-90, 91, 15), strict=True))
EXPECTED = {
    "setting1": {"train": 39_000, "probes": 23_760, "gallery": 99},
    "setting2": {"train": 161_460, "probes": 72_000, "gallery": 137},
}
_NAME = r"(\d{3})_(\d\d)_(\d\d)_(\d{3})_(\d\d)(\D.*)"
_FRONTAL_FLASH = 7


def read(config: SourceConfig) -> Listing:
    root, protocol = Path(config.input), config.protocol or "setting2"
    listing = Listing(protocol=protocol, expected=EXPECTED[protocol])
    bursts: dict[tuple[str, str, str], dict[int, Path]] = collections.defaultdict(dict)
    for path, name in listing.matching(root, _NAME, "001_01_01_051_07.png"):
        subject, session, recording, camera, light, _ = name.groups()
        in_setting = protocol == "setting2" or (session == "01" and int(subject) <= 250)
        if not (in_setting and recording == "01" and camera in YAWS):
            continue
        if (other := bursts[subject, session, camera].setdefault(int(light), path)) is not path:
            raise InputError(f"{other} and {path} are the same shot; point --input at one copy.")
    listing.skipped = [entry for entry in listing.skipped if "highres" not in entry[0]]

    files = LandmarkFiles(Path(config.landmarks or root))
    first_session: dict[str, str] = {}
    for (subject, session, camera), shots in sorted(bursts.items()):
        is_first = first_session.setdefault(subject, session) == session
        lights = sorted(shots, key=lambda light: (light in (0, 19), abs(light - _FRONTAL_FLASH)))
        burst = tuple(shots[light] for light in lights)
        stem = f"{subject}_{session}_01_{camera}"
        # A _trans file is in the pixels of the TP-GAN authors' crop, and fits no other.
        cropped = burst[0].stem.endswith("_cropped")
        stems = [f"{stem}_trans"] if cropped else [stem]
        found = (files.listed(burst[0], name) for name in stems + [path.stem for path in burst])
        landmarks = next((source for source in found if source is not None), None)
        listing.photos += [
            Photo(
                path,
                subject,
                capture=f"{session}_{light:02}",
                yaw=YAWS[camera],
                split="train" if int(subject) <= _last_training_id(protocol) else "test",
                target=Target.NO if YAWS[camera] else Target.YES,
                gallery=is_first and not YAWS[camera] and light == config.gallery_illumination,
                landmarks=landmarks,
                burst=burst,
                aligned=cropped,
            )
            for light, path in shots.items()
        ]
    return listing


def _last_training_id(protocol: str) -> int:
    """Splitting by id, not by count, keeps test people out of a partial copy's training set."""
    return 150 if protocol == "setting1" else 200

"""Celebrities in Frontal-Profile in the Wild: `Data/Images/001/profile/01.jpg`."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.reading import images, tables
from data_pipeline.sources.listing import Listing, Pair, Photo, SourceConfig, Target

_NAME = re.compile(r"(\d{3})[/\\](frontal|profile)[/\\](\d\d)\.\w+$")
_FOLDS, _PEOPLE_PER_FOLD, _TEST_FOLDS = 10, 50, (9, 10)
_WHOLE_SET = {"held-out probes": 2000, "CFP-FP pairs": 7000}


def read(config: SourceConfig) -> Listing:
    root = Path(config.input)
    listing = Listing(protocol="cfp", expected=_WHOLE_SET)
    for path in images.walk(root):
        if not (match := _NAME.search(str(path))):
            listing.skipped.append((str(path), "not named like 001/profile/01.jpg"))
            continue
        subject, view, number = match.groups()
        is_frontal, fold = view == "frontal", (int(subject) - 1) // _PEOPLE_PER_FOLD + 1
        listing.photos.append(
            Photo(
                path,
                subject,
                capture=number if is_frontal else "01",  # the profiles go with the gallery's photo
                yaw=0 if is_frontal else None,
                split=_split(fold),
                target=Target.YES if is_frontal else Target.NO,
                gallery=is_frontal and number == "01",
                name=_name(match),
            )
        )
    if listing.photos:
        listing.pairs = list(_pairs(_protocol_folder(root)))
    return listing


def _split(fold: int) -> str:
    return "test" if fold in _TEST_FOLDS else "validation"


def _name(match: re.Match) -> str:
    return match[0].replace("\\", "/")


def _protocol_folder(root: Path) -> Path:
    if not (split := next(root.glob("**/Split/FP"), None)):
        raise InputError(f"--input: {root} has no Protocol/Split; name the folder above Data.")
    return split.parent.parent


def _pairs(protocol: Path) -> Iterator[Pair]:
    names = {view: _numbered_names(protocol, view) for view in "FP"}
    for views, fold, same in itertools.product(("FP", "FF"), range(1, _FOLDS + 1), (True, False)):
        path = protocol / f"Split/{views}/{fold:02}/{'same' if same else 'diff'}.txt"
        for line, numbers in _lines(path) if path.exists() else ():
            try:
                first, second = (
                    names[v][int(n)] for v, n in zip(views, numbers.split(","), strict=True)
                )
            except KeyError, ValueError:
                raise InputError(f"{path}, line {line}: expected two photos' numbers.") from None
            yield Pair(f"CFP-{views}", fold, _split(fold), first, second, same)


def _numbered_names(protocol: Path, view: str) -> dict[int, str]:
    """Copies call the list Pair_list_F.txt or image_list_F.txt."""
    if not (path := next(protocol.glob(f"*_list_{view}.txt"), None)):
        raise InputError(f"{protocol} has no Pair_list_{view}.txt; unpack the set again.")
    names = {}
    for line, text in _lines(path):
        number, match = text.split()[0], _NAME.search(text)
        if not (number.isdecimal() and match):
            raise InputError(f"{path}, line {line}: expected a number and a photo's path.")
        names[int(number)] = _name(match)
    return names


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    lines = enumerate(map(str.strip, tables.read_text(path).splitlines()), 1)
    return ((number, text) for number, text in lines if text)

"""Labeled Faces in the Wild: `First_Last/First_Last_0001.jpg`, and `pairs.txt`."""

from collections.abc import Iterator
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.reading import tables
from data_pipeline.sources.listing import Listing, Pair, Photo, SourceConfig, Target

_WHOLE_SET = {"LFW pairs": 6000}


def read(config: SourceConfig) -> Listing:
    root = Path(config.input)
    listing = Listing(protocol="lfw", expected=_WHOLE_SET)
    found: dict[str, Path] = {}
    for path, match in listing.matching(root, r"(.+)_(\d{4})\.", "First_Last_0001.jpg"):
        subject, number = match[1], int(match[2])
        if (other := found.setdefault(name := _name(subject, number), path)) is not path:
            raise InputError(f"{other} and {path} are the same photo; point --input at one copy.")
        target = Target.YES if number == 1 else Target.NO  # a person's first photo is the gallery's
        listing.photos.append(
            Photo(path, subject, split="test", target=target, centred=True, name=name)
        )
    places = [root / "pairs.txt", root.resolve().parent / "pairs.txt", *root.glob("*/pairs.txt")]
    if not (pairs := next(filter(Path.is_file, places), None)):
        raise InputError(f"--input: there is no pairs.txt in or beside {root}; download it there.")
    listing.pairs = list(_pairs(pairs))
    return listing


def _name(subject: str, number: int | str) -> str:
    return f"{subject}/{subject}_{int(number):04}.jpg"


def _pairs(path: Path) -> Iterator[Pair]:
    """The first line counts the folds, and each fold's pairs of either kind."""
    lines = [x for x in enumerate(tables.read_text(path).splitlines(), 1) if x[1].strip()]
    line = 1
    try:
        _, per_kind = map(int, lines[0][1].split())
        for count, (line, text) in enumerate(lines[1:]):  # noqa: B007 (the error names the line)
            cells = text.split()
            same = len(cells) == 3
            one, first, other, second = [*cells[:2], cells[0], cells[2]] if same else cells
            fold = count // (2 * per_kind) + 1
            yield Pair("LFW", fold, "test", _name(one, first), _name(other, second), same)
    except ValueError, IndexError, ZeroDivisionError:
        raise InputError(
            f"{path}, line {line}: this is not LFW's pairs.txt; download it again."
        ) from None

"""Text tables as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import charset_normalizer

from data_pipeline.errors import InputError

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?")


def read_text(path: Path) -> str:
    text = charset_normalizer.from_path(
        path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if text is None:
        raise InputError(f"{path} is not a text file; save it as CSV UTF-8.")
    return str(text).lstrip("\ufeff")


def read_table(
    path: Path, required: tuple[str, ...], synonyms: Mapping[str, str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and rows below the first line that names the `required` columns."""
    text = read_text(path)

    def column(cell: str) -> str:
        name = re.sub(r"[\W_]+", "_", cell.lower()).strip("_")
        return synonyms.get(name, name)

    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text.replace("\0", ""), None), delimiter=delimiter, skipinitialspace=True
        )
        try:
            headers = ([column(cell) for cell in row] for row in reader)
            header = next((names for names in headers if set(required) <= set(names)), None)
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}; save it as CSV.") from None
        if header:
            break
    else:
        raise InputError(f"{path} needs a header line with the columns {', '.join(required)}.")
    for name in {*required, *synonyms.values()}:
        if header.count(name) > 1:
            raise InputError(f"{path} has two columns that mean {name}; rename or remove one.")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more cells than the header has; "
                f"put quotes around a value that contains {delimiter!r}."
            )
        if any(cells) and [column(cell) for cell in cells] != header:
            yield line, dict(zip(header, cells + [""] * len(header), strict=False))


def number(text: str) -> float:
    """A number with a decimal point or comma. Raises ValueError with the cause."""
    plain = re.sub(r"[\s°']", "", text).replace("\u2212", "-")
    plain = re.sub(r"^\((.*)\)$", r"-\1", plain)  # accounting style
    if re.fullmatch(r"[+-]?[1-9],\d{3}", plain):
        raise ValueError(f"the comma in {text!r} may mark decimals or thousands; use a point")
    if "," in plain and "." in plain:  # the earlier one groups thousands
        plain = plain.replace(min(",.", key=plain.index), "")
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", plain):
        raise ValueError(f"{text!r} is not a number")
    return float(plain.replace(",", "."))

"""Text tables as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import charset_normalizer

from data_pipeline.errors import InputError

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?")
_MAX_COLUMNS = 16_384  # Excel's limit
_UNCLOSED = 'a quote (") opens here and takes in the lines below; close it or remove it'


def read_text(path: Path) -> str:
    text = charset_normalizer.from_path(
        path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if text is None:
        raise InputError(f"{path} is not a text file; save it as CSV UTF-8.")
    return str(text).lstrip("\ufeff")


def column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def read_table(
    path: Path, required: tuple[str, ...], meaning: Callable[[str], str] = str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and rows below the first line that names the `required` columns.

    `meaning` gives the standard name for each of a column's other names.
    """
    text = read_text(path).replace("\0", "")

    def names(cells: list[str]) -> list[str]:
        return [meaning(column_name(cell)) for cell in cells]

    for delimiter in ",;\t|":
        rows = _rows(text, delimiter, path)
        if header := next((x for _, row in rows if {*required} <= {*(x := names(row))}), None):
            break
    else:
        raise InputError(f"{path} needs a header line with the columns {', '.join(required)}.")
    for line, cells in rows:
        # A cell may have several lines, but a line that looks like a row was meant as one.
        inner_lines = (x for cell in cells for x in cell.split("\n")[1:])
        if any(x.count(delimiter) >= len(header) - 1 for x in inner_lines):
            raise InputError(f"{path}, line {line}: {_UNCLOSED}.")
        cells = [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more cells than the header has; "
                f"put quotes around a value that contains {delimiter!r}."
            )
        if any(cells) and names(cells) != header:
            row: dict[str, str] = {}
            for name, cell in zip(header, cells + [""] * len(header), strict=False):
                if name and row.setdefault(name, cell) != cell:
                    raise InputError(f"{path} has two columns that mean {name}; rename one.")
            yield line, row


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line that it starts on."""
    # The extra empty row shows up inside a cell whose quote is still open at the end.
    lines = io.StringIO(text + "\n" + delimiter * _MAX_COLUMNS, None)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error:  # a cell has outgrown the reader's limit
        raise InputError(f"{path}, line {line}: {_UNCLOSED}.") from None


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

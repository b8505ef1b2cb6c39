"""Results as terminal tables, and as one self-contained page."""

import base64
import dataclasses
import importlib.resources
from collections.abc import Iterator
from typing import Any

import jinja2
import numpy as np

from data_pipeline.reading import images
from tpgan.evaluation.evaluator import Evaluator
from tpgan.evaluation.results import ALL

_PICTURED = 16
_SOUND_FRONTAL_RANK1 = 80
_FOLDS = 10  # of CFP and of LFW
_STAR = "* Trained against this recognizer, which flatters its score."
Results = dict[str, Any]


@dataclasses.dataclass
class Table:
    title: str
    lines: list[list[str]]  # the header first
    notes: list[str] = dataclasses.field(default_factory=list)


def overview(results: Results) -> Iterator[str]:
    sources = ", ".join(
        f"{data['folder']} ({data['protocol'] or data['source']})" for data in results["data"]
    )
    yield (
        f"{sources}, {results['split']} split at {results['image_size']} px: {results['people']} "
        f"people, one gallery frontal each, and {results['probes'][ALL]} probes. "
        f"{results['missed']} had no usable face and count as misses in the rates."
    )
    for data in results["data"]:
        if data["source"] == "multipie":
            yield f"Gallery illumination: {data['gallery_illumination']:02}."
    if results["partial"]:
        yield f"Partial results: this copy has {results['partial']}."
    for name, check in results["frontal_check"].items():
        yield (
            f"Check of {name} on {check['count']} {check['probes']}: rank-1 {check['rank1']:.1f}%."
            + (
                " That is too low: do not trust its tables."
                * (check["rank1"] < _SOUND_FRONTAL_RANK1)
            )
        )
    for metric, reason in results["left_out"].items():
        yield f"No {metric}: {reason}."
    yield "Columns are absolute yaws. Brackets are 95% intervals, from resampling people."


def tables(results: Results) -> Iterator[Table]:
    for key, content in results["tables"].items():
        yield _table(key, content, results)
    yield from map(_verification_table, results["verification"])
    if fid := results["fid"]:
        lines = [["", "FID"], *([name, f"{value:.1f}"] for name, value in fid["rows"].items())]
        note = (
            f"{fid['images']} images against {fid['real_images']} real frontals; few images "
            "inflate it. The network is torchvision's InceptionV3, so it does not compare with "
            "published FIDs."
        )
        yield Table("FID (lower is better)", lines, [note])


def _verification_table(content: dict[str, Any]) -> Table:
    table = Table(
        f"{content['protocol']} verification (%), {content['recognizer']}",
        [["", "accuracy", "AUC", "EER"]],
    )
    for name, row in content["rows"].items():
        cells = (row[column] for column in ("accuracy", "auc", "eer"))
        texts = [f"{x['mean']:.1f} +/- {x['deviation']:.1f}" if x else "-" for x in cells]
        table.lines.append([name + " *" * row["trained_against"], *texts])
    folds = content["folds"]
    table.notes.append(
        f"Mean and standard deviation over folds {', '.join(map(str, folds))}"
        + f", which is a partial result: the protocol has {_FOLDS}" * (len(folds) < _FOLDS)
        + f". {content['missed']} of {content['pairs']} pairs lack a usable face, and never match."
    )
    table.notes += [_STAR] * any(row["trained_against"] for row in content["rows"].values())
    return table


def _table(key: str, content: dict[str, Any], results: Results) -> Table:
    columns, digits = list(results["probes"]), content["digits"]
    extremes = ["max", "min"] if key.startswith("similarity") else []

    def text(cell: dict[str, Any] | None) -> str:
        if not cell:
            return "-"
        bounds = ", ".join(f"{bound:.{digits}f}" for bound in cell["interval"] or ())
        return f"{cell['mean']:.{digits}f}" + f" [{bounds}]" * bool(bounds)

    counted = next(iter(content["rows"].values()))["by_yaw"]
    header = [f"{column} (n={counted.get(column, {}).get('count', 0)})" for column in columns]
    table = Table(content["title"], [["", *header, *extremes]])
    for name, row in content["rows"].items():
        cells = [text(row["by_yaw"].get(column)) for column in columns]
        cells += [f"{row['by_yaw'][ALL][extreme]:.{digits}f}" for extreme in extremes]
        table.lines.append([name + " *" * row["trained_against"], *cells])
    if any(row["trained_against"] for row in content["rows"].values()):
        table.notes.append(_STAR)
    if extremes:
        table.notes.append(
            "Pairwise-GAN's similarity is a commercial service's, and does not compare."
        )
    for name, row in results["paper"].items() if key.startswith("rank1") else ():
        cells = [f"{row[column]:.2f}" if column in row else "-" for column in columns]
        table.lines.append([f"the paper's: {name}", *cells])
    return table


def as_text(results: Results) -> str:
    lines = list(overview(results))
    for table in tables(results):
        first, *widths = (max(map(len, column)) for column in zip(*table.lines, strict=True))
        lines += ["", table.title]
        for name, *cells in table.lines:
            lines.append(
                "   ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)])
            )
        lines += table.notes
    return "\n".join(lines)


def as_html(results: Results, evaluator: Evaluator) -> str:
    rows = np.sort(np.random.default_rng(0).permutation(evaluator.probes)[:_PICTURED])
    views = next(evaluator.views(rows))
    columns = {
        **views.candidates,
        "true frontal" if evaluator.dataset.has_pixel_targets else "gallery": views.truths,
    }
    pictures = [
        (evaluator.dataset.photos[row], [_data_url(column[number]) for column in columns.values()])
        for number, row in enumerate(rows)
    ]
    source = importlib.resources.files(__package__).joinpath("report.html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True).render(
        overview=overview(results), tables=tables(results), columns=columns, pictures=pictures
    )


def _data_url(image: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(images.encode_png(image)).decode()

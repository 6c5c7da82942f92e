"""Builds the rows of the tables that several reports share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from recordsmith.text import Json, counted, printable, shortened

if TYPE_CHECKING:
    from recordsmith.verifying.report import Report

Rows = list[list[str]]
_SIZES = {"small": "under 32²", "medium": "under 96²", "large": "larger"}
_LONGEST_LIST = 8
_BARS = "·▁▂▃▄▅▆▇█"
_STATISTICS = ("min", "max", "mean", "std")


class ClassRow(NamedTuple):
    label: int
    name: str
    total: int
    cells: list[str]
    """There is one cell for each split."""


class Table(NamedTuple):
    title: str
    rows: Rows
    """The first row is the header."""
    numeric_columns: Sequence[int] = ()


def class_title(report: "Report") -> str:
    unit, count = _unit(report), counted(len(report.classes), "class")
    return f"{unit.capitalize()} of {count}" if unit else count


def class_rows(report: "Report") -> list[ClassRow]:
    """Return a row for each class, with its number of records, boxes or pixels."""
    unit, rows = _unit(report), []
    annotated = [*report._details["boxes"].values(), *report._details["masks"].values()]
    for place, (label, name, _) in enumerate(report.classes):
        counts = [split["classes"][place][unit] for split in annotated]
        counts = counts or [split.classes[place].records for split in report.splits.values()]
        if unit == "pixels":
            cells = [*map(_with_share, counts, annotated)]
        else:
            cells = [f"{count:,}" for count in counts]
        rows.append(ClassRow(label, name or "", sum(counts), cells))
    return rows


def _unit(report: "Report") -> str | None:
    return "boxes" if report._details["boxes"] else "pixels" if report._details["masks"] else None


def statistics(report: "Report", *, with_bars: bool = True) -> list[Table]:
    """Return the tables that follow the classes in every report, as far as they have rows."""
    details = report._details
    found = (
        Table("Boxes", _box_rows(details["boxes"]), range(1, 4)),
        Table("Box sizes, in pixels", _box_size_rows(details["boxes"]), range(1, 6)),
        Table("Masks", _mask_rows(details["masks"]), range(1, 4)),
        Table("Records, by their number of labels", _label_counts(details["labels_per_record"])),
        Table("Targets", _target_rows(details["targets"], with_bars=with_bars), range(2, 6)),
        Table("Pixels, by channel", _pixel_rows(report)),
    )
    return [table for table in found if len(table.rows) > 1]


def _label_counts(by_split: Json) -> Rows:
    longest = max(map(len, by_split.values()), default=0) - 1
    shown = range(min(longest, _LONGEST_LIST) + 1)
    rows = [["", *(f"{n} or more" if n == _LONGEST_LIST < longest else str(n) for n in shown)]]
    for split, counts in by_split.items():
        parts = (counts[n:] if n == _LONGEST_LIST else counts[n : n + 1] for n in shown)
        rows.append([split, *(f"{sum(part):,}" for part in parts)])
    return rows


def _target_rows(targets: list[Json], *, with_bars: bool) -> Rows:
    rows = [["", "", *_STATISTICS, "histogram"]]
    for target in targets:
        for place, (split, facts) in enumerate(target["splits"].items()):
            name = "" if place else shortened(printable(target["name"]), 32)
            figures = (f"{facts[key]:,.5g}" for key in _STATISTICS)
            rows.append([name, split, *figures, _bars(facts["histogram"])])
    return [row if with_bars else row[:-1] for row in rows]


def _bars(counts: list[int]) -> str:
    return "".join(_BARS[math.ceil(count * (len(_BARS) - 1) / max(counts))] for count in counts)


def _box_rows(splits: Json) -> Rows:
    keys = ("boxes", "images_without_boxes", "most_in_an_image")
    rows = ([name, *(f"{split[key]:,}" for key in keys)] for name, split in splits.items())
    return [["", *(key.replace("_", " ") for key in keys)], *rows]


def _box_size_rows(splits: Json) -> Rows:
    rows = (
        [name, _spread(split["width"]), _spread(split["height"])]
        + [f"{split[size]:,}" for size in _SIZES]
        for name, split in splits.items()
        if split["width"]
    )
    return [["", "width (median)", "height (median)", *_SIZES.values()], *rows]


def _spread(sides: Json) -> str:
    return "{min:,.0f} to {max:,.0f} ({median:,.0f})".format(**sides)


def _mask_rows(splits: Json) -> Rows:
    rows = (
        [name, f"{split['masks']:,}", f"{split['pixels']:,}", _with_share(split["ignored"], split)]
        for name, split in splits.items()
    )
    return [["", "masks", "pixels", "ignored"], *rows]


def _with_share(pixels: int, split: Json) -> str:
    return f"{pixels:,} ({pixels / split['pixels']:.1%})" if pixels else "0"


def _pixel_rows(report: "Report") -> Rows:
    def cell(values: Sequence[float], format: str) -> str:
        return " ".join(f"{value:{format}}" for value in values[:8])

    rows = [
        [name, cell(p.mean, ".4f"), cell(p.std, ".4f"), cell(p.min, ".3g"), cell(p.max, ".3g")]
        for name, split in report.splits.items()
        if (p := split.pixels)
    ]
    return [["", "mean", "std", "min", "max"], *rows]


def annotation_rows(sample: Json) -> Rows:
    """Return the table of one record's boxes or mask, which `inspect` shows below its features."""
    if boxes := sample.get("boxes"):
        rows = (
            [str(n), _class(box), *(f"{side:.4f}" for side in box["box"])]
            for n, box in enumerate(boxes)
        )
        return [["box", "class", "ymin", "xmin", "ymax", "xmax"], *rows]
    if mask := sample.get("mask"):
        whole = {"pixels": mask["shape"][0] * mask["shape"][1]}
        counts = [(_class(row), row["pixels"]) for row in mask["classes"]]
        counts += [("ignored", mask["ignored"])] if mask["ignored"] else []
        return [["in the mask", "pixels"], *([name, _with_share(n, whole)] for name, n in counts)]
    return []


def _class(row: Json) -> str:
    words = (str(row[key]) for key in ("label", "name") if row[key] is not None)
    return shortened(printable(" ".join(words)), 40)


def feature_rows(features: Json, records: int | None) -> Rows:
    """Return each feature's name, type and sizes. `records` is how many were looked at."""
    rows = []
    for name, facts in features.items():
        parts = [] if facts["values"] in (None, [1, 1]) else [f"{_span(facts['values'])} values"]
        parts += [f"{_span(facts['bytes'])} bytes"] if facts["bytes"] else []
        parts += [_span(facts["range"])] if facts["range"] else []
        is_varied = facts["range"] and facts["range"][0] != facts["range"][1]
        if is_varied and facts["mean"] is not None:
            parts.append(f"mean {_number(facts['mean'])}")
        parts += [f"{facts['nan']:,} NaN"] if facts["nan"] else []
        if records and facts["present"] < records:
            parts.append(f"in {facts['present']:,} of {records:,} records")
        rows.append([name, facts["kind"] or "empty", "; ".join(parts)])
    return rows


def _span(bounds: Sequence[float | None]) -> str:
    words = ["∞" if n is None else _number(n) for n in bounds]
    return words[0] if words[0] == words[1] else " to ".join(words)


def _number(value: float) -> str:
    is_whole = isinstance(value, int) or 1e4 <= abs(value) < 1e15
    return f"{round(value):,}" if is_whole else f"{value:,.4g}"

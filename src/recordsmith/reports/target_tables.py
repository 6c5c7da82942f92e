"""The tables of classes, of label lists and of numbers that several reports share."""

from typing import TYPE_CHECKING, NamedTuple

from recordsmith.reports.annotation_tables import with_share
from recordsmith.text import counted, printable, shortened

if TYPE_CHECKING:
    from recordsmith.verifying.report import Report

_LONGEST_LIST = 8
_BARS = "·▁▂▃▄▅▆▇█"
_STATISTICS = ("min", "max", "mean", "std")


class ClassRow(NamedTuple):
    label: int
    name: str
    total: int
    cells: list[str]
    """One for each split."""


def class_title(report: "Report") -> str:
    unit, count = _unit(report), counted(len(report.classes), "class")
    return f"{unit.capitalize()} of {count}" if unit else count


def classes(report: "Report") -> list[ClassRow]:
    """Of the records, the boxes or the pixels of each."""
    unit, rows = _unit(report), []
    annotated = [*report._details["boxes"].values(), *report._details["masks"].values()]
    for place, (label, name, _) in enumerate(report.classes):
        counts = [split["classes"][place][unit] for split in annotated]
        counts = counts or [split.classes[place].records for split in report.splits.values()]
        cells = (
            map(with_share, counts, annotated) if unit == "pixels" else map("{:,}".format, counts)
        )
        rows.append(ClassRow(label, name or "", sum(counts), [*cells]))
    return rows


def _unit(report: "Report") -> str | None:
    return "boxes" if report._details["boxes"] else "pixels" if report._details["masks"] else None


def lengths(report: "Report") -> list[list[str]]:
    """A header, a row for each split, and a column for each number of labels."""
    by_split = report._details["labels_per_record"]
    longest = max(map(len, by_split.values()), default=0) - 1
    shown = range(min(longest, _LONGEST_LIST) + 1)
    rows = [["", *(f"{n} or more" if n == _LONGEST_LIST < longest else str(n) for n in shown)]]
    for split, counts in by_split.items():
        parts = (counts[n:] if n == _LONGEST_LIST else counts[n : n + 1] for n in shown)
        rows.append([split, *(f"{sum(part):,}" for part in parts)])
    return rows if by_split else []


def numbers(report: "Report", *, with_bars: bool = True) -> list[list[str]]:
    """A header, and a row for each target and split."""
    rows = [["", "", *_STATISTICS, "histogram"]]
    for target in report._details["targets"]:
        for place, (split, facts) in enumerate(target["splits"].items()):
            name = "" if place else shortened(printable(target["name"]), 32)
            figures = (f"{facts[key]:,.5g}" for key in _STATISTICS)
            rows.append([name, split, *figures, _bars(facts["histogram"])])
    return [row if with_bars else row[:-1] for row in rows] if len(rows) > 1 else []


def _bars(counts: list[int]) -> str:
    return "".join(_BARS[-(-count * (len(_BARS) - 1) // max(counts))] for count in counts)

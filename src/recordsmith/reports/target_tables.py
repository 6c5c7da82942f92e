"""The tables of label lists and of numbers that several reports share. Each has a header."""

from typing import TYPE_CHECKING

from recordsmith.text import printable, shortened

if TYPE_CHECKING:
    from recordsmith.verifying.report import Report

_LONGEST_LIST = 8
_BARS = "·▁▂▃▄▅▆▇█"
_STATISTICS = ("min", "max", "mean", "std")


def lengths(report: "Report") -> list[list[str]]:
    """A row for each split, and a column for each number of labels."""
    by_split = report._details["labels_per_record"]
    longest = max(map(len, by_split.values()), default=0) - 1
    shown = range(min(longest, _LONGEST_LIST) + 1)
    rows = [["", *(f"{n} or more" if n == _LONGEST_LIST < longest else str(n) for n in shown)]]
    for split, counts in by_split.items():
        parts = (counts[n:] if n == _LONGEST_LIST else counts[n : n + 1] for n in shown)
        rows.append([split, *(f"{sum(part):,}" for part in parts)])
    return rows if by_split else []


def numbers(report: "Report", *, with_bars: bool = True) -> list[list[str]]:
    """A row for each target and split."""
    rows = [["", "", *_STATISTICS, "histogram"]]
    for target in report._details["targets"]:
        for place, (split, facts) in enumerate(target["splits"].items()):
            name = "" if place else shortened(printable(target["name"]), 32)
            figures = (f"{facts[key]:,.5g}" for key in _STATISTICS)
            rows.append([name, split, *figures, _bars(facts["histogram"])])
    return [row if with_bars else row[:-1] for row in rows] if len(rows) > 1 else []


def _bars(counts: list[int]) -> str:
    return "".join(_BARS[-(-count * (len(_BARS) - 1) // max(counts))] for count in counts)

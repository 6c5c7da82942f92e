"""Resolves names of the form FILE#N, which stand for one record of a source."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from recordsmith import storage
from recordsmith.errors import DataError
from recordsmith.packing.excluding.name_list import NameList
from recordsmith.sources.source import Source
from recordsmith.text import printable, redacted


def by_place(source: Source, names: NameList, cells: Iterable[str]) -> dict[str, list[int]]:
    """Return the items of those cells that name records by their places.

    A name that several records share means only the ones at the places that the findings give.
    """
    files = _Files({path: span for one in source.records for path, span in one.paths.items()})
    uses, placed = Counter(map(printable, source.names())), {}
    for cell in cells:
        name = cell.strip().removeprefix("'")
        is_shared = uses[name] > 1 and cell in names.places
        found = [*map(files.number, names.places[cell] if is_shared else [name])]
        if None not in found:
            placed[cell] = [number for number in found if number is not None]
        elif is_shared:
            raise DataError(
                f"{names.where}, line {names.lines[cell]}: {uses[name]:,} records are called "
                f"{name}, and the columns file and record name none of them",
                advice="Run verify --findings on this SOURCE, and give that file.",
            )
    return placed


def cells_about(paths: Iterable[str], names: NameList) -> set[str]:
    """Return the cells of findings whose records lie in one of these files."""
    files = _Files(dict.fromkeys(paths, range(sys.maxsize)))
    return {
        cell
        for cell, places in names.places.items()
        if any(files.number(place) is not None for place in places)
    }


class _Files:
    def __init__(self, spans: Mapping[str, range]) -> None:
        self._spans = {redacted(path): span for path, span in spans.items()}
        self._known: dict[str, range] = {}

    def number(self, place: str) -> int | None:
        match = re.fullmatch(r"'?(.+)#([0-9]{1,18})", place.strip())
        if not match:
            return None
        if match[1] not in self._known:
            self._known[match[1]] = self._span(match[1])
        span, record = self._known[match[1]], int(match[2])
        return span[record] if record < len(span) else None

    def _span(self, path: str) -> range:
        """Return a file's items. The end of its path will do, as `verify` may run elsewhere."""
        if "://" in path:
            return self._spans.get(path, range(0))
        if (whole := storage.absolute(path)) in self._spans:
            return self._spans[whole]
        if storage.info(path):  # It is a file of another dataset.
            return range(0)
        end = _parts(path)
        fitting = [span for own, span in self._spans.items() if _parts(own)[-len(end) :] == end]
        return fitting[0] if len(fitting) == 1 else range(0)


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in PurePosixPath(path.replace("\\", "/")).parts if part != "..")

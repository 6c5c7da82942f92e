"""Names of the form FILE#N, which stand for one record of a source."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from recordsmith import storage
from recordsmith.errors import DataError
from recordsmith.packing.excluding.name_list import NameList
from recordsmith.sources.source import Source
from recordsmith.text import printable, redacted


def by_place(source: Source, lists: Sequence[NameList]) -> tuple[np.ndarray, list[NameList]]:
    """The items that the lists name by their places, and the lists without those names.

    A name that several records share means only the ones at the places that the findings give.
    """
    files = _Files({path: span for one in source.records for path, span in one.paths.items()})
    uses, numbers, rest = Counter(map(printable, source.names())), set[int](), []
    for names in lists:
        lines = {}
        for cell, line in names.lines.items():
            name = cell.strip().removeprefix("'")
            is_shared = uses[name] > 1 and cell in names.places
            found = [*map(files.number, names.places[cell] if is_shared else [name])]
            if is_shared and None in found:
                raise DataError(
                    f"{names.where}, line {line}: {uses[name]:,} records are called {name}, and "
                    "the columns file and record name none of them",
                    advice="Run verify --findings on this SOURCE, and give that file.",
                )
            if None in found:
                lines[cell] = line
            numbers.update(number for number in found if number is not None)
        rest.append(names._replace(lines=lines))
    return np.array(sorted(numbers), np.int64), rest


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
        """`verify` may have run in another folder, so the end of a path is enough."""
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

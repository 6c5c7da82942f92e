"""Parses a class file: a name a line, perhaps under a header, perhaps with its number."""

import re
from collections.abc import Collection
from typing import NamedTuple

TFDS_NAME = "label.labels.txt"
"""Programs write this file, so each of its lines is a name exactly as it stands."""

_ID = r"((class|label|category)[ _]?)?(id|index)"
_HEADER = (
    rf"({_ID}[,;\s]+)?((class|label|category)[ _]?(names?)?|names?|classes|labels|categories)"
    rf"([,;\s]+{_ID})?|{_ID}[,;\s]+\w+name"
)
_HEADER_OR_CLASS = ("name", "label", "category")
_HEADER_WITHIN = 3
_NUMBERED = r"([0-9]{1,9})\s*[:,;\s]\s*(\S.*)"
_NUMBER_LAST = r"(.*[^\s:,;])[\s:,;]+([0-9]{1,9})"


class ClassLine(NamedTuple):
    line: int
    label: int
    name: str


def parse_class_file(
    text: str, path: str, known: Collection[str] = (), stored: Collection[int] = ()
) -> list[ClassLine]:
    """Return the classes in label order. Names can repeat, as ImageNet's 'crane' does.

    What the data itself holds settles doubtful lines: the class names `known`, and the labels
    `stored`.
    """
    is_verbatim = path.endswith(TFDS_NAME)
    cells = map(str.strip if is_verbatim else _cell, re.split(r"\r\n|\r|\n", text))
    lines = _as_known({line: cell for line, cell in enumerate(cells, 1) if cell}, known)
    if is_verbatim:
        return _counted(lines)
    first = _first_class([*lines.values()], known, stored)
    lines = dict([*lines.items()][first:])
    if any(name in known for name in lines.values()):
        return _counted(lines)
    return _numbered(lines, known, stored) or _number_last(lines, known, stored) or _counted(lines)


def has_doubtful_header(text: str) -> bool:
    """Return whether the first line could be either a header or a class."""
    return next(filter(None, map(_cell, text.splitlines())), "").lower() in _HEADER_OR_CLASS


def _cell(line: str) -> str:
    """Strip the separators and quotes that a spreadsheet adds to a single column."""
    cell = re.sub(r"^[\s,;]+|[\s,;]+$", "", line)
    if len(cell) >= 2 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('""', '"').strip()
    return "" if re.fullmatch("sep=.?", cell) else cell


def _as_known(lines: dict[int, str], known: Collection[str]) -> dict[int, str]:
    """Respell each name as the known class from which it differs only in white space."""
    unlisted = {tuple(name.split()): name for name in sorted(set(known) - set(lines.values()))}
    return {
        line: name if name in known else unlisted.pop(tuple(name.split()), name)
        for line, name in lines.items()
    }


def _first_class(cells: list[str], known: Collection[str], stored: Collection[int]) -> int:
    """Return the index of the first cell that is neither a header nor a title above one."""
    of_known = (place for place, cell in enumerate(cells) if cell in known)
    latest = next(of_known, min(_HEADER_WITHIN, len(cells) - 1))
    for place in reversed(range(latest)):
        word = cells[place].lower()
        # The fields of a form are classes too: 'date', 'name', 'total'.
        is_class = word in _HEADER_OR_CLASS and not known and (place or len(cells) == len(stored))
        if re.fullmatch(_HEADER, word) and not is_class:
            return place + 1
    return 0


def _counted(lines: dict[int, str]) -> list[ClassLine]:
    return [ClassLine(line, label, name) for label, (line, name) in enumerate(lines.items())]


def _numbered(
    lines: dict[int, str], known: Collection[str], stored: Collection[int]
) -> list[ClassLine]:
    """Parse lines such as '0:daisy' or '0 daisy'; return none if the numbers are not labels."""
    matches = {line: m for line, cell in lines.items() if (m := re.fullmatch(_NUMBERED, cell))}
    names = _as_known({line: _cell(match[2]) for line, match in matches.items()}, known)
    rows = [ClassLine(line, int(match[1]), names[line]) for line, match in matches.items()]
    labels = {row.label for row in rows}
    are_labels = len(labels) == len(lines) >= max(labels, default=0) and labels >= set(stored)
    units = {row.name.removesuffix("s") for row in rows}
    has_colons = any(re.match(r"[0-9]+:", cell) for cell in lines.values())
    are_amounts = len(rows) > 1 and len(units) == 1 and not has_colons  # '1 star', '2 stars'
    return sorted(rows, key=lambda row: row.label) if are_labels and not are_amounts else []


def _number_last(
    lines: dict[int, str], known: Collection[str], stored: Collection[int]
) -> list[ClassLine]:
    """Parse lines such as 'daisy 0'; return none unless the numbers are certainly labels."""
    matches = {line: m for line, cell in lines.items() if (m := re.fullmatch(_NUMBER_LAST, cell))}
    names = _as_known({line: _cell(match[1]) for line, match in matches.items()}, known)
    if len(lines) < 2 or len(set(names.values())) < len(lines):  # 'grade 0', 'grade 1'
        return []
    rows = [ClassLine(line, int(match[2]), names[line]) for line, match in matches.items()]
    labels = sorted(row.label for row in rows)
    is_borne_out = bool(stored) or not set(known).isdisjoint(names.values())
    first = 1 if labels[0] == 1 and is_borne_out else 0
    are_labels = labels == [*range(first, first + len(rows))] and set(stored) <= set(labels)
    return sorted(rows, key=lambda row: row.label) if are_labels else []

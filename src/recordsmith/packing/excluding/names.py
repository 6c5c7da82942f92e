"""Leaving out the images that a list names, and no others."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from recordsmith.dataset.findings_file import guarded
from recordsmith.errors import DataError
from recordsmith.packing.excluding.name_list import NameList
from recordsmith.packing.excluding.record_places import by_place
from recordsmith.sources.classes import nfc
from recordsmith.sources.source import Source
from recordsmith.text import counted, listed, printable

EXCLUDED = "excluded"
_LISTED = 20


def exclude(source: Source, lists: Sequence[NameList]) -> Source:
    if not any(names.lines for names in lists):
        return source
    placed = np.empty(0, np.int64)
    if source.records:
        placed, lists = by_place(source, lists)
    candidates = _candidates(source, (cell for names in lists for cell in names.lines))
    named, warnings = set[str](), []
    for names in lists:
        meant = {cell: _meant(cell, candidates[_key(cell)], names) for cell in names.lines}
        named.update(filter(None, meant.values()))
        if unmatched := [cell for cell, name in meant.items() if name is None]:
            warnings.append(
                f"{names.where} has {counted(len(unmatched), 'name')} matching no image: "
                f"{listed(unmatched, _LISTED)}. A name is relative to SOURCE, "
                f"as in {next(source.names())}"
            )
    if len(placed):
        source = source.without(placed, EXCLUDED)
    return source.without_names(named, EXCLUDED).with_warnings(*warnings)


def _candidates(source: Source, cells: Iterable[str]) -> dict[str, set[str]]:
    """The names that are at all like the cells, by their key."""
    keys, candidates = set(map(_key, cells)), defaultdict(set)
    for name in chain(source.names(), (name for name, _ in source.rejected)):
        if (key := _key(name)) in keys:
            candidates[key].add(name)
    return candidates


def _meant(cell: str, candidates: set[str], names: NameList) -> str | None:
    """The name that the cell spells, perhaps with the apostrophe that guards it in a spreadsheet.

    Only if there is none is the cell tidied.
    """
    if cell in candidates and not names.is_findings:
        return cell
    exact = [n for n in candidates if cell in (n, printable(n), guarded(n))]
    found = exact or [n for n in candidates if _tidy(cell) in (nfc(n), nfc(guarded(n)))]
    if len(found) > 1:
        raise DataError(
            f"{names.where}, line {names.lines[cell]}: {printable(cell)} could mean "
            + " or ".join(map(ascii, sorted(found))),
            advice="Delete the line, and give the exact name in a plain list, "
            "with a second --exclude.",
        )
    return found[0] if found else None


def _tidy(cell: str) -> str:
    """Without what an editor, a spreadsheet or another system adds to a name."""
    cell = cell.strip().rstrip(",;")
    if quoted := re.fullmatch('"(.*)"', cell):
        cell = quoted[1].replace('""', '"')
    return nfc(cell).replace("\\", "/").removeprefix("./")


def _key(name: str) -> str:
    """The same for all the ways to spell a name, and for few other names. \\x09 is a tab."""
    return re.sub(r"\W|x09", "", printable(nfc(name)))

"""Matches each line of a list to the image's name that it spells."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from recordsmith.errors import DataError
from recordsmith.packing.excluding.name_list import NameList
from recordsmith.text import guarded, nfc, printable


def spelled_names(cells: Collection[str], names: Iterable[str], file: NameList) -> dict[str, str]:
    """Return the name that each of the file's cells stands for, where there is one."""
    keys, candidates = set(map(_key, cells)), defaultdict(set)
    for name in names if keys else ():
        if (key := _key(name)) in keys:
            candidates[key].add(name)
    meant = {cell: _meant(cell, candidates[_key(cell)], file) for cell in cells}
    return {cell: name for cell, name in meant.items() if name is not None}


def _meant(cell: str, candidates: set[str], names: NameList) -> str | None:
    """Return the name that a cell spells, perhaps with a spreadsheet's guarding apostrophe.

    The cell is tidied only if it spells no name exactly.
    """
    if cell in candidates and not names.is_findings:
        return cell
    exact = [n for n in candidates if cell in (n, printable(n), guarded(n))]
    found = exact or [n for n in candidates if tidy(cell) in (nfc(n), nfc(guarded(n)))]
    if len(found) > 1:
        raise DataError(
            f"{names.where}, line {names.lines[cell]}: {printable(cell)} could mean "
            + " or ".join(map(ascii, sorted(found))),
            advice="Delete the line, and give the exact name in a plain list, "
            "with a second --exclude.",
        )
    return found[0] if found else None


def tidy(cell: str) -> str:
    """Remove what an editor, a spreadsheet or another system adds to a name."""
    cell = cell.strip().rstrip(",;")
    if quoted := re.fullmatch('"(.*)"', cell):
        cell = quoted[1].replace('""', '"')
    return nfc(cell).replace("\\", "/").removeprefix("./")


def _key(name: str) -> str:
    """Return a key that all spellings of a name share, and few other names. \\x09 is a tab."""
    return re.sub(r"\W|x09", "", printable(nfc(name)))

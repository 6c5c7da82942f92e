"""Reads a file for --exclude, findings or one name a line, and finds the names that it spells."""

import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from recordsmith.dataset.manifest import EXCLUDED
from recordsmith.errors import DataError
from recordsmith.findings_file import KEEP, decoded, file_content, find_header, saved_rows
from recordsmith.text import guarded, nfc, printable


class NameList(NamedTuple):
    where: str
    lines: dict[str, int]
    """This maps each name to leave out, as the file spells it, to its first line."""
    is_findings: bool
    places: Mapping[str, set[str]] = {}
    """A findings file also gives the FILE#N of each name."""
    kept: tuple[str, ...] = ()
    """Rows with these names have the decision keep."""
    earlier: frozenset[str] = frozenset()
    """`verify` listed these names only because an earlier pack had excluded them."""
    twins: frozenset[str] = frozenset()
    """These copies are to stay in place of those that are left out."""


def load_names(path: str, encoding: str | None) -> NameList:
    return parse_name_list(file_content("--exclude", path), path, encoding)


def parse_name_list(content: bytes, where: str, encoding: str | None = None) -> NameList:
    text = decoded(content, where, encoding)
    header = find_header(text, where)
    is_findings = header is not None and len(header.cells) > 1
    if header and is_findings:
        rows = saved_rows(text, header, where)
    else:
        numbered = enumerate(io.StringIO(text, newline=None), 1)
        title = header.line if header else None
        rows = ((n, {"source": name.removesuffix("\n")}) for n, name in numbered if n != title)
    lines: dict[str, int] = {}
    places: dict[str, set[str]] = {}
    kept: dict[str, None] = {}
    earlier, twins = set[str](), set[str]()
    for line, cells in rows:
        name = cells.get("source", "")
        if not name.strip().strip('",;'):  # A spreadsheet writes an empty row as "" or ;;
            continue
        if cells.get("decision") == KEEP:
            kept[name] = None
            continue
        lines.setdefault(name, line)
        if cells.get("rule") == EXCLUDED:
            earlier.add(name)
        if cells.get("twin"):
            twins.add(cells["twin"])
        if cells.get("file") and cells.get("record"):
            places.setdefault(name, set()).add(f"{cells['file']}#{cells['record']}")
    return NameList(
        where, lines, is_findings, places, tuple(kept), frozenset(earlier), frozenset(twins)
    )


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

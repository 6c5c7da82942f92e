"""Reads a file for --exclude: findings as a spreadsheet saved them, or one name a line."""

import io
from collections.abc import Mapping
from typing import NamedTuple

from recordsmith.dataset.manifest import EXCLUDED
from recordsmith.findings_file import KEEP, decoded, file_content, find_header, saved_rows


class NameList(NamedTuple):
    where: str
    lines: dict[str, int]
    """This maps each name to leave out, as the file spells it, to its first line."""
    is_findings: bool
    places: Mapping[str, set[str]] = {}
    """This has the FILE#N of each name, where a findings file gives that too."""
    kept: tuple[str, ...] = ()
    """These are the names in rows whose decision is keep."""
    earlier: frozenset[str] = frozenset()
    """These are the names that `verify` listed only because an earlier pack had excluded them."""
    twins: frozenset[str] = frozenset()
    """The names of the copies that are to stay in place of those left out."""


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

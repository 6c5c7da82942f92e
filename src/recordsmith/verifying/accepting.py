"""Reads the findings files of --accept, and finds the violations that their decisions settle."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.findings_file import COLUMNS, DROP, KEEP, FindingRow, unguarded
from recordsmith.dataset.manifest import EXCLUDED
from recordsmith.dataset.reading import Place
from recordsmith.decisions import decoded, file_content, find_header, saved_rows
from recordsmith.errors import DataError, UsageError
from recordsmith.text import printable, redacted
from recordsmith.verifying.cases import (
    Case,
    Sources,
    cases_of_one_picture,
    distinct_rows,
    joined,
    remedy_of,
)
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Remedy, Violation
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules import can_be_accepted
from recordsmith.verifying.rules.leaks import reason_of_split, split_priority


def accepted_rows(options: VerifyOptions) -> list[FindingRow]:
    """Read the files of --accept, and refuse a --findings that would erase other decisions."""
    paths = options.accept_files
    target = storage.locate(options.findings) if options.findings else None
    if target and storage.absolute(target) not in map(storage.absolute, paths):
        _refuse_to_erase_decisions(target)
    elif target and not storage.info(target):  # So the first round has the command of all others.
        paths = [path for path in paths if storage.absolute(path) != storage.absolute(target)]
    return [*dict.fromkeys(row for path in paths for row in _rows(path))]


def _refuse_to_erase_decisions(path: str) -> None:
    entry = storage.info(path)
    rows = _rows(path) if entry and entry.kind == "file" else []
    if any(row.decision and (row.rule, row.decision) != (EXCLUDED, DROP) for row in rows):
        raise UsageError(
            f"--findings would erase the decisions in {path}",
            advice=f"Add --accept {path} to keep them, or choose another name.",
        )


def _rows(path: str) -> list[FindingRow]:
    text = decoded(file_content("--accept", path), path)
    header = find_header(text, path)
    if not text.strip():
        return []
    if header is None or len(header.cells) < 2:
        raise DataError(
            f"{path} is no findings file, since it has no header with 'source' and 'decision'",
            advice="Give --accept a file that --findings wrote, or that the HTML report saved.",
        )
    rows = (_row(cells) for _, cells in saved_rows(text, header, path))
    return [row for row in rows if row.source.strip('",; ') or row.decision == KEEP]


def _row(cells: dict[str, str]) -> FindingRow:
    texts = {unguarded(title): unguarded(cell) for title, cell in cells.items()}
    notes = tuple((title, text) for title, text in texts.items() if title not in COLUMNS)
    row = FindingRow._make([*(texts.get(title, "") for title in COLUMNS), notes])
    return row._replace(rule=row.rule.strip().lower())


def name_key(name: str) -> str:
    """Return the same text for all the ways in which a spreadsheet may spell a name."""
    return unicodedata.normalize("NFC", printable(name)).strip().lstrip("'").replace("\\", "/")


class _Kept:
    """The rows whose decision is keep. A row without a rule holds for every rule."""

    def __init__(self, rows: Iterable[FindingRow]) -> None:
        rows = [row for row in rows if row.decision == KEEP]
        named = [(r.rule, name_key(r.source), name_key(r.twin)) for r in rows if r.source.strip()]
        self._messages = {(r.rule, name_key(r.message)) for r in rows if not r.source.strip()}
        self._rows = set(named)
        self._sources = {(rule, source) for rule, source, _ in named}
        self._groups = joined((source, twin) for _, source, twin in named if twin)
        self.names = {name for _, source, twin in named for name in (source, twin)}

    def covers(self, violation: Violation, name: Callable[[Place], str]) -> bool:
        if not can_be_accepted(violation):
            return False
        rule, (removed, twin, _) = violation.rule, remedy_of(violation)
        if removed:
            return all(self._stays(rule, name(one), name(twin) if twin else "") for one in removed)
        if len(violation.places) > 1:
            one, other = map(name, violation.places[:2])
            return self._stays(rule, one, other) or self._stays(rule, other, one)
        return (rule, name_key(redacted(violation.message))) in self._messages

    def _stays(self, rule: str, source: str, twin: str) -> bool:
        """Return whether the record was kept beside this twin, since a new copy needs a
        new look.
        """
        are_joined = source in self._groups and self._groups[source] == self._groups.get(twin)
        return any(
            (some, source, "") in self._rows
            or (some, twin, source) in self._rows
            or ((some, source) in self._sources and (are_joined or not twin))
            for some in (rule, "")
        )


def sort_out(
    violations: Sequence[Violation],
    rows: Sequence[FindingRow],
    evidence: Evidence,
    options: VerifyOptions,
) -> tuple[list[Violation], list[Violation]]:
    """Return the violations that are still findings, and those that the rows accept."""
    kept, acceptable = _Kept(rows), filter(can_be_accepted, violations)
    places = (p for v in acceptable for p in (*v.places, *remedy_of(v).remove, remedy_of(v).keep))
    sources = Sources(filter(None, places), evidence.schema, options)

    def name(place: Place) -> str:
        by_place = name_key(place.name)
        return by_place if by_place in kept.names else name_key(sources.name(place))

    standing: list[Violation] = []
    reviewed: list[Violation] = []
    for violation in violations:
        (reviewed if kept.covers(violation, name) else standing).append(violation)
    removed = {place for violation in standing for place in remedy_of(violation).remove}
    return [_with_remedy(violation, removed, evidence) for violation in standing], reviewed


def _with_remedy(violation: Violation, removed: set[Place], evidence: Evidence) -> Violation:
    """Give a remedy to a pair that had none because one of the two was to go, but was then kept."""
    if len(violation.places) != 2 or removed.intersection(violation.places):
        return violation
    if remedy_of(violation).remove:
        return violation
    goes, stays = sorted(violation.places, key=lambda p: split_priority(p.file.split, evidence))
    return violation._replace(remedy=Remedy((goes,), stays, reason_of_split(stays.file.split)))


def with_exclusions(
    rows: Sequence[FindingRow], datasets: Iterable[DatasetFiles]
) -> list[FindingRow]:
    """Add a row for each image that pack excluded, which the next pack would otherwise let in."""
    known = {name_key(row.source) for row in rows}
    left_out = (one for d in datasets if d.manifest for one in d.manifest.left_out)
    sources = dict.fromkeys(source for source, reason in left_out if reason == EXCLUDED)
    row = FindingRow(EXCLUDED, "warning", message="an earlier pack left it out", decision=DROP)
    return [*rows, *(row._replace(source=s) for s in sources if name_key(s) not in known)]


def with_new_cases(rows: Sequence[FindingRow], cases: Sequence[Case]) -> list[FindingRow]:
    """Return the earlier rows, followed by those of the cases that they do not decide.

    Where a user has dropped another copy than the proposed one, a new row would drop both.
    """
    known = {_identity(row) for row in rows}
    dropped = {(row.rule, name_key(row.source)) for row in rows if row.decision != KEEP}
    going = {source for _, source in dropped}
    decided = set()
    for group in cases_of_one_picture(cases):
        sources = {name_key(case.row.source) for case in group}
        for case in group:
            is_dropped = (case.row.rule, name_key(case.row.source)) in dropped
            if is_dropped or going & ({name_key(case.row.twin)} if case.twin else sources):
                decided.add(case.row)
    new = distinct_rows(case for case in cases if case.row not in decided)
    return [*rows, *(row for row in new if _identity(row) not in known)]


def _identity(row: FindingRow) -> tuple[str, str, str]:
    return row.rule, name_key(row.source), name_key(row.twin if row.source else row.message)

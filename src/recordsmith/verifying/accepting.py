"""Reads the findings files of --accept, and finds the violations that their decisions settle."""

from collections.abc import Callable, Iterable, Sequence

from recordsmith import storage
from recordsmith.dataset.manifest import EXCLUDED
from recordsmith.dataset.reading import Place
from recordsmith.errors import UsageError
from recordsmith.findings_file import (
    DROP,
    FindingRow,
    begins_like_findings,
    findings_file,
    read_findings,
)
from recordsmith.text import nfc, printable, redacted
from recordsmith.verifying.cases import (
    Case,
    cases_of_one_picture,
    distinct_rows,
    joined,
)
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import RecordNames, Remedy, Violation, remedy_of
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import Report
from recordsmith.verifying.rules import can_be_accepted
from recordsmith.verifying.rules.copies import LEAK_RULES, reason_of_split, split_priority


def accepted_rows(options: VerifyOptions) -> list[FindingRow]:
    """Read the files of --accept, and refuse a --findings that would erase a user's work."""
    paths = options.accept_files
    if options.findings:
        target = storage.locate(options.findings)
        others = [path for path in paths if storage.absolute(path) != storage.absolute(target)]
        if not (entry := storage.info(target)):
            paths = others  # So the first round can have the same command as all later ones.
        elif entry.size:
            _check_replaceable(target, is_accepted=others != paths)
    return [*dict.fromkeys(row for path in paths for row in read_findings(path))]


def _check_replaceable(path: str, *, is_accepted: bool) -> None:
    if not begins_like_findings(path):  # A label table is CSV too, and often lies near.
        raise UsageError(
            f"--findings would replace {path}, which is no findings file",
            advice="Choose another name, or delete that file.",
        )
    rows = () if is_accepted else read_findings(path)
    if any(row.decision and (row.rule, row.decision) != (EXCLUDED, DROP) for row in rows):
        raise UsageError(
            f"--findings would erase the decisions in {path}",
            advice=f"Add --accept {path} to keep them, or choose another name.",
        )


def _name_key(name: str) -> str:
    """Return the same text for all the ways in which a spreadsheet may spell a name."""
    return nfc(printable(name)).strip().lstrip("'").replace("\\", "/")


class _Kept:
    """The rows whose decision is keep. A row without a rule holds for every rule."""

    def __init__(self, rows: Iterable[FindingRow]) -> None:
        rows = [row for row in rows if row.is_kept]
        named = [(r.rule, _name_key(r.source), _name_key(r.twin)) for r in rows if r.source.strip()]
        self._messages = {(r.rule, _name_key(r.message)) for r in rows if not r.source.strip()}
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
        return (rule, _name_key(redacted(violation.message))) in self._messages

    def _stays(self, rule: str, source: str, twin: str) -> bool:
        """Return whether the record was kept beside this twin, since a new copy needs a new look.

        A row without a twin holds for every copy, but never for a leak with one that nobody kept.
        """
        if rule in LEAK_RULES and twin not in self.names:
            return False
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
    names = RecordNames(filter(None, places), evidence.schema, options)

    def name(place: Place) -> str:
        by_place = _name_key(place.name)
        return by_place if by_place in kept.names else _name_key(names.name(place))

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


def updated_findings_file(reports: Sequence[Report], cases: Sequence[Sequence[Case]]) -> bytes:
    """Return the file of --findings: the earlier rows, and then those of the new cases."""
    findings = [case for some in cases for case in some if not case.is_reviewed]
    return findings_file(_with_new_cases(earlier_rows(reports), findings))


def earlier_rows(reports: Sequence[Report]) -> list[FindingRow]:
    """Return the rows of --accept, and one for each other image that pack has excluded.

    Without its row, such an image would be let in by the next pack.
    """
    rows = reports[0]._accepted
    datasets = (report._evidence.dataset for report in reports)
    known = {_name_key(row.source) for row in rows}
    left_out = (one for d in datasets if d.manifest for one in d.manifest.left_out)
    sources = dict.fromkeys(source for source, reason in left_out if reason == EXCLUDED)
    row = FindingRow(EXCLUDED, "warning", message="an earlier pack left it out", decision=DROP)
    return [*rows, *(row._replace(source=s) for s in sources if _name_key(s) not in known)]


def _with_new_cases(rows: Sequence[FindingRow], cases: Sequence[Case]) -> list[FindingRow]:
    """Return the earlier rows, followed by those of the cases that they do not decide.

    Where a user has dropped another copy than the proposed one, a new row would drop both.
    """
    known = {_identity(row) for row in rows}
    dropped = {(row.rule, _name_key(row.source)) for row in rows if not row.is_kept}
    going = {source for _, source in dropped}
    decided = set()
    for group in cases_of_one_picture(cases):
        sources = {_name_key(case.row.source) for case in group}
        for case in group:
            is_dropped = (case.row.rule, _name_key(case.row.source)) in dropped
            if is_dropped or going & ({_name_key(case.row.twin)} if case.twin else sources):
                decided.add(case.row)
    new = distinct_rows(case for case in cases if case.row not in decided)
    return [*rows, *(row for row in new if _identity(row) not in known)]


def _identity(row: FindingRow) -> tuple[str, str, str]:
    return row.rule, _name_key(row.source), _name_key(row.twin if row.source else row.message)

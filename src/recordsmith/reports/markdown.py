"""Renders Markdown for a CI job's summary."""

import re
from collections.abc import Iterable, Sequence

from recordsmith.reports import tables, wording
from recordsmith.text import printable, redacted
from recordsmith.verifying.report import Report
from recordsmith.verifying.rules import RULES

_CLASSES = 50
_ROWS = 150
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "@": "@&#8203;"}
"""A zero-width space follows @, so that a class name mentions nobody."""


def render_markdown(reports: Sequence[Report]) -> str:
    return "\n\n".join(block for report in reports for block in _blocks(report)) + "\n"


def _blocks(report: Report) -> Iterable[str]:
    yield f"## {wording.verdict(report)} — {escaped(redacted(report.dataset))}"
    facts = [wording.extent(report.records, report._details["files"])]
    yield escaped("; ".join(facts + ([wording.shapes_line(report)] if report.shapes else [])) + ".")
    if report.findings:
        rows = []
        for rule, severity, findings, total in wording.finding_groups(report):
            rows += [[severity, rule, f._where, f.message] for f in findings]
            if (more := total - len(findings)) > 0:
                rows.append(["", rule, "", wording.more(more)])
            rows.append(["", rule, "", f"What to do: {RULES[rule].advice}"])
        yield _table([["Severity", "Rule", "Where", "Finding"], *rows])
    yield from map(escaped, wording.not_packed(report))
    if report.ok and (gaps := wording.not_checked(report)):
        yield "Not checked:\n\n" + "\n".join(f"- {escaped(gap)}" for gap in gaps)
    yield from _statistics(report)


def _statistics(report: Report) -> Iterable[str]:
    if report.classes:
        classes = tables.class_rows(report)[:_CLASSES]
        if report._evidence.schema.is_annotated:
            yield f"{tables.class_title(report)}:"
        rows = [[str(row.label), row.name, *row.cells] for row in classes]
        yield _table([["Label", "Class", *report.splits], *rows])
        if len(report.classes) > _CLASSES:
            yield f"And {len(report.classes) - _CLASSES:,} more classes."
    for title, (header, *body), _ in tables.statistics(report):
        yield _table([[title, *header[1:]], *body[:_ROWS]])
        if len(body) > _ROWS:
            yield f"And {len(body) - _ROWS:,} more rows."


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def escaped(text: str) -> str:
    """Escape a text so that it cannot become markup, HTML, a formula, emoji, mention or link."""
    special = r"[<>&@\\`*_\[\]|~$#]|:(?=\S)|(?<=www)\."
    return re.sub(special, lambda m: _ENTITIES.get(m[0], f"\\{m[0]}"), printable(text))

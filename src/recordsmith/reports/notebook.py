"""Renders the short HTML view that a notebook shows of a result or a `Dataset`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, singledispatch
from typing import NamedTuple

import jinja2

from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.find_schema import find_schema
from recordsmith.diffing.result import ABSENT, Difference
from recordsmith.diffing.side import Side
from recordsmith.errors import RecordsmithError, machine_errors
from recordsmith.inspecting.result import Inspection
from recordsmith.loading.dataset import Dataset
from recordsmith.options.shared import ReadOptions
from recordsmith.packing.result import PackResult
from recordsmith.repairing.job import RepairResult
from recordsmith.reports import differences, summaries, tables, terminal, wording
from recordsmith.reports.gallery import CaptionedPicture, Gallery
from recordsmith.reports.html import template_environment
from recordsmith.reports.layout import filled_rows
from recordsmith.text import (
    classes_line,
    counted,
    dimensions,
    listed,
    printable,
    redacted,
    shortened,
)
from recordsmith.unpacking.job import UnpackResult
from recordsmith.verifying.findings import Finding
from recordsmith.verifying.report import Report

_CLASSES = 10
_NOTES = 5
_RULES_PICTURED = 4
_CASES = 3
"""This many cases are pictured for each rule or kind of difference."""
_MOST_PICTURES = 32
_LONGEST_TEXT = 400


class Section(NamedTuple):
    title: str
    text: str = ""
    pictures: Sequence[CaptionedPicture] = ()
    severity: str = ""


class View(NamedTuple):
    title: str
    facts: Sequence[Sequence[str]] = ()
    sections: Sequence[Section] = ()
    pictures: Sequence[CaptionedPicture] = ()
    lines: Sequence[str] = ()
    """These lines are aligned as they are in the terminal."""
    report: Report | None = None


def render_view(result: object) -> str:
    return _template().render(view=_view(result))


@cache
def _template() -> jinja2.Template:
    names = {"wording": wording, "tables": tables, "most_classes": _CLASSES}
    return template_environment(_shown).get_template("notebook.html", globals=names)


def _shown(text: str) -> str:
    return shortened(printable(text), _LONGEST_TEXT)


@singledispatch
def _view(result: object) -> View:
    raise NotImplementedError(type(result))


@_view.register
def _pack(result: PackResult) -> View:
    skipped = listed((f"{source} ({reason})" for source, reason in result.skipped), 3)
    sections = _notes("warning", result.warnings)
    sections += [Section(f"{len(result.skipped):,} skipped", skipped)] if skipped else []
    sections += [Section("hint", hint) for hint in summaries.pack_hints(result)]
    is_dry = result.status == "dry-run"
    pictures = [] if is_dry else _first_pictures(result.manifest, result.records)
    return View(summaries.pack_title(result), summaries.pack_facts(result), sections, pictures)


@_view.register
def _verify(report: Report) -> View:
    dataset, sections = report._evidence.dataset, list[Section]()
    names = {row.label: row.name for row in report.classes if row.name}
    schema = report._evidence.schema
    gallery = Gallery(schema, dataset.classes if schema.is_annotated else names)
    for group in wording.finding_groups(report):
        is_pictured = len(sections) < _RULES_PICTURED
        pictures = _finding_pictures(report, group.findings, gallery) if is_pictured else []
        text = ("First: " if group.total > 1 else "") + group.findings[0]._line
        sections.append(Section(group.title, text, pictures, group.severity))
    if report.ok and (gaps := wording.not_checked(report)):
        sections.append(Section("not checked", " ".join(gaps)))
    return View(
        f"{redacted(report.dataset)}: {wording.extent(report.records, report._details['files'])}",
        terminal.report_facts(report) if report.records else [],
        sections,
        [] if any(section.pictures for section in sections) else gallery.first(dataset.files),
        report=report,
    )


def _finding_pictures(
    report: Report, findings: Sequence[Finding], gallery: Gallery
) -> list[CaptionedPicture]:
    """Return the pictures of the first findings, each beside its twin.

    A record that now has another name is left out, since the dataset was packed again.
    """
    pictures = []
    for finding in findings[:_CASES]:
        violation = report._shown[report.findings.index(finding)]
        own = gallery.at(violation.readable_places[:2])
        if own and finding.source in (None, own[0].source):
            pictures += own
    return pictures


@_view.register
def _inspect(found: Inspection) -> View:
    gallery, options = Gallery(found._schema, found._dataset.classes), found._options
    if options.is_choice or options.record is not None or options.limit is not None:
        pictures = gallery.at(found._places[:_MOST_PICTURES])
    else:
        pictures = gallery.first(found._dataset.files)
    features = (f"{name} ({facts['kind'] or 'empty'})" for name, facts in found.features.items())
    facts = [row for row in terminal.inspection_facts(found) if row[0] != "features"]
    return View(
        f"{redacted(found.dataset)}: {counted(found.records, 'record')}",
        filled_rows(*facts, ["features", listed(features, 12)]),
        _notes("noticed", found.notes),
        pictures,
    )


@_view.register
def _diff(found: Difference) -> View:
    sections = []
    for kind, (old, new) in found._rows.items():
        pictures = []
        for old_row, new_row in zip(old[:_CASES].tolist(), new[:_CASES].tolist(), strict=True):
            pictures += _pictures_of_row("old", found._sides[0], old_row)
            pictures += _pictures_of_row("new", found._sides[1], new_row)
        sections += [Section(kind, pictures=pictures)] if pictures else []
    return View("Differences", lines=differences.differences(found).split("\n"), sections=sections)


def _pictures_of_row(title: str, side: Side, row: int) -> list[CaptionedPicture]:
    if row == ABSENT:
        return []
    return [
        picture._replace(remark=f"{title}: {picture.remark}")
        for picture in Gallery(side.schema, side.dataset.classes).at([side.place(row)])
        if side.name(row) in (None, picture.source)
    ]


@_view.register
def _unpack(result: UnpackResult) -> View:
    dataset, schema = result._origin
    title, *lines = summaries.unpacking(result).split("\n")
    return View(title, lines=lines, pictures=Gallery(schema, dataset.classes).first(dataset.files))


@_view.register
def _repair(result: RepairResult) -> View:
    title, *lines = summaries.repairing(result).split("\n")
    return View(title, lines=lines, pictures=_first_pictures(result.manifest, result.records))


@_view.register
def _dataset(data: Dataset) -> View:
    """Return the view of a `Dataset`. Its transforms are not called, since they may be slow."""
    info, size = data._info, data._options.sides
    facts = filled_rows(
        ["task", info.schema.task or ""],
        ["stored", f"{dimensions(info.shape)}, {info.dtype}, as shown below"],
        ["resized", f"to {dimensions(size)}, {data._options.fit}" if size else ""],
        ["classes", classes_line(info.classes.items())],
        ["features", listed(info.features, 10)],
    )
    return View(
        f"{redacted(info.name)}, {listed(info.splits)}: {counted(len(data), 'record')}",
        facts,
        pictures=Gallery(info.schema, info.classes).first(info.files),
    )


def _first_pictures(manifest: str, records: int) -> list[CaptionedPicture]:
    with suppress(RecordsmithError), machine_errors():
        dataset = discover_one(manifest)
        if dataset.manifest and dataset.manifest.records == records:
            schema = find_schema(dataset, ReadOptions())
            return Gallery(schema, dataset.classes).first(dataset.files)
    return []


def _notes(title: str, notes: Sequence[str]) -> list[Section]:
    more = [f"and {len(notes) - _NOTES:,} more"] if len(notes) > _NOTES else []
    return [Section(title, redacted(note), severity=title) for note in (*notes[:_NOTES], *more)]

"""Renders what `verify` and `inspect` print, with all names from the data made printable."""

import json
import math
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from recordsmith.inspecting.shown import VALUES_SHOWN
from recordsmith.options import CLASSIFICATION
from recordsmith.reports import tables, wording
from recordsmith.reports.layout import as_text, filled_rows, section, table
from recordsmith.schema.schema import BoxesField, MaskField, Schema
from recordsmith.text import (
    Json,
    classes_line,
    counted,
    dimensions,
    listed,
    path_tail,
    printable,
    redacted,
    shortened,
    width_of,
)

if TYPE_CHECKING:
    from recordsmith.inspecting.result import FileSummary, Inspection
    from recordsmith.verifying.findings import Finding
    from recordsmith.verifying.report import Report

_CLASSES = 20
_BAR = 30
_WIDTH = 80
"""Bars shrink so that a line fits this width."""
_FILES = 12
_ROWS = 40
_FINDINGS = 3
"""This many findings of each rule are printed."""


def report_facts(report: "Report") -> list[list[str]]:
    schema, image = report._evidence.schema, report._details["image"]
    return filled_rows(
        ["splits", ", ".join(f"{name} {s.records:,}" for name, s in report.splits.items())],
        ["payload", _payload(schema.payload) if schema.payload != "Example" else ""],
        ["image", wording.image_line(image) if image else "no feature looks like one"],
        *([] if schema.is_ours else _label_row(schema)),
        *_task_rows(schema),
        ["shape", wording.shapes_line(report) if report.shapes else ""],
        ["shape", wording.unknown_shape_line(image) if image else ""],
    )


def verification(report: "Report") -> str:
    details, is_ours = report._details, report._evidence.schema.is_ours
    lines = [f"{redacted(report.dataset)}: {wording.extent(report.records, details['files'])}"]
    if report.records:
        lines += table(report_facts(report))
        lines += [] if is_ours else _features(details, report.records)
        lines += section(tables.class_title(report), _class_bars(report))
        for title, rows, numeric in tables.statistics(report):
            lines += section(title, table(rows[:_ROWS], numeric), len(rows))
        lines += section("First records", table(map(_sample_row, details["samples"])))
    notes = section("Not in the dataset", [f"  {line}" for line in wording.not_packed(report)])
    if report.ok and (gaps := wording.not_checked(report)):
        notes += ["", *table(zip_longest(["Not checked"], gaps, fillvalue=""))]
    return as_text([*lines, *_findings(report), *notes, "", wording.verdict(report)])


def failure(report: "Report") -> str:
    return as_text([redacted(report.dataset), *_findings(report), "", wording.verdict(report)])


def _label_row(schema: Schema) -> list[list[str]]:
    if schema.unread_label:
        return [["label", f"none: '{schema.unread_label}' is not one class for each image"]]
    if field := schema.label:
        return [["label", f"'{field.key}'" + ", one-hot" * bool(field.one_hot_depth)]]
    if isinstance(target := schema.target, BoxesField):
        corners = "image/object/bbox/*" if len(target.corner_keys) > 1 else target.key
        classes = target.label_key or target.name_key
        with_classes = f"with '{classes}'" if classes else "without classes"
        return [["boxes", f"'{corners}', {with_classes}"]]
    return [["mask", f"'{target.key}'"]] if isinstance(target, MaskField) else []


def _task_rows(schema: Schema) -> list[list[str]]:
    """Return the rows for the task, the targets and the further features."""
    stored = schema.stored
    return [
        ["task", "" if schema.task in (None, CLASSIFICATION) else str(schema.task)],
        ["targets", listed(stored.target_names, 10)],
        ["features", listed((f"{key} ({kind})" for key, kind in stored.features.items()), 10)],
    ]


def _payload(kind: str) -> str:
    return "neither Example nor SequenceExample" if kind == "other" else kind


def _features(details: Json, records: int, remark: str = "") -> list[str]:
    rows = tables.feature_rows(details["features"], records)
    steps = tables.feature_rows(details["feature_lists"], None)
    return [
        *section(f"Features{remark}", table(rows[:_ROWS]), len(rows)),
        *section("Feature lists, for each step", table(steps[:_ROWS]), len(steps)),
    ]


def _class_bars(report: "Report") -> list[str]:
    """Return a bar chart of the classes, or of the largest and smallest if there are many."""
    classes = tables.class_rows(report)
    if not classes:
        return []
    hidden = len(classes) - _CLASSES
    if hidden > 0:
        classes.sort(key=lambda row: -row.total)
        classes = classes[: _CLASSES // 2] + classes[-_CLASSES // 2 :]
    splits = list(report.splits)[:6]
    most = max(row.total for row in classes) or 1

    def cells(row: tables.ClassRow) -> list[str]:
        return [str(row.label), shortened(printable(row.name), 32), *row.cells[:6]]

    rows = [["", "", *splits], *map(cells, classes)]
    right = (0, *range(2, 2 + len(splits)))
    room = min(_BAR, _WIDTH - 2 - max(map(width_of, table(rows, right))))
    bars = ["", *("█" * math.ceil(row.total * room / most) for row in classes)]
    lines = table([[*row, bar] for row, bar in zip(rows, bars, strict=True)], right)
    if hidden > 0:
        gap = f"  … {hidden:,} classes between the largest and the smallest"
        lines.insert(1 + _CLASSES // 2, gap)
    return lines


def _sample_row(sample: Json) -> list[str]:
    target = shortened(sample["class"] or "", 60)
    target = re.sub(r" \S*…$", " …", target)  # Not inside a word.
    name = path_tail(sample["source"] or f"record {sample['record']}", 48)
    return [name, target, dimensions(sample["shape"] or ())]


def _findings(report: "Report") -> Iterator[str]:
    from recordsmith.verifying.rules import RULES  # `inspect` needs no NumPy.

    kept = {row.rule for row in report._accepted if row.is_kept}
    refused = {(one.rule, one.severity) for one in report._shown if not one.is_acceptable}
    for group in wording.finding_groups(report):
        rule, shown = RULES[group.rule], group.findings[:_FINDINGS]
        if rule.is_about_shards:
            shown += _first_of_further_files(group.findings)
        yield from ("", group.title)
        yield from (f"  {finding._line}" for finding in shown)
        if group.total > len(shown):
            yield f"  … {wording.more(group.total - len(shown))}"
        if rule.name in kept and (group.rule, group.severity) in refused:
            yield "  These cannot be accepted, so their rows with keep do not count."
        yield f"  What to do: {rule.advice}"


def _first_of_further_files(findings: list["Finding"]) -> Iterator["Finding"]:
    """Yield a finding for each file that the first few findings do not name."""
    named = {finding.file for finding in findings[:_FINDINGS]}
    for finding in findings:
        if finding.file not in named:
            named.add(finding.file)
            yield finding


def inspection_facts(found: "Inspection") -> list[list[str]]:
    details, image = found._details, found._details["image"]
    return filled_rows(
        ["splits", ", ".join(f"{name} {count:,}" for name, count in found.splits.items())],
        ["payload", ", ".join(map(_payload, details["payloads"]))],
        ["image", wording.image_line(image) if image else ""],
        ["shape", dimensions(details["shape"] or ())],
        ["shape", wording.unknown_shape_line(image) if image else ""],
        *_label_row(found._schema),
        *_task_rows(found._schema),
        ["classes", classes_line(found.classes.items())],
    )


def inspection(found: "Inspection") -> str:
    details, facts = {**found._details, "features": found.features}, inspection_facts(found)
    files, surveyed = [file._asdict() for file in found.files], sum(details["payloads"].values())
    if not files:
        title = f"{redacted(found.dataset)}: {counted(found.records, 'record')}"
        return as_text([title, *table(facts), "", *(f"Note: {note}." for note in found.notes)])
    remark = f", from {counted(surveyed, 'record')}" if surveyed < found.records else ""
    rows, notes = map(_file_row, found.files[:_FILES]), [f"  {n}" for n in found.notes[:_FILES]]
    lines = [f"{redacted(found.dataset)}: {wording.extent(found.records, files)}", *table(facts)]
    lines += section("Files", table(rows, (1, 2)), len(files))
    lines += _features(details, surveyed, remark)
    lines += (line for sample in found.samples for line in _record(sample, found))
    lines += section("Noticed; `recordsmith verify` tells more", notes, len(found.notes))
    return as_text(lines)


def _file_row(file: "FileSummary") -> list[str]:
    compression = "uncompressed" if file.compression == "none" else file.compression
    size = f"{file.bytes:,} bytes"
    return [redacted(file.path), counted(file.records, "record"), size, compression]


def _record(sample: Json, found: "Inspection") -> list[str]:
    values = sample["features"] if sample["features"] is not None else {"": sample["content"]}
    if (image := found._schema.image) and image.key in values:
        values = values | {image.key: _image_value(values[image.key], sample, found)}
    steps = {name: counted(count, "step") for name, count in sample.get("steps", {}).items()}
    rows = [
        [name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
        for name, value in (*values.items(), *steps.items())
    ]
    lines = table(rows[:_ROWS]) or ["  (empty)"]
    title = f"Record {sample['record']} of {sample['file']}"
    annotations = tables.annotation_rows(sample)
    below = section("", table(annotations[:_ROWS]), len(annotations))
    return section(title, lines, len(rows)) + below[1:]  # One blank line, for the empty title.


def _image_value(stored: Any, sample: Json, found: "Inspection") -> Any:
    """Return a short stand-in for an image feature, with the first pixels only under --record."""
    if isinstance(stored, list):
        size = str(stored[-1])[2:] if len(stored) > VALUES_SHOWN else counted(len(stored), "value")
        summary = f"<{size}>"
    else:
        summary = stored if re.fullmatch(r"<[\d,]+ bytes.*>", str(stored)) else "<image>"
    if found._options.record is None:
        return summary
    from recordsmith.dataset.samples import samples_at  # Only this needs NumPy.

    place = found._places[found.samples.index(sample)]
    for one in samples_at([place], found._schema, found._options):
        if one.pixels is not None and not one.is_guess:
            first = " ".join(map(str, one.pixels.flat[:VALUES_SHOWN]))
            return f"{summary}, pixels [{first}{' …' * (one.pixels.size > VALUES_SHOWN)}]"
    return stored

"""One HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import numpy as np

from recordsmith.dataset.reading import Place
from recordsmith.dataset.samples import samples_at
from recordsmith.images.encode import to_jpeg, to_png
from recordsmith.images.types import Array
from recordsmith.reports import wording
from recordsmith.reports.histograms import Histograms
from recordsmith.reports.thumbnails import thumbnail
from recordsmith.text import counted, printable, redacted
from recordsmith.verifying.cases import Case
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import Report

_SIDE = 96
_GALLERY = 40
_HISTOGRAM_IMAGES = 256


class _Figure(NamedTuple):
    uri: str
    caption: str
    title: str


def render_html(
    reports: Sequence[Report], cases: Sequence[Sequence[Case]], options: VerifyOptions
) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    source = resources.files(__package__).joinpath("templates/report.html").read_text("utf-8")
    pages = [_page(report, options) for report in reports]
    return environment.from_string(source).render(pages=pages, wording=wording, counted=counted)


def _page(report: Report, options: VerifyOptions) -> dict[str, Any]:
    evidence = report._evidence
    gallery = {evidence.place(row): int(evidence.labels[row]) for row in _gallery_rows(evidence)}
    count = min(_HISTOGRAM_IMAGES, evidence.records)
    measured = {evidence.place(n * evidence.records // count) for n in range(count)}
    pictured = {*gallery, *(place for finding in report.findings for place in finding._places)}

    figures: dict[Place, _Figure] = {}
    histograms = Histograms()
    for sample in samples_at(pictured | measured, evidence.schema, options):
        place, pixels = sample.place, sample.pixels
        if pixels is not None and place in measured and not sample.is_guess:
            histograms.add(pixels)
        if pixels is not None and place in pictured:
            title = sample.source or f"{redacted(place.file.path)}, record {place.record}"
            label = sample.label
            name = evidence.class_name(label) if isinstance(label, int) else label or "no label"
            caption = f"{place.file.split}: {name}" + (
                " (shape guessed)" if sample.is_guess else ""
            )
            figures[place] = _Figure(_data_uri(pixels), caption, title)
    return {
        "report": report,
        "name": redacted(report.dataset),
        "details": report._details,
        "figures": figures,
        "gallery": [figures[place] for place in gallery if place in figures],
        "charts": histograms.charts(),
        "histogram_images": histograms.images,
        "largest": max((row.records for row in report.classes), default=0) or 1,
    }


def _gallery_rows(evidence: Evidence) -> list[int]:
    """The first few records of each class, or of classes spread over the table."""
    order = np.argsort(evidence.labels, kind="stable")
    _, starts, sizes = np.unique(evidence.labels[order], return_index=True, return_counts=True)
    each, step = max(1, _GALLERY // max(1, len(starts))), max(1, len(starts) // _GALLERY)
    runs = zip(starts[::step].tolist(), sizes[::step].tolist(), strict=True)
    return [row for start, size in runs for row in order[start : start + min(each, size)].tolist()][
        :_GALLERY
    ]


def _data_uri(pixels: Array) -> str:
    small = thumbnail(pixels, _SIDE)
    is_enlarged = max(pixels.shape[:2]) < _SIDE
    kind, content = ("png", to_png(small)) if is_enlarged else ("jpeg", to_jpeg(small, 85))
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

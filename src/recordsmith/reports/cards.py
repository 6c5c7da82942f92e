"""What the HTML report shows of a case or a sample: its pictures, and its line to save."""

import codecs
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from recordsmith.dataset.findings_file import FindingRow, csv_line, findings_file
from recordsmith.dataset.reading import Place
from recordsmith.dataset.samples import Sample, samples_at
from recordsmith.options.shared import DecodingOptions
from recordsmith.reports.drawing import LegendEntry, overlay_of
from recordsmith.reports.histograms import Histograms
from recordsmith.reports.thumbnails import TINY, data_uri
from recordsmith.text import dimensions, redacted
from recordsmith.verifying.cases import Case, is_intact
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import NOTHING_TO_REMOVE
from recordsmith.verifying.report import Report

_SAMPLES = 42
_FEWEST_SAMPLES_A_SPLIT = 7
_SAMPLE_BYTES = 40_000
_HISTOGRAM_IMAGES = 256


class Figure(NamedTuple):
    number: int
    """Tells the page where one record appears in several cases."""
    name: str
    split: str
    label: str
    size: str = ""
    uri: str = ""
    is_tiny: bool = False
    legend: tuple[LegendEntry, ...] = ()
    fault: str | None = None

    @property
    def style(self) -> str:
        """A picture is embedded once, as this class of the style sheet, however often it shows."""
        return f"p{xxhash.xxh3_64_hexdigest(self.uri.encode())}"


class Line(NamedTuple):
    text: str
    needs_mark: bool
    """Whether a findings file that holds it begins with a byte-order mark."""


class Card(NamedTuple):
    figures: tuple[Figure, ...]
    """The first is the one to go, unless there are no lines."""
    row: FindingRow | None = None
    """None for a sample."""
    lines: tuple[Line, ...] = ()
    """For each figure that the reader can choose to go."""
    offset: int | None = None


class Album:
    """The pictures of one dataset's cases, samples and histograms, read in one pass."""

    def __init__(
        self, report: Report, cases: Sequence[Case], room_a_picture: int, limits: DecodingOptions
    ) -> None:
        evidence = self._evidence = report._evidence
        self._rivals, self._examples = dict(_rivals(report)), dict(_examples(report))
        self._figures: dict[Place, Figure] = {}
        self._samples = {s: evidence.places(*_sample_rows(evidence, s)) for s in report.splits}
        self.histograms = Histograms()

        sample_room = min(room_a_picture, _SAMPLE_BYTES)
        rooms = {place: sample_room for places in self._samples.values() for place in places}
        rooms |= {place: room_a_picture for case in cases for place in self._places(case)}
        count = min(_HISTOGRAM_IMAGES, evidence.records)
        measured = {evidence.place(n * evidence.records // count) for n in range(count)}
        # In a fixed order, so that the same data gives the same page.
        places = sorted({*rooms, *measured}, key=lambda place: (place.file.path, place.offset))
        for sample in samples_at(places, evidence.schema, limits):
            if sample.pixels is not None and sample.place in measured and not sample.is_guess:
                self.histograms.add(sample.pixels)
            if sample.place in rooms:
                self._figures[sample.place] = self._figure(sample, rooms[sample.place])

    def samples(self, split: str) -> list[Card]:
        figures = (self._figures.get(place) for place in self._samples[split])
        return [Card((figure,)) for figure in figures if figure and figure.uri]

    def card(self, case: Case) -> Card:
        row, twin = case.row, case.twin
        if not case.remove:
            return self._note(row, *self._places(case))
        bare = Figure(len(self._figures), row.source, row.split, row.label)
        figures = [self._figures.setdefault(case.remove, bare)]
        figures += [self._figures[p] for p in self._places(case)[1:] if p in self._figures]
        rows = [row, _swapped(row, twin, figures[1])] if twin and figures[1:] else [row]
        return Card(tuple(figures), row, tuple(map(_line, rows)))

    def _note(self, row: FindingRow, place: Place | None = None) -> Card:
        if place is None:
            return Card((), row)
        figure = self._figures.get(place)
        return Card((figure,) if figure and figure.uri else (), row, offset=place.offset)

    def _places(self, case: Case) -> list[Place]:
        row = case.row
        if case.remove:
            other = case.twin or self._rivals.get((row.rule, case.remove))
        else:
            other = self._examples.get((row.rule, row.file, row.record))
        return [place for place in (case.remove, other) if place]

    def _figure(self, sample: Sample, room: int) -> Figure:
        place, pixels = sample.place, sample.pixels
        figure = Figure(
            number=len(self._figures),
            name=sample.source or place.name,
            split=place.file.split,
            label=self._evidence.in_words(sample.target),
            fault=sample.fault,
        )
        if pixels is None:
            return figure
        overlay = overlay_of(sample, self._evidence.dataset.classes)
        return figure._replace(
            size=dimensions(pixels.shape[:2]) + (" (shape guessed)" if sample.is_guess else ""),
            uri=data_uri(pixels, room, overlay),
            is_tiny=max(pixels.shape[:2]) <= TINY and not overlay,
            legend=overlay.legend if overlay else (),
        )


def _rivals(report: Report) -> Iterator[tuple[tuple[str, Place], Place]]:
    """A copy to show beside each record whose case names no twin, since all copies go."""
    for violation in report._violations:
        if violation.remedy and not violation.remedy.keep and len(violation.places) > 1:
            one, other = violation.places[:2]
            for place in violation.remedy.remove:
                yield (violation.rule, place), other if place == one else one


def _examples(report: Report) -> Iterator[tuple[tuple[str, str, str], Place]]:
    """Damage, and records that only illustrate a fault, by the cells of their rows."""
    for violation in report._violations:
        if violation.remedy == NOTHING_TO_REMOVE or not is_intact(violation):
            for place in violation.places[:1]:
                yield (violation.rule, redacted(place.file.path), str(place.record)), place


def _swapped(row: FindingRow, place: Place, twin: Figure) -> FindingRow:
    return row._replace(
        split=twin.split,
        file=redacted(place.file.path),
        record=str(place.record),
        source=row.twin,
        label=twin.label,
        twin=row.source,
    )


def _line(row: FindingRow) -> Line:
    return Line(csv_line(row), findings_file([row]).startswith(codecs.BOM_UTF8))


def _sample_rows(evidence: Evidence, split: str) -> list[int]:
    """The first few records of each class, or of classes spread over the table."""
    count = max(_FEWEST_SAMPLES_A_SPLIT, _SAMPLES // len(evidence.split_names))
    rows = evidence.rows_of(split)
    rows = rows[np.argsort(evidence.labels[rows], kind="stable")]
    _, starts, sizes = np.unique(evidence.labels[rows], return_index=True, return_counts=True)
    each, step = max(1, count // max(1, len(starts))), max(1, len(starts) // count)
    runs = zip(starts[::step].tolist(), sizes[::step].tolist(), strict=True)
    firsts = [row for start, size in runs for row in rows[start : start + min(each, size)].tolist()]
    return firsts[:count]

"""Builds the cards of the HTML report, each with the pictures and rows of a case or sample."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import xxhash

from recordsmith.dataset.naming import in_split_order
from recordsmith.dataset.reading import Place
from recordsmith.dataset.samples import Sample, samples_at
from recordsmith.findings_file import FindingRow
from recordsmith.options.shared import DecodingOptions
from recordsmith.reports.drawing import LegendEntry, overlay_of
from recordsmith.reports.histograms import Histograms
from recordsmith.reports.thumbnails import TINY, data_uri
from recordsmith.text import Json, counted, dimensions
from recordsmith.verifying.cases import Case, about_record, distinct_rows
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import remedy_of
from recordsmith.verifying.report import Report

_SAMPLES = 42
_FEWEST_SAMPLES_A_SPLIT = 7
_SAMPLE_BYTES = 40_000
_HISTOGRAM_IMAGES = 256
_MOST_FIGURES = 12
_SAMPLE_ROW = FindingRow("sample", "warning", message="it was ticked among the samples")


class Figure(NamedTuple):
    name: str
    split: str
    label: str = ""
    size: str = ""
    uri: str = ""
    plain_uri: str = ""
    """The plain picture lacks the boxes or the mask. It is empty if `uri` shows neither."""
    is_tiny: bool = False
    legend: tuple[LegendEntry, ...] = ()
    fault: str | None = None
    dropped_boxes: int = 0

    @property
    def style(self) -> str:
        """Return the CSS class that embeds this picture once, however often it is shown."""
        return f"p{xxhash.xxh3_64_hexdigest(f'{self.uri}{self.plain_uri}'.encode())}"


class Card(NamedTuple):
    """A sample, a finding, or all the findings about the copies of one picture."""

    figures: tuple[Figure, ...]
    """The figures show the first members, or else one record as an example of the finding."""
    members: tuple[FindingRow, ...] = ()
    """A member is the row of a record that can be left out."""
    cases: Sequence[Case] = ()
    message: str = ""
    has_proposal: bool = False
    """With a proposal, the first member is the copy that should stay."""
    reason: str = ""

    @property
    def can_be_kept(self) -> bool:
        return bool(self.cases) and all(case.violation.is_acceptable for case in self.cases)

    def for_script(self) -> Json:
        """Return what review.js needs to filter the card, and to write its rows."""
        rows = self.members or [case.row for case in self.cases]
        findings = distinct_rows(self.cases) if self.can_be_kept else []
        if self.has_proposal:  # It may go for another fault, but a kept leak must name both copies.
            findings = [row._replace(twin=row.twin or self.members[0].source) for row in findings]
        splits = in_split_order({row.split for row in rows if row.split})
        return {
            "members": [row.cells() for row in self.members],
            "findings": [row.cells() for row in findings],
            "proposed": 0 if self.has_proposal else -1,
            "facets": {
                "rule": sorted({case.row.rule for case in self.cases}),
                "split": splits,
                "pair": [*map(" and ".join, combinations(splits, 2))],
            },
        }


def _places_of(cases: Sequence[Case]) -> list[Place]:
    """Return the records of one card, beginning with any copy that none of its cases removes."""
    first = cases[0]
    if not first.is_about_copies:
        return [first.remove] if first.remove else [*first.violation.places[:1]]
    removed = dict.fromkeys(case.remove for case in cases if case.remove)
    return [*dict.fromkeys(c.partner for c in cases if c.partner not in removed), *removed]


def shown_places(cases: Sequence[Case]) -> list[Place]:
    is_readable = cases[0].remove or cases[0].violation.readable_places
    return _places_of(cases)[:_MOST_FIGURES] if is_readable else []


class DatasetPictures:
    """The pictures of one dataset's cases, samples and histograms, read in one pass."""

    def __init__(
        self,
        report: Report,
        cards: Sequence[Sequence[Case]],
        room_a_picture: int,
        limits: DecodingOptions,
    ) -> None:
        evidence = self._evidence = report._evidence
        manifest = evidence.dataset.manifest
        self._dropped_boxes = Counter(row.source for row in manifest.bad_boxes) if manifest else {}
        self._figures: dict[Place, Figure] = {}
        self._samples = {s: evidence.places(*_sample_rows(evidence, s)) for s in report.splits}
        self.histograms = Histograms()

        sample_room = min(room_a_picture, _SAMPLE_BYTES)
        rooms = {place: sample_room for places in self._samples.values() for place in places}
        rooms |= {place: room_a_picture for cases in cards for place in shown_places(cases)}
        count = min(_HISTOGRAM_IMAGES, evidence.records)
        measured = {evidence.place(n * evidence.records // count) for n in range(count)}
        # In a fixed order, so that the same data gives the same page.
        places = sorted({*rooms, *measured}, key=lambda place: (place.file.path, place.offset))
        for sample in samples_at(places, evidence.schema, limits):
            if sample.pixels is not None and sample.place in measured and not sample.is_guess:
                self.histograms.add(sample.pixels)
            if sample.place in rooms:
                self._figures[sample.place] = self._figure(sample, rooms[sample.place])

        # A record must have one name on the whole page, and share it with no other.
        uses = Counter(figure.name for figure in self._figures.values())
        self._names = {p: f.name for p, f in self._figures.items() if uses[f.name] == 1}
        for case in (case for cases in cards for case in cases):
            named = (case.remove, case.row.source), (case.twin, case.row.twin)
            self._names |= {place: name for place, name in named if place}

    def samples(self, split: str) -> list[Card]:
        return [
            Card((figure,), (self._row(_SAMPLE_ROW, place),))
            for place in self._samples[split]
            if (figure := self._figures.get(place)) and figure.uri
        ]

    def card(self, cases: Sequence[Case]) -> Card:
        first, places = cases[0], _places_of(cases)
        if not first.remove:
            examples = (self._figures.get(place) for place in shown_places(cases))
            return Card(tuple(f for f in examples if f and f.uri), (), cases, first.row.message)
        rows = {case.remove: case.row for case in reversed(cases)}
        members = tuple(rows.get(place) or self._row(first.row, place) for place in places)
        figures = tuple(
            self._figures.get(place) or Figure(row.source, row.split, row.label)
            for place, row in zip(places[:_MOST_FIGURES], members, strict=False)
        )
        if not first.is_about_copies:
            return Card(figures, members, cases, first.row.message)
        message = _about_copies(cases, members)
        if places[0] in rows:
            reason = "None is proposed to stay, because nothing tells which label is right."
            return Card(figures, members, cases, message, reason=reason)
        why = next(
            c.reason or remedy_of(c.violation).reason for c in cases if c.partner == places[0]
        )
        return Card(figures, members, cases, message, True, f"The first is proposed because {why}.")

    def _row(self, row: FindingRow, place: Place) -> FindingRow:
        label = self._figures[place].label if place in self._figures else ""
        return about_record(row, place, self._names.get(place, place.name), label)

    def _figure(self, sample: Sample, room: int) -> Figure:
        place, pixels = sample.place, sample.pixels
        figure = Figure(
            name=sample.source or place.name,
            split=place.file.split,
            label=self._evidence.in_words(sample.target),
            fault=sample.fault,
            dropped_boxes=self._dropped_boxes.get(sample.source or "", 0),
        )
        if pixels is None:
            return figure
        overlay = overlay_of(sample, self._evidence.dataset.classes)
        return figure._replace(
            size=dimensions(pixels.shape[:2]) + (" (shape guessed)" if sample.is_guess else ""),
            uri=data_uri(pixels, room * 2 // 3 if overlay else room, overlay),
            plain_uri=data_uri(pixels, room // 3) if overlay else "",
            is_tiny=max(pixels.shape[:2]) <= TINY and not overlay,
            legend=overlay.legend if overlay else (),
        )


def _about_copies(cases: Sequence[Case], members: Sequence[FindingRow]) -> str:
    are_alike = any(case.row.rule.startswith("near-") for case in cases)
    *others, last = in_split_order({row.split for row in members})
    splits = f"{', '.join(others)} and {last}" if others else last
    what = "look alike" if are_alike else "have the same pixels"
    differ = any(c.row.rule == "label-conflict" or "labels differ" in c.row.message for c in cases)
    return f"{counted(len(members), 'picture')} in {splits} {what}." + " Labels differ." * differ


def _sample_rows(evidence: Evidence, split: str) -> list[int]:
    """Return the first few records of each class, or of a spread of classes if there are many."""
    count = max(_FEWEST_SAMPLES_A_SPLIT, _SAMPLES // len(evidence.split_names))
    rows = evidence.rows_of(split)
    rows = rows[np.argsort(evidence.labels[rows], kind="stable")]
    _, starts, sizes = np.unique(evidence.labels[rows], return_index=True, return_counts=True)
    each, step = max(1, count // max(1, len(starts))), max(1, len(starts) // count)
    runs = zip(starts[::step].tolist(), sizes[::step].tolist(), strict=True)
    firsts = [row for start, size in runs for row in rows[start : start + min(each, size)].tolist()]
    return firsts[:count]

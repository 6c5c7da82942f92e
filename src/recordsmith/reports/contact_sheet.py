"""Draws a labelled grid of records' images, with their boxes or masks."""

import io
import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from recordsmith.dataset.samples import Sample, samples_at
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.inspecting.options import InspectOptions
from recordsmith.inspecting.result import Inspection
from recordsmith.reports.drawing import LegendEntry, drawable, font, overlay_of
from recordsmith.reports.thumbnails import thumbnail
from recordsmith.schema.schema import NumbersField
from recordsmith.schema.targets import in_words
from recordsmith.text import dimensions

_GAP, _LINE, _LETTERS = 8, 14, 12
_PAPER, _INK, _SOFT, _RED = "#f4f4f4", "#111", "#666", "#c00"
_LEGEND_WIDTH, _MOST_CLASSES = 190, 256
_LONGEST_LINE = 120


class _Grid(NamedTuple):
    side: int
    columns: int
    """The sheet has at least this many columns."""


_PLAIN, _ANNOTATED = _Grid(128, 8), _Grid(320, 4)


class _Cell(NamedTuple):
    pixels: Array
    caption: list[tuple[str, str]]
    """The caption is a list of lines, each with its colour."""
    legend: tuple[LegendEntry, ...]


def render_contact_sheet(inspection: Inspection, options: InspectOptions) -> bytes:
    grid = _ANNOTATED if inspection._schema.is_annotated else _PLAIN
    samples = samples_at(inspection._places, inspection._schema, options)
    cells = [_cell(s, s.pixels, inspection, grid.side) for s in samples if s.pixels is not None]
    if not cells:
        raise DataError(
            f"--preview: no image of {inspection.dataset} can be decoded",
            advice="If there are images, say how to read them: --image-key, --shape, --dtype.",
        )
    sheet = _drawn_cells(cells, grid)
    if legend := {entry.label: entry for cell in cells for entry in cell.legend}:
        sheet = _with_legend(sheet, sorted(legend.values(), key=_order))
    content = io.BytesIO()
    is_jpeg = str(options.preview).lower().endswith((".jpg", ".jpeg"))
    sheet.save(content, "JPEG" if is_jpeg else "PNG")
    return content.getvalue()


def _order(entry: LegendEntry) -> tuple[float, str]:
    return entry.label if isinstance(entry.label, int) else math.inf, entry.name


def _cell(sample: Sample, pixels: Array, inspection: Inspection, side: int) -> _Cell:
    overlay = overlay_of(sample, inspection._dataset.classes)
    legend = overlay.legend if overlay else ()
    shape = dimensions(pixels.shape)
    remark = f"guess: {shape}" if sample.is_guess else f"#{sample.place.record}  {shape}"
    name = re.split(r"[/\\]", sample.source or "")[-1]
    caption = [
        *_target_lines(sample, inspection, legend),
        *([(_fitted(name, side, is_end_kept=True), _SOFT)] if name else []),
        (remark, _SOFT),
    ]
    return _Cell(thumbnail(pixels, side, overlay), caption, legend)


def _target_lines(
    sample: Sample, inspection: Inspection, legend: Sequence[LegendEntry]
) -> Iterator[tuple[str, str]]:
    if sample.fault:
        yield from ((line, _RED) for line in textwrap.wrap(sample.fault, 56)[:3])
    elif legend:
        yield ",  ".join(f"{entry.tag} {entry.amount}" for entry in legend), _INK
    else:
        yield _target_words(sample, inspection), _INK


def _target_words(sample: Sample, inspection: Inspection) -> str:
    classes, schema = inspection.classes, inspection._schema

    def name_of(label: int) -> str:
        if schema.label:
            return f"{label} {classes.get(label, '')}"
        return classes.get(label, str(label))

    if isinstance(schema.target, NumbersField) and isinstance(sample.target, tuple):
        return ",  ".join(f"{value:.4g}" for value in sample.target)  # Their names would not fit.
    missing = "no mask" if schema.is_annotated else "no label"
    return in_words(sample.target, schema.target, name_of) or missing


def _fitted(text: str, width: int, *, is_end_kept: bool = False) -> str:
    """Shorten a text to `width` pixels. With `is_end_kept` it is cut in the middle."""
    text = shown = drawable(text)
    for length in range(min(len(text) - 1, _LONGEST_LINE), 0, -1):
        if len(shown) <= _LONGEST_LINE and font(_LETTERS).getlength(shown) <= width:
            break
        end = length // 2 if is_end_kept else 0
        shown = f"{text[: length - end]}..{text[len(text) - end :]}"
    return shown


def _drawn_cells(cells: Sequence[_Cell], grid: _Grid) -> Image.Image:
    side, tallest = grid.side, max(len(cell.pixels) for cell in cells)
    columns = min(len(cells), max(grid.columns, math.isqrt(len(cells))))
    width, height = side + _GAP, tallest + _GAP + 2 + _LINE * max(len(c.caption) for c in cells)
    size = columns * width + _GAP, math.ceil(len(cells) / columns) * height + _GAP
    sheet = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(sheet)
    for number, (pixels, caption, _) in enumerate(cells):
        left, top = _GAP + number % columns * width, _GAP + number // columns * height
        corner = left + (side - pixels.shape[1]) // 2, top + (tallest - pixels.shape[0]) // 2
        sheet.paste(Image.fromarray(pixels), corner)
        for line, (text, colour) in enumerate(caption):
            place = left, top + tallest + 2 + _LINE * line
            pen.text(place, _fitted(text, side), colour, font(_LETTERS))
    return sheet


def _with_legend(cells: Image.Image, entries: Sequence[LegendEntry]) -> Image.Image:
    lines = [(entry.colour, entry.tag) for entry in entries[:_MOST_CLASSES]]
    if more := len(entries[_MOST_CLASSES:]):
        lines.append((_PAPER, f"and {more:,} more"))
    columns, step = max(1, cells.width // _LEGEND_WIDTH), _LINE + 4
    height = _GAP + math.ceil(len(lines) / columns) * step
    sheet = Image.new("RGB", (cells.width, height + cells.height), _PAPER)
    sheet.paste(cells, (0, height))
    pen = ImageDraw.Draw(sheet)
    for number, (colour, name) in enumerate(lines):
        left, top = _GAP + number % columns * _LEGEND_WIDTH, _GAP + number // columns * step
        pen.rectangle((left, top, left + _LINE, top + _LINE), colour, _SOFT)
        pen.text((left + step + 2, top), _fitted(name, _LEGEND_WIDTH - 30), _INK, font(_LETTERS))
    return sheet

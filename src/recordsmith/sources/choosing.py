"""Collects the claims that the formats make on a source, and chooses among them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import groupby
from typing import NamedTuple

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.options import ANNOTATED_TASKS, DETECTION
from recordsmith.sources.advice import FROM_PYTHON
from recordsmith.sources.context import Notes
from recordsmith.sources.detect.claims import Claim, Rank, Search, refusal
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.registry import (
    ADDING_COLUMNS,
    COLUMN_OPTIONS,
    FORMAT_OPTIONS,
    FORMATS,
    TABLES,
    Format,
)
from recordsmith.sources.rows import NamedImages, PairedImages, Rows
from recordsmith.sources.source import Draft
from recordsmith.text import listed

_UNREAD_CONTAINERS = (".arrow", ".h5", ".hdf5", ".mat", ".mdb")


class Candidate(NamedTuple):
    format: Format
    claim: Claim


class Choice(NamedTuple):
    format: Format
    claim: Claim
    result: Rows | list[Draft]
    """The images of these rows have been located."""
    notes: Notes
    losers: Sequence[Candidate] = ()


def choose(search: Search, formats: Sequence[Format] = FORMATS) -> Choice | None:
    """Read the source by the best claim that is not empty."""
    preference = partial(_preference, search)
    candidates = sorted(_candidates(search, formats), key=preference)
    for _, tied in groupby(candidates, preference):
        if choice := _best_of(search, [*tied]):
            search.context.notes.add(choice.notes)
            return choice._replace(losers=[c for c in candidates if c.claim is not choice.claim])
    return None


def title_of(format: Format, rows: Rows) -> str:
    """Return what messages call a source that has given these rows."""
    has_no_class_folders = rows.format == "folders" and not (rows.classes and rows.classes.names)
    return "image files" if has_no_class_folders else format.titles[rows.format]


def idle_options(format: Format, options: SourceOptions) -> set[str]:
    """Return the options that were given, and that this format has no use for."""
    given = {name for name in FORMAT_OPTIONS if getattr(options, name)}
    if format.module != "records" and given & {*ADDING_COLUMNS}:
        given -= {*ADDING_COLUMNS, *COLUMN_OPTIONS}
    return given - {*format.options}


def _preference(search: Search, candidate: Candidate) -> tuple[bool, int, Rank]:
    """Return a claim's sort key: whether it serves the user's task and options, then its rank."""
    options, (format, claim) = search.options, candidate
    lacks_task = options.task in ANNOTATED_TASKS and claim.task != options.task
    # Options cannot change what a single file is, and any folder could pass for one class.
    ignores_options = search.file or claim.rank == Rank.ONE_FOLDER
    idle = idle_options(format._replace(options=()) if ignores_options else format, options)
    return lacks_task, len(idle), claim.rank


def _candidates(search: Search, formats: Sequence[Format]) -> list[Candidate]:
    options, found = search.options, list[Candidate]()
    names = [file.name.lower() for file in search.files]
    lacks_pictures = search.inventory and not (search.has_pictures or options.images)
    formats = [one for one in formats if options.source_format in ("auto", *one.titles)]
    if lacks_pictures:
        formats.sort(key=lambda one: not (one.is_self_contained or one.takes_glob))
    for format in formats:  # Importing a format takes time, so skip those that cannot win.
        is_beaten = any(_preference(search, one) <= (False, 0, Rank.CONTAINER) for one in found)
        is_named = options.annotations and "annotations" in format.options
        needs_suffix = format.suffixes and search.is_auto and not (search.file or is_named)
        if (is_beaten and (format.is_self_contained or lacks_pictures)) or (
            needs_suffix and not any(name.endswith(format.suffixes) for name in names)
        ):
            continue
        module = import_module(f"recordsmith.sources.formats.{format.module}")
        try:
            found += [Candidate(format, claim) for claim in module.claims(search)]
        except DataError as error:  # A damaged file matters only if nothing better is found.
            found.append(Candidate(format, refusal(Rank.CONTAINER, error)))
    return [*found, *_missing_boxes(search)]


def _missing_boxes(search: Search) -> Iterator[Candidate]:
    """Yield a refusal if boxes were asked for, which holds if no format finds any."""
    options, location = search.options, search.options.annotations_path
    is_asked = options.task == DETECTION or (location and options.task == "auto")
    if is_asked and search.has_pictures and not search.context.labels_optional:
        error = DataError(
            f"{f'--annotations {location}' if location else search.tree.location}: no boxes were "
            "found for the images",
            advice="They are read from COCO's JSON, VOC's XML, YOLO's text files, and tables with "
            "the columns xmin, ymin, xmax and ymax. If they lie elsewhere, give --annotations.",
        )
        takes_boxes = next(format for format in FORMATS if "annotations" in format.options)
        yield Candidate(takes_boxes, refusal(Rank.LAST_RESORT, error)._replace(task=DETECTION))


def _best_of(search: Search, tied: Sequence[Candidate]) -> Choice | None:
    """Take the first claim that is not empty; for boxes, the one that covers the most images."""
    best = None
    for format, claim in tied:
        if best and (claim.rank != Rank.BOXES or _covers_all(best.result)):
            break
        result, notes = read_claim(search, claim)
        if result is not None and (best is None or _coverage(result) > _coverage(best.result)):
            best = Choice(format, claim, result, notes)
    return best


def read_claim(search: Search, claim: Claim) -> tuple[Rows | list[Draft] | None, Notes]:
    """Read a claim and locate its images. The notes count only if it is chosen."""
    context = replace(search.context, notes=search.context.notes.blank())
    result = claim.read(context)
    if isinstance(result, Rows) and isinstance(result.images, NamedImages | PairedImages):
        from recordsmith.sources.stages.locating import locate

        result = locate(result, context)
    return result, context.notes


def _coverage(rows: Rows | list[Draft]) -> int:
    """Count the images that have an annotation file. Any folder could pass for background."""
    assert isinstance(rows, Rows) and rows.origins.files is not None
    return int(np.count_nonzero((rows.items.sizes() > 0) & (rows.origins.files != "")))


def _covers_all(rows: Rows | list[Draft]) -> bool:
    assert isinstance(rows, Rows)
    return _coverage(rows) == len(rows) and not (rows.left_out or rows.passed_over)


def not_understood(search: Search) -> DataError:
    """Return the error for a source that no format has claimed."""
    (what, advice), asked = _contents(search), search.options.source_format
    if asked != "auto":
        return DataError(f"{what}; nothing in it fits --source-format {asked}")
    if advice:
        return DataError(what, advice=advice)
    layouts = [*(format.example for format in FORMATS), "a zip or tar archive of any of these"]
    return DataError(f"{what}. These layouts are understood:", layouts)


def _contents(search: Search) -> tuple[str, str]:
    """Say what the source holds, and what to do about it if that is clear."""
    tree, others = search.tree, [file.name for file in search.files]
    unread = [name for name in others if name.lower().endswith(_UNREAD_CONTAINERS)]
    if unread and not search.has_pictures:
        return f"{tree.shown(unread[0])} is a container of another kind", FROM_PYTHON
    if search.inventory is None:
        what = describe(tree.reader.read(search.files, HEAD_BYTES)[0]) or "of no known kind"
        return f"{tree.shown(others[0])} is {what}", ""
    if search.has_pictures:
        names = listed((name for name in others if name.lower().endswith(TABLES)), 3)
        advice = f"If {names} has their labels, give it as SOURCE." if names else ""
        return f"{tree.location} holds images, but no class folders", advice
    if rejected := [f"{name}: {why}" for name, why in search.inventory.root.all_rejected()]:
        return f"{tree.location} holds no images ({listed(rejected, 3)})", "Mend or convert them."
    only = f" (only {listed(others, 3)})" if others else ""
    return f"{tree.location} holds no images{only}", ""

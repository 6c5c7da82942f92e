"""Reads samples from Python. They are consumed once, and all but paths go into a spool."""

import json
import os
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from recordsmith import storage
from recordsmith.errors import DataError, UsageError, callers_errors
from recordsmith.options import REGRESSION
from recordsmith.progress import step
from recordsmith.schema.stored import IGNORED
from recordsmith.sources.choosing import choose
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.roles import marked_labels
from recordsmith.sources.formats.samples import targets
from recordsmith.sources.formats.samples.collecting import TARGET_KEYS, Collector, Samples
from recordsmith.sources.formats.samples.pictures import IF_CHANNELS_LAST
from recordsmith.sources.formats.samples.spooling import NO_FILE, Spool, files_of
from recordsmith.sources.items import FileItems
from recordsmith.sources.items.samples import SampleItems
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.registry import FORMATS, SAMPLES, Format
from recordsmith.sources.rows import ClassNames, RowOrigins, Rows, column_of, repeated
from recordsmith.sources.stages.class_files import told_apart
from recordsmith.sources.tables.columns import column_place, label_places
from recordsmith.sources.tree.files import Numbers, Tree, folder_tree
from recordsmith.storage import Entry
from recordsmith.text import counted, dimensions, nfc

_MOST_BAD_AT_START = 1000
"""Reading stops if so many samples are bad before any is good, since an option must be missing."""


def read(samples: Samples, where: str, context: Context) -> tuple[Rows, str]:
    """Return the rows, and the task that the options or else the samples name."""
    with closing(Spool(context)) as spool:
        collector = Collector(samples, spool, context)
        progress = context.options.progress if samples.count else None
        with step(progress, "Reading samples", samples.count or 0, "images") as advance:
            for sample in _from_caller(samples.values):
                collector.add(sample)
                advance(1)
                if len(collector.faults) == len(collector.names) == _MOST_BAD_AT_START:
                    break
    if not collector.names:
        raise DataError(
            f"no records: {where} is empty", advice="A generator can be used only once."
        )
    if not (collector.faults or context.split):  # Another split may have a use for them.
        _refuse_idle_options(collector, context.options)
    if len(collector.faults) == len(collector.names):
        count = counted(len(collector.names), "sample")
        message = f"no records: {where} begins with {count}, none of which can be used"
        raise DataError(message, [*collector.faults.values()][:5])
    rows = _rows(collector, spool, samples, where)
    _check_channel_order(rows, context.options)
    own = (
        samples.column_classes.get("labels", samples.classes)
        if collector.boxes
        else samples.classes
    )
    classes = told_apart({n: nfc(name) for n, name in own.items()}, context)
    if collector.masks:
        return _with_masks(rows, collector, classes, samples, context), context.options.task
    if collector.boxes:
        stated = [collector.boxes.get(row, targets.NO_BOXES) for row in range(len(rows))]
        rows = _requiring(rows, "boxes", collector.boxes)
        classes = classes or _digit_names([box.labels for box in stated], context.options)
        return targets.with_boxes(rows, stated, classes, context.options), context.options.task
    return _with_labels(rows, collector.has_pairs, classes, samples, context)


def read_table(write: Callable[[str], object], context: Context) -> tuple[Format, Rows]:
    """Read a DataFrame as the CSV file that it writes. Its paths start from the current folder."""
    tree, file = _scratch_file("DataFrame.csv", write, context)
    images = context.options.images or "."
    options = replace(context.options, source_format="csv", images=images, text_encoding="utf-8")
    search = Search(tree, file, None, replace(context, options=options))
    choice = choose(search, [one for one in FORMATS if "csv" in one.titles])
    assert choice and isinstance(choice.result, Rows)  # The label table claims any such file.
    return choice.format, choice.result


def _scratch_file(
    name: str, write: Callable[[str], object], context: Context
) -> tuple[Tree, Entry]:
    """Write a file that messages call by its name alone."""
    folder = os.path.join(context.scratch, os.urandom(8).hex())
    os.makedirs(folder)
    write(os.path.join(folder, name))
    tree = folder_tree(folder)._replace(location="")
    return tree, tree.children("")[0]


def _refuse_idle_options(collector: Collector, options: SourceOptions) -> None:
    if options.box_format and not collector.boxes:
        raise UsageError("box_format is for samples with 'boxes', and these have none")
    if (options.bgr or options.channels_first) and not collector.has_arrays:
        name = "bgr" if options.bgr else "channels_first"
        raise UsageError(f"{name} is for arrays, and these samples have files or PIL images")


def _from_caller(values: Iterable[Any]) -> Iterator[Any]:
    with callers_errors():
        yield from values


def _rows(collector: Collector, spool: Spool, samples: Samples, where: str) -> Rows:
    count = len(collector.names)
    forms = np.array(collector.forms, np.int64).reshape(count, -1)
    columns = {
        name: column_of([*map(cells.get, range(count))])
        for name, cells in collector.columns.items()
        if cells is not None
    }
    place = column_place([*columns], "split")
    if place is not None and (words := samples.column_classes.get(split := [*columns][place])):
        columns[split] = column_of([*map(words.get, columns[split])])
    bands, misfits = _bands(forms, collector.faults)
    return Rows(
        format=SAMPLES.module,
        images=SampleItems(
            reader=spool.reader(), files=files_of(collector.names, collector.images), forms=forms
        ),
        splits=repeated([samples.split], [count]),
        origins=RowOrigins(where),
        faults=misfits | collector.faults,
        columns=columns,
        column_names=[*collector.columns],
        split_column="split" if "split" in columns else None,
        bands=bands,
    )


def _bands(forms: Numbers, bad: Collection[int]) -> tuple[int | None, dict[int, str]]:
    """Return the usual number of channels if they are no colours, and the rows that cannot fit."""
    _, _, channels, _, has_alpha, _ = forms.T
    bands = np.where(has_alpha | np.isin(channels, (0, 1, 3)), 0, channels)
    usual = int(np.bincount(np.delete(bands, [*bad]), minlength=1).argmax())
    # Colours and four channels can be made of one another.
    is_misfit = ~np.isin(bands, (0, 4) if usual in (0, 4) else usual)
    others = f"have {usual} channels" if usual else "are grey or in colour"
    faults = {
        row: f"sample {row}: its 'image' is not like most, which {others}"
        for row in np.flatnonzero(is_misfit).tolist()
    }
    return usual or None, faults


def _check_channel_order(rows: Rows, options: SourceOptions) -> None:
    """Refuse arrays of many channels if none of their shapes shows that those come last.

    A square shows it, as does a last axis that is the shortest, or a first one that varies.
    """
    assert isinstance(rows.images, SampleItems)
    if options.channels_first or not rows.bands or rows.bands <= 4:
        return
    sides = np.delete(rows.images.forms[:, :2], [*rows.faults], axis=0)
    first, second = sides.T[::-1] if options.transpose else sides.T
    if ((first == second) | (rows.bands <= sides.min(axis=1)) | (first != first[0])).any():
        return
    raise DataError(
        f"{rows.origins.where}: an image of {dimensions((first[0], second[0], rows.bands))} could "
        f"have {first[0]} channels or {rows.bands}",
        advice=f"If it is C×H×W, give channels_first=True. {IF_CHANNELS_LAST}.",
    )


def _requiring(rows: Rows, key: str, present: Mapping[int, object]) -> Rows:
    lacking = (row for row in range(len(rows)) if row not in present)
    return rows.with_faults({row: f"sample {row} has no '{key}', as others do" for row in lacking})


def _with_masks(
    rows: Rows, collector: Collector, classes: Mapping[int, str], samples: Samples, context: Context
) -> Rows:
    assert isinstance(rows.images, SampleItems)
    facts = array("q", (n for row in range(len(rows)) for n in collector.masks.get(row, NO_FILE)))
    names = [f"#{row}" for row in range(len(rows))]
    masks = FileItems(rows.images.reader, files_of(names, facts))
    if classes and samples.ignores_white:
        classes = {IGNORED: "ignored", **classes}
    legends = [_legend(classes, context)] if classes else []
    return replace(_requiring(rows, "mask", collector.masks), masks=masks, legends=legends)


def _legend(classes: Mapping[int, str], context: Context) -> tuple[Tree, Entry]:
    """Write the classes to a file, which is then read like any legend beside masks."""
    content = json.dumps([{"id": n, "name": text} for n, text in sorted(classes.items())]).encode()
    return _scratch_file("dataset.classes", partial(storage.save, content=content), context)


def _with_labels(
    rows: Rows, has_pairs: bool, classes: Mapping[int, str], samples: Samples, context: Context
) -> tuple[Rows, str]:
    options, names, where = context.options, [*rows.columns], rows.origins.where
    marked = [name for name in names if name in samples.column_classes and name != "split"]
    usual = ["target"] if options.task == REGRESSION and "target" in names else []
    if options.task != REGRESSION:
        usual = [*marked_labels(names, [] if "label" in names else marked, where, options)]
    given = [names[place] for place in label_places(names, options.label_columns)]
    chosen = given if options.label_column else usual or given
    if len(chosen) != 1:
        return rows, options.task
    name, task = chosen[0], options.task
    cells = rows.columns[name].tolist()
    if name in samples.column_classes:
        classes = told_apart(dict(samples.column_classes[name]), context)
    elif name not in TARGET_KEYS:
        classes = {}
    if task == "auto" and not (classes or options.classes):
        if name == "target" or samples.target_names:
            task = REGRESSION
        elif has_pairs:
            task = targets.task_of_floats(cells, where) or task
    if task == REGRESSION:
        return _with_numbers(rows, name, cells, samples.target_names), task
    classes = classes or _digit_names(cells, options)
    columns = {**rows.columns, name: column_of(targets.label_cells(cells, classes))}
    own = ClassNames(names=classes) if classes else None
    return replace(rows, columns=columns, label_columns=(name,), classes=own), task


def _digit_names(cells: Iterable[Any], options: SourceOptions) -> dict[int, str]:
    """Name numbers by their places in `classes`, where they would pass for names such as '10'."""
    if options.renames or not any(map(str.isdecimal, options.class_list)):
        return {}
    labels = (one for cell in cells for one in (cell if type(cell) is list else [cell]))
    return {} if str in map(type, labels) else dict(enumerate(options.class_list))


def _with_numbers(rows: Rows, key: str, cells: list[Any], names: tuple[str, ...]) -> Rows:
    """Give each of the numbers a column, so that a bad one costs only its sample."""
    lists = [[] if cell is None else cell if isinstance(cell, list) else [cell] for cell in cells]
    width = next((n for n, _ in Counter(filter(None, map(len, lists))).most_common(1)), 1)
    if len(names) != width:
        stem = "target" if key in TARGET_KEYS else key
        names = (stem,) if width == 1 else tuple(f"{stem}{n}" for n in range(width))
    faults = {
        row: f"sample {row}: its '{key}' has {len(one)} numbers, and most have {width}"
        for row, one in enumerate(lists)
        if len(one) not in (0, width)
    }
    columns = {
        name: column_of([one[place] if len(one) == width else None for one in lists])
        for place, name in enumerate(names)
    }
    return replace(
        rows.with_faults(faults),
        columns={**rows.columns, **columns},
        column_names=[*dict.fromkeys([*(n for n in rows.column_names or () if n != key), *names])],
        label_columns=names,
    )

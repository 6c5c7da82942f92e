"""The label and the name of each number or colour that the masks hold."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.dataset.naming import MANIFEST_SUFFIX
from recordsmith.errors import DataError
from recordsmith.schema.stored import IGNORED
from recordsmith.sources.classes import LabelTable, label_table, parse_classes, relabelled
from recordsmith.sources.formats.masks.legend import LegendRow, colour_name, parse_legend
from recordsmith.sources.formats.masks.survey import BLENDED, VISIBLE, Values
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.walk import Walk
from recordsmith.text import counted, listed

NO_CLASS = -1
_LEGEND_FILE = (
    r"_?(classes|class[_-]?(dict|names|colou?rs|map)|label[_-]?(map|colou?rs|names)|legend|codes"
    r"|id2label|labels)\.(csv|txt|json)"
)
_LEGEND_BYTES = 1 << 20
_IGNORE_NAMES = r"_*(ignored?|void|unlabell?ed|unknown|border|boundary)_*"
_MOST_SCATTERED = 160
"""Values that make no areas. A grey photograph has more."""
_MOST_UNLISTED = 0.25
"""Of the pixels that are not of the commonest colour, which is mostly the background."""


class Numbering(NamedTuple):
    labels: list[int]
    """For each of the `Values`."""
    classes: dict[int, str]
    detail: str = ""
    warnings: tuple[str, ...] = ()


def numbering(values: Values, walks: list[Walk]) -> Numbering:
    options, where = walks[0].options, walks[0].tree.location
    if rows := _given_legend(options):
        return _by_legend(values, rows, str(options.classes), options)
    warnings: list[str] = []
    own = _by_files(values, walks, warnings) or _unnamed(values, where)
    labels = np.array(own.labels)
    has_class = labels != NO_CLASS
    labels[has_class], table = relabelled(labels[has_class], own.classes, options, where)
    is_renamed = not set(own.classes.values()) <= set(table.classes.values())
    if options.classes and values.are_colours and is_renamed:
        warnings = [_named_in_order(own.classes, table.classes, options.classes)]
    elif options.classes:
        warnings = []
    # Greys that are meant to be seen, such as 0, 128 and 255.
    if table.warnings and not has_class.all() and max(table.classes) >= VISIBLE:
        warnings.append(
            f"the value {IGNORED} is ignored. If it is a class, name each value in --classes "
            f"FILE, in lines such as '{IGNORED},road'"
        )
    warnings += [*own.warnings, *table.warnings]
    return Numbering(labels.tolist(), table.classes, own.detail, tuple(warnings))


def _given_legend(options: SourceOptions) -> list[LegendRow]:
    path = options.classes or ""
    entry = storage.info(path) if path and not path.endswith(MANIFEST_SUFFIX) else None
    if entry is None or entry.kind == "folder":
        return []
    return parse_legend(options.texts.decode(storage.read(path), path), path)


def _named_in_order(own: dict[int, str], given: dict[int, str], path: str) -> str:
    if len(given) != len(own):
        raise DataError(
            f"{path} has {counted(len(given), 'name')} without colours, and the masks have "
            f"{counted(len(own), 'colour')}: {listed(own.values(), 20)}",
            advice="Write each name with its colour, as in 'road,#804080'.",
        )
    pairs = (f"{old} is {new}" for old, new in zip(own.values(), given.values(), strict=True))
    return f"{path} gives no colours, so its names go by their order: {listed(pairs, 20)}"


def _unnamed(values: Values, where: str) -> Numbering:
    keys = values.keys
    _refuse_blended(values, where)
    if values.are_colours:
        classes = dict(enumerate(map(colour_name, keys)))
        return Numbering([*classes], classes, "colours numbered in the order of #rrggbb")
    if _is_black_and_white(values):
        return Numbering([min(key, 1) for key in keys], {0: "0", 1: "1"}, f"{keys[-1]} as class 1")
    labels = [NO_CLASS if key == IGNORED else key for key in keys]
    return Numbering(labels, {}, f"{IGNORED} ignored" if IGNORED in keys else "")


def _is_black_and_white(values: Values) -> bool:
    return not values.are_colours and values.keys in ([0, 255], [255], [0, 65535])


def _refuse_blended(values: Values, where: str) -> None:
    """Blending makes many values that lie only in thin lines between the real ones."""
    is_thin = values.pixels < 3 * values.runs
    are_edges = is_thin.sum() >= max(8, len(is_thin) / 2)
    are_edges &= values.pixels[is_thin].sum() < 0.3 * values.pixels.sum()
    is_photo = is_thin.sum() > _MOST_SCATTERED
    if are_edges or is_photo or len(values.keys) > IGNORED + (not values.are_colours):
        why = "most only along edges" if are_edges else "too many for classes"
        raise DataError(
            f"the masks of {where} hold {len(values.keys):,} values, {why}, as in "
            f"{values.examples[values.pixels.argmin()]}. They are probably {BLENDED}",
            advice="Export them without smoothing, and resize them by nearest neighbour. If each "
            "value is a class, name them in --classes FILE, as in '7,road' or 'road,#804080'.",
        )


def _by_files(values: Values, walks: list[Walk], warnings: list[str]) -> Numbering | None:
    """By the legends that lie beside the masks."""
    fitting: dict[str, Numbering] = {}
    for name, text in _legend_files(walks):
        try:
            rows = parse_legend(text, name)
            if not (rows or name.lower().endswith(".txt")):
                continue  # A table of something else, such as the images' labels.
            rows = rows or [LegendRow(one, n) for n, one in parse_classes(text, name).items()]
            fitting[name] = _by_legend(values, rows, name, walks[0].options)
        except DataError as error:
            warnings.append(f"{error.args[0]}. It is not used; --classes takes another legend")
    first = next(iter(fitting.values()), None)
    if first and any(other[:2] != first[:2] for other in fitting.values()):
        raise DataError(
            f"these legends differ: {listed(fitting)}",
            advice="Make them alike, or give the one that holds for all the masks as --classes.",
        )
    return first


def _legend_files(walks: list[Walk]) -> Iterator[tuple[str, str]]:
    for walk in walks:
        files = [
            file
            for file in walk.others()
            if re.fullmatch(_LEGEND_FILE, posixpath.basename(file.name), re.IGNORECASE)
            and 0 < file.size <= _LEGEND_BYTES
        ]
        for file, content in zip(files, walk.tree.reader.read(files), strict=True):
            yield file.name, walk.options.texts.decode(content, walk.tree.shown(file.name))


def _by_legend(
    values: Values, rows: list[LegendRow], where: str, options: SourceOptions
) -> Numbering:
    """Several rows may have one name, and are then one class."""
    named = [row for row in rows if not _is_ignored(row)]
    names = [*dict.fromkeys(row.name for row in named)]
    stated = {row.number: row.name for row in named if row.number is not None}
    keeps_numbers = len(stated) == len(named) == len(names) and max(stated, default=0) < IGNORED
    table = LabelTable(dict(enumerate(names)))
    if keeps_numbers:
        table = label_table({"": [*map(str, stated)]}, replace(options, classes=None))
        table = table._replace(classes={n: stated[int(old)] for n, old in table.classes.items()})
    classes = table.classes
    labels = {name: label for label, name in classes.items()}
    match = _match_colours if values.are_colours else _match_numbers
    found, warnings = match(values, rows, where)
    own = [labels[row.name] if row and not _is_ignored(row) else NO_CLASS for row in found]
    return Numbering(
        own, classes, f"classes from {storage.split(where)[1]}", (*warnings, *table.warnings)
    )


def _is_ignored(row: LegendRow) -> bool:
    return row.number == IGNORED and re.fullmatch(_IGNORE_NAMES, row.name.lower()) is not None


_Match = tuple[list[LegendRow | None], list[str]]


def _match_numbers(values: Values, rows: list[LegendRow], where: str) -> _Match:
    """By the legend's numbers, or else by its colours, or else by the order of its rows."""
    by_number = {row.number: row for row in rows if row.number is not None}
    by_colour = {row.colour: row for row in rows}
    found = [by_colour.get(colour) for colour in values.colours]
    is_whole = all(row or key == IGNORED for row, key in zip(found, values.keys, strict=True))
    if by_number or not is_whole:
        found = [(by_number or dict(enumerate(rows))).get(key) for key in values.keys]
    unnamed = [key for row, key in zip(found, values.keys, strict=True) if not row]
    if _is_black_and_white(values) and len(rows) <= 2 and not found[-1]:
        found[-1] = by_number.get(1) if by_number else next(iter(rows[1:]), None)
        unnamed = [key for row, key in zip(found, values.keys, strict=True) if not row]
    elif IGNORED in unnamed:
        unnamed.remove(IGNORED)
    if unnamed:
        raise DataError(
            f"{where} does not name these values of the masks: {listed(unnamed, 10)}",
            [f"{unnamed[0]} is in {values.examples[values.keys.index(unnamed[0])]}"],
            advice="Add an entry for each, in the form of the others.",
        )
    by_order = f"the masks lack the colours of {where}, so its rows name the values from 0"
    return found, [] if by_number or is_whole else [by_order]


def _match_colours(values: Values, rows: list[LegendRow], where: str) -> _Match:
    by_colour = {row.colour: row for row in rows if row.colour is not None}
    found = [by_colour.get(colour) for colour in values.keys]
    unlisted = [place for place in np.argsort(-values.pixels).tolist() if not found[place]]
    shown = listed((colour_name(values.keys[place]) for place in unlisted), 10)
    lacking = [f"{r.name} {colour_name(c)}" for c, r in by_colour.items() if c not in values.keys]
    remarks = [f"no mask has these colours of {where}: {listed(lacking, 10)}"] if lacking else []
    pixels = values.pixels[unlisted].sum()
    if pixels > _MOST_UNLISTED * (values.pixels.sum() - values.pixels.max()):
        raise DataError(
            ", and ".join([f"{where} does not list these colours of the masks: {shown}", *remarks]),
            advice="Write each class with the colour that the masks have, as in 'road,#804080'.",
        )
    ignored = f"{counted(pixels, 'pixel')} of colours that {where} lacks will be ignored: {shown}"
    return found, [*remarks, ignored] if unlisted else remarks

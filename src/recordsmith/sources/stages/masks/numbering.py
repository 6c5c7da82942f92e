"""Finds the class of each number or colour that the masks hold, by a legend or without one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.dataset.naming import MANIFEST_SUFFIX
from recordsmith.errors import DataError
from recordsmith.images.masks import LEAST_RUN
from recordsmith.images.types import Array
from recordsmith.schema.stored import IGNORED
from recordsmith.sources.advice import FROM_PYTHON
from recordsmith.sources.context import Context
from recordsmith.sources.rows import ClassNames, Numbering
from recordsmith.sources.stages.class_files import parse_classes, read_classes
from recordsmith.sources.stages.masks.legend import (
    LabelMapping,
    LegendRow,
    colour_name,
    parse_label_mapping,
    parse_legend,
)
from recordsmith.sources.stages.masks.survey import BLENDED, VISIBLE, Values
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import counted, listed, nfc
from recordsmith.textfile import decode_text

NO_CLASS = -1
_IGNORE_NAMES = r"_*ignored?_*"
_NAMES_OF_255 = r"_*(ignored?|void|unlabell?ed|unknown|border|boundary)_*"
_MOST_SCATTERED = 160
"""Only a grey photograph has more thin values than this."""
_STRAY_SHARE = 0.001
"""A colour that covers less than this share of all the pixels may be a slip of the brush."""
_VISIBLE_STEP = 16
_MOST_UNLISTED = 0.25
"""A legend may lack the colours of this share of the pixels, not counting the background."""


class MaskMeanings(NamedTuple):
    numbers: list[int]
    """This gives the number of the class for each of the `Values`."""
    classes: ClassNames
    detail: str = ""
    warnings: tuple[str, ...] = ()
    is_given: bool = False
    """The classes are those of a legend in --classes."""
    doubt: DataError | None = None
    """A class may be lost. This stops the pack, unless the user has given --classes."""


def number_values(
    values: Values, legends: Sequence[tuple[Tree, Entry]], where: str, context: Context
) -> MaskMeanings:
    path, unfit = context.options.classes_origin, list[str]()
    given = _given_text(context)
    if mapping := parse_label_mapping(given, str(path)):
        meanings = _by_mapping(values, mapping, str(path))._replace(is_given=True)
    elif rows := parse_legend(given, str(path)):
        meanings = _by_legend(values, rows, str(path), context)._replace(is_given=True)
    else:
        meanings = _by_files(values, legends, unfit, context) or _unnamed(values, where)
        if path and values.are_colours:
            _check_plain_list(meanings.classes, path, context)
    if meanings.doubt and not path:
        raise meanings.doubt
    context.describe(meanings.detail)
    context.warn(*([] if path else unfit), *meanings.warnings)
    return meanings


def _given_text(context: Context) -> str:
    path = context.options.classes_path or ""
    entry = storage.info(path) if path and not path.endswith(MANIFEST_SUFFIX) else None
    if entry is None or entry.kind == "folder":
        return ""
    return context.decode(storage.read(path), path)


def _by_mapping(values: Values, mapping: LabelMapping, where: str) -> MaskMeanings:
    labels = {key: mapping.labels.get(key, key) for key in values.keys}
    known = set() if values.are_colours else {IGNORED, *mapping.names}
    if unnamed := [key for key, label in labels.items() if label not in known]:
        raise DataError(
            f"{where} has no class for these values of the masks: {listed(unnamed, 10)}",
            advice="Add them to label_mapping. The masks must hold numbers, and no colours.",
        )
    numbers = [NO_CLASS if label == IGNORED else label for label in labels.values()]
    detail = f"classes from label_mapping in {storage.split(where)[1]}"
    return MaskMeanings(numbers, ClassNames(Numbering.STORED, mapping.names), detail)


def _check_plain_list(classes: ClassNames, path: str, context: Context) -> None:
    """Check a list of names without colours, which can name the masks' colours only by order."""
    own = classes.names.values()
    given = read_classes(path, context, own).values()
    if set(own) <= set(given):
        return
    if len(given) != len(own):
        raise DataError(
            f"{path} has {counted(len(given), 'name')} without colours, and the masks have "
            f"{counted(len(own), 'colour')}: {listed(own, 20)}",
            advice="Write each name with its colour, as in 'road,#804080'.",
        )
    pairs = (f"{old} is {new}" for old, new in zip(own, given, strict=True))
    context.warn(f"{path} gives no colours, so its names go by their order: {listed(pairs, 20)}")


def _unnamed(values: Values, where: str) -> MaskMeanings:
    keys = values.keys
    _refuse_blended(values, where)
    if values.are_colours:
        classes = ClassNames(names=dict(enumerate(map(colour_name, keys))))
        return MaskMeanings([*classes.names], classes, "colours numbered in the order of #rrggbb")
    if _is_black_and_white(values):
        classes = ClassNames(names={0: "0", 1: "1"})
        return MaskMeanings([min(key, 1) for key in keys], classes, f"{keys[-1]} as class 1")
    numbers = [NO_CLASS if key == IGNORED else key for key in keys]
    if IGNORED not in keys:
        return MaskMeanings(numbers, ClassNames())
    meanings = MaskMeanings(numbers, ClassNames(), f"{IGNORED} ignored")
    if max(numbers) < max(VISIBLE, len(numbers)):
        return meanings
    # Greys such as 0, 128 and 255 are meant to be seen, and white is then a class like the others.
    advice = f"name each value in --classes FILE, in lines such as '{IGNORED},road'"
    meanings = meanings._replace(
        warnings=(f"the value {IGNORED} is ignored. If it is a class, {advice}",)
    )
    if np.diff(keys).min() < _VISIBLE_STEP:
        return meanings
    doubt = DataError(
        f"the masks of {where} hold the greys {listed(keys, 10)}, so {IGNORED} could be a class, "
        "or mark pixels to ignore",
        advice=f"To say which, {advice} or '{IGNORED},ignore'.",
    )
    return meanings._replace(doubt=doubt)


def _is_black_and_white(values: Values) -> bool:
    return not values.are_colours and values.keys in ([0, 255], [255], [0, 65535])


def _are_thin(values: Values) -> Array:
    """Mark the values that make lines or specks, and no areas."""
    is_thin: Array = values.pixels < LEAST_RUN * values.runs
    return is_thin


def _refuse_blended(values: Values, where: str) -> None:
    """Refuse blended masks, in which many values lie only in thin lines between the real ones."""
    is_thin = _are_thin(values)
    are_edges = is_thin.sum() >= max(8, len(is_thin) / 2)
    are_edges &= values.pixels[is_thin].sum() < 0.3 * values.pixels.sum()
    is_photo = is_thin.sum() > _MOST_SCATTERED
    if are_edges or is_photo or len(values.keys) > IGNORED + (not values.are_colours):
        why = "most only along edges" if are_edges else "too many for classes"
        raise DataError(
            f"the masks of {where} hold {len(values.keys):,} values, {why}, as in "
            f"{values.examples[values.pixels.argmin()]}. They are probably {BLENDED}",
            advice="If each value is a class, name them in --classes FILE, as in '7,road' or "
            "'road,#804080'. Otherwise export them without smoothing, or threshold them "
            f"yourself: {FROM_PYTHON}",
        )


def _by_files(
    values: Values, legends: Sequence[tuple[Tree, Entry]], unfit: list[str], context: Context
) -> MaskMeanings | None:
    """Use the legends that lie with the masks, and add a warning to `unfit` for each other one."""
    fitting: dict[str, MaskMeanings] = {}
    for tree, file in legends:
        name = file.name
        if name.lower().endswith((".yaml", ".yml")):
            text = decode_text(tree.reader.read([file])[0])
            if mapping := parse_label_mapping(text, name):
                fitting[tree.shown(name)] = _by_mapping(values, mapping, name)
            continue
        text = context.text(tree, file)
        try:
            rows = parse_legend(text, name)
            if not (rows or name.lower().endswith(".txt")):
                continue  # A table of something else, such as the images' labels.
            rows = rows or [LegendRow(one, n) for n, one in parse_classes(text, name).items()]
            fitting[tree.shown(name)] = _by_legend(values, rows, name, context)
        except DataError as error:
            unfit.append(f"{error.args[0]}. It is not used; --classes takes another legend")
    first = next(iter(fitting.values()), None)
    if first and any(other[:2] != first[:2] for other in fitting.values()):
        raise DataError(
            f"these legends differ: {listed(fitting)}",
            advice="Make them alike, or give the one that holds for all the masks as --classes.",
        )
    return first


def _by_legend(values: Values, rows: list[LegendRow], where: str, context: Context) -> MaskMeanings:
    """Name the masks' values by a legend. Several rows with one name are one class."""
    named = [row for row in rows if not _is_ignored(row)]
    names = dict(enumerate(dict.fromkeys(row.name for row in named)))
    stated = dict(sorted({row.number: row.name for row in named if row.number is not None}.items()))
    if len(stated) == len(named) == len(names) and max(stated, default=0) < IGNORED:
        names = dict(enumerate(stated.values())) if context.options.labels == "index" else stated
    numbers = {name: number for number, name in names.items()}
    match = _match_colours if values.are_colours else _match_numbers
    # The pixels of other classes are ignored anyway, so the legend need not name them.
    wanted = {*map(nfc, context.options.kept_classes)}
    may_lack = bool(wanted) and wanted <= numbers.keys()
    found, warnings = match(values, rows, where, may_lack)
    own = [numbers[row.name] if row and not _is_ignored(row) else NO_CLASS for row in found]
    detail = f"classes from {storage.split(where)[1]}"
    doubt = _lost_colours(values, found, where) if values.are_colours and not may_lack else None
    classes = ClassNames(Numbering.STORED, names)
    return MaskMeanings(own, classes, detail, tuple(warnings), doubt=doubt)


def _lost_colours(values: Values, found: list[LegendRow | None], where: str) -> DataError | None:
    """Return an error if a legend lacks colours that are no stray pixels and no blended edges."""
    is_class = ~_are_thin(values) & (values.pixels >= _STRAY_SHARE * values.pixels.sum())
    if not (lost := [place for place in np.flatnonzero(is_class).tolist() if not found[place]]):
        return None
    names = [colour_name(values.keys[place]) for place in lost]
    return DataError(
        f"{where} does not list these colours of the masks: {listed(names, 10)}",
        [f"{names[0]} is in {values.examples[lost[0]]}"],
        advice="Add an entry for each. To ignore their pixels, call them 'ignore' there, or give "
        "that file as --classes.",
    )


def _is_ignored(row: LegendRow) -> bool:
    """Return whether a row marks ignored pixels. 'void' and 'border' do so only for 255."""
    names = _NAMES_OF_255 if row.number == IGNORED else _IGNORE_NAMES
    return re.fullmatch(names, row.name.lower()) is not None


_Match = tuple[list[LegendRow | None], list[str]]


def _match_numbers(values: Values, rows: list[LegendRow], where: str, may_lack: bool) -> _Match:
    """Match values to a legend's rows by number, or else by colour, or else by order."""
    by_number = {row.number: row for row in rows if row.number is not None}
    by_colour = {row.colour: row for row in rows}
    found = [by_colour.get(colour) for colour in values.colours]
    is_whole = all(row or key == IGNORED for row, key in zip(found, values.keys, strict=True))
    if by_number or not is_whole:
        found = [*map((by_number or dict(enumerate(rows))).get, values.keys)]
    is_white_a_class = _is_black_and_white(values) and len(rows) <= 2
    if is_white_a_class and not found[-1]:
        found[-1] = by_number.get(1) if by_number else next(iter(rows[1:]), None)
    lacking = (key for row, key in zip(found, values.keys, strict=True) if not row)
    unnamed = [key for key in lacking if key != IGNORED or is_white_a_class]
    if unnamed and not (may_lack and by_number):
        raise DataError(
            f"{where} does not name these values of the masks: {listed(unnamed, 10)}",
            [f"{unnamed[0]} is in {values.examples[values.keys.index(unnamed[0])]}"],
            advice="Add an entry for each, in the form of the others.",
        )
    by_order = f"the masks lack the colours of {where}, so its rows name the values from 0"
    return found, [] if by_number or is_whole else [by_order]


def _match_colours(values: Values, rows: list[LegendRow], where: str, may_lack: bool) -> _Match:
    by_colour = {row.colour: row for row in rows if row.colour is not None}
    found = [by_colour.get(colour) for colour in values.keys]
    unlisted = [place for place in np.argsort(-values.pixels).tolist() if not found[place]]
    shown = listed((colour_name(values.keys[place]) for place in unlisted), 10)
    lacking = [f"{r.name} {colour_name(c)}" for c, r in by_colour.items() if c not in values.keys]
    remarks = [f"no mask has these colours of {where}: {listed(lacking, 10)}"] if lacking else []
    pixels = values.pixels[unlisted].sum()
    if may_lack and not lacking:
        return found, []
    if pixels > _MOST_UNLISTED * (values.pixels.sum() - values.pixels.max()):
        raise DataError(
            ", and ".join([f"{where} does not list these colours of the masks: {shown}", *remarks]),
            advice="Write each class with the colour that the masks have, as in 'road,#804080'.",
        )
    ignored = f"{counted(pixels, 'pixel')} of colours that {where} lacks will be ignored: {shown}"
    return found, [*remarks, ignored] if unlisted else remarks

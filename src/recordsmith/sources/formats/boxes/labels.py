"""The one table of labels for the boxes of all splits. Labels begin at 1."""

import re
from collections.abc import Collection, Iterable

from recordsmith.sources.classes import (
    LabelTable,
    check_spelling,
    from_one,
    not_listed,
    read_classes,
)
from recordsmith.sources.formats.boxes.model import AnnotationSet
from recordsmith.sources.source import SourceOptions


def box_labels(found: AnnotationSet, options: SourceOptions) -> tuple[LabelTable, dict[str, int]]:
    """The table, and the label of each name that a box has."""
    firsts = {box.name: (one, box) for one in reversed(found.annotations) for box in one.boxes}
    names = set(firsts)
    if options.classes:
        return _given(names, found, options.classes, options)
    if found.classes:
        table = LabelTable(dict(sorted(found.classes.items())))
    elif _are_numbers(names) and options.labels != "index":
        shift = int(found.counts_from_0 or "0" in names)
        table = LabelTable({int(name) + shift: name for name in sorted(names, key=int)})
    else:
        places = (
            (f"{a.origin}, {a.counted_by} {box.place}", box.name) for a, box in firsts.values()
        )
        check_spelling({place: [name] for place, name in places if len(name) > 1})  # 'A' and 'a'.
        table = LabelTable(
            dict(enumerate(sorted(names, key=int if _are_numbers(names) else str), 1))
        )
    return table, table.labels


def _are_numbers(names: Collection[str]) -> bool:
    return all(re.fullmatch("0|[1-9][0-9]{0,8}", name) for name in names)


def _given(
    names: set[str], found: AnnotationSet, path: str, options: SourceOptions
) -> tuple[LabelTable, dict[str, int]]:
    """Where the boxes have only numbers, the file gives these their names."""
    written = read_classes(path, options, names)
    if not names <= {*written.values()}:
        written = _with_ids_last(written.values()) or written
    table = LabelTable(from_one(written, names))
    labels = table.labels
    if not names <= labels.keys() and _are_numbers(names):
        is_shifted = found.counts_from_0 and 0 not in written
        numbered = dict(enumerate(written.values())) if is_shifted else written
        labels = {str(n): labels[name] for n, name in numbered.items() if name in labels}
    if unknown := names - labels.keys():
        raise not_listed(path, unknown)
    return table, labels


def _with_ids_last(lines: Iterable[str]) -> dict[int, str]:
    """keras-retinanet writes 'cat,0'."""
    rows = [re.fullmatch(r"(.+?) *, *([0-9]{1,9})", line) for line in lines]
    classes = dict(sorted((int(row[2]), row[1]) for row in rows if row))
    return classes if len({*classes.values()}) == len(rows) else {}

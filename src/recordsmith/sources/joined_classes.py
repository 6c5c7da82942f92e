"""One table of classes for several sources, or for a source and an earlier dataset."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recordsmith.errors import DataError
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.classes import check_spelling
from recordsmith.sources.source import Source
from recordsmith.text import listed

_NAMED_BY_THE_USER = ("folders", "csv", "voc")
"""In these formats even a number is a name that somebody chose, and the names decide the order."""


class NamedSource(NamedTuple):
    location: str
    source: Source


def has_labels(source: Source) -> bool:
    return bool((source.labels != UNLABELLED).any())


def joined_classes(named: Sequence[NamedSource]) -> dict[int, str]:
    return _by_name([one for one in named if has_labels(one.source)]) or _carried_classes(named)


def _by_name(labelled: Sequence[NamedSource]) -> dict[int, str]:
    labelled = [one for one in labelled if one.source.class_table()]  # Background has no class.
    tables = {location: source.class_table() for location, source in labelled}
    worded = [location for location, table in tables.items() if has_words(table)]
    only_words = not any(name.isdecimal() for at in worded for name in tables[at].values())
    for location, source in labelled:
        is_numbered_list = source.format == "csv" and not has_words(tables[location])
        if worded and (has_bare_numbers(source) or (is_numbered_list and only_words)):
            raise unjoinable(location, worded[0], tables[worded[0]])
    check_spelling({location: [*table.values()] for location, table in tables.items()})
    names = {name for table in tables.values() for name in table.values()}
    if not any(source.classes for _, source in labelled):
        return {}
    if all(name == str(label) for table in tables.values() for label, name in table.items()):
        return {int(name): name for name in sorted(names, key=int)}
    first = labelled[0]
    if first.source.format not in _NAMED_BY_THE_USER:  # Its labels are stored, and must not move.
        return extended(tables[first.location], names)
    for table in tables.values():
        if names <= set(table.values()):
            return table
    return {label + first.source.first_label: name for label, name in extended({}, names).items()}


def has_bare_numbers(source: Source) -> bool:
    """Whether nothing tells what its labels stand for."""
    table = source.class_table()
    are_numbers = all(name == str(label) for label, name in table.items())
    return bool(table) and are_numbers and source.format not in _NAMED_BY_THE_USER


def has_words(classes: dict[int, str]) -> bool:
    return not all(name.isdecimal() for name in classes.values())


def unjoinable(location: str, other: str, classes: dict[int, str]) -> DataError:
    return DataError(
        f"the labels of {location} are numbers without names, so they cannot be joined with the "
        f"classes of {other} ({listed(classes.values(), 3)})",
        advice="Name them, one a line in the order of their numbers: in a file labels.txt beside "
        "the records, or for all the sources with --classes FILE.",
    )


def extended(classes: dict[int, str], names: set[str]) -> dict[int, str]:
    """No label moves; the new names follow in sorted order."""
    new = sorted(names - set(classes.values()))
    if not has_words(dict(enumerate(new))):
        new.sort(key=int)
    return classes | dict(enumerate(new, max(classes, default=-1) + 1))


def _carried_task(source: Source) -> str | None:
    return source.records[0].origin.carried_task if source.records else None


def _carried_classes(named: Sequence[NamedSource]) -> dict[int, str]:
    """Labels that only pass through cannot be renumbered, so they must agree as they are."""
    classes: dict[int, str] = {}
    for location, source in (one for one in named if _carried_task(one.source)):
        before = {name: label for label, name in classes.items()}
        for label, name in source.classes.items():
            if classes.get(label, name) != name or before.get(name, label) != label:
                raise DataError(
                    f"{location} gives '{name}' the label {label}, which does not agree with the "
                    "sources before it",
                    advice=f"Give --task {_carried_task(source)} to join the classes by name.",
                )
        classes |= source.classes
    return dict(sorted(classes.items()))


def remarks_on_numbers(named: Sequence[NamedSource]) -> Iterator[str]:
    bare = [where for where, source in named if source.records and has_bare_numbers(source)]
    bare += [where for where, source in named if _carried_task(source) and not source.classes]
    if len(bare) > 1:
        yield (
            f"the labels of {listed(bare)} have no names, and are joined by their numbers. "
            "Check that each number means the same in all of them"
        )

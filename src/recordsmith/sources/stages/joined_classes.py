"""Joins the label tables of several sources, by name or by number."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recordsmith.errors import DataError
from recordsmith.sources.context import Context
from recordsmith.sources.rows import Numbering
from recordsmith.sources.source import Draft, Source
from recordsmith.sources.stages.classes import check_spelling, extended
from recordsmith.text import listed

_NAMED_BY_THE_USER = ("folders", "csv", "voc")
"""In these formats even a number is a name that somebody chose."""


def join_classes(drafts: Sequence[Draft], context: Context) -> list[Draft]:
    """Give all the sources the same table, and their images the labels in it."""
    context.warn(*_remarks_on_numbers(drafts))
    drafts = _with_numbers_spelled_alike(drafts)
    labelled = [draft for draft in drafts if draft.source.has_labels and draft.source.class_table()]
    classes = _by_name(labelled) or _carried_classes(drafts)
    return [draft._replace(source=draft.source.renumbered(classes)) for draft in drafts]


def _with_numbers_spelled_alike(drafts: Sequence[Draft]) -> list[Draft]:
    """Give equal numbers their first spelling, so that 00001 in one source is 1 in another."""
    spellings: dict[int, str] = {}
    result = []
    for draft in drafts:
        table = draft.source.class_table()
        if not has_words(table):
            alike = {label: spellings.setdefault(int(name), name) for label, name in table.items()}
            if alike != table:
                draft = draft._replace(source=replace(draft.source, classes=alike))
        result.append(draft)
    return result


def _by_name(drafts: Sequence[Draft]) -> dict[int, str]:
    tables = [draft.source.class_table() for draft in drafts]
    _refuse_numbers_beside_words(drafts)
    check_spelling([(draft.location, draft.source.class_table().values()) for draft in drafts])
    names = {name for table in tables for name in table.values()}
    if not any(draft.source.classes for draft in drafts):
        return {}
    pairs = [pair for table in tables for pair in table.items()]
    if all(name.isdecimal() and int(name) == label for label, name in pairs):
        return dict(sorted(pairs))
    first = drafts[0]
    if first.source.records or first.classes.numbering in (Numbering.FIXED, Numbering.STORED):
        return extended(tables[0], names)
    for table in tables:
        if names <= set(table.values()):
            return table
    return {label + first.source.first_label: name for label, name in extended({}, names).items()}


def _refuse_numbers_beside_words(drafts: Sequence[Draft]) -> None:
    worded = [draft for draft in drafts if has_words(draft.source.class_table())]
    only_words = not any(n.isdecimal() for draft in worded for n in draft.source.classes.values())
    for location, source, *_ in drafts if worded else ():
        is_numbered_list = source.format == "csv" and not has_words(source.class_table())
        if has_bare_numbers(source) or (is_numbered_list and only_words):
            raise unjoinable(location, worded[0].location, worded[0].source.classes)


def has_bare_numbers(source: Source) -> bool:
    """Return whether a source's labels are only numbers, with nothing to say what they mean."""
    table = source.class_table()
    are_numbers = all(name == str(label) for label, name in table.items())
    return bool(table) and are_numbers and source.format not in _NAMED_BY_THE_USER


def has_words(classes: dict[int, str]) -> bool:
    return not all(name.isdecimal() for name in classes.values())


def unjoinable(location: str, other: str, classes: dict[int, str]) -> DataError:
    return DataError(
        f"the labels of {location} are numbers without names, so they cannot be joined with the "
        f"classes of {other} ({listed(classes.values(), 3)})",
        advice="Give --classes FILE with a name on each line: first for those numbers, in their "
        "order, and then any further classes.",
    )


def _carried_task(source: Source) -> str | None:
    return source.records[0].origin.carried_task if source.records else None


def _carried_classes(drafts: Sequence[Draft]) -> dict[int, str]:
    """Join the classes of labels that only pass through, which must agree as they are."""
    classes: dict[int, str] = {}
    for location, source, *_ in (draft for draft in drafts if _carried_task(draft.source)):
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


def _remarks_on_numbers(drafts: Sequence[Draft]) -> Iterator[str]:
    """Warn if bare labels are joined by number, unless each file is for a split of its own."""
    uses = Counter(split for draft in drafts for split in draft.source.splits)
    bare = [
        location
        for location, source, *_ in drafts
        if (has_bare_numbers(source) or (_carried_task(source) and not source.classes))
        and (source.records or any(uses[split] > 1 for split in source.splits))
    ]
    if len(bare) > 1:
        yield (
            f"the labels of {listed(bare)} have no names, and are joined by their numbers. "
            "Check that each number means the same in all of them"
        )

"""Gives a source the labels that an earlier pack gave its classes."""

import re
from dataclasses import dataclass, replace

from recordsmith.errors import DataError, UsageError
from recordsmith.options import SEGMENTATION
from recordsmith.schema.labels import renumbered
from recordsmith.sources.source import Source
from recordsmith.sources.stages.classes import check_spelling, extended
from recordsmith.sources.stages.joined_classes import has_bare_numbers, has_words, unjoinable
from recordsmith.text import listed


@dataclass(frozen=True)
class Labels:
    """The classes of a pack, as a later pack must keep them."""

    task: str
    classes: dict[int, str]
    """This maps labels, without any offset, to names. It is empty if labels are bare numbers."""
    table: dict[int, str]
    """Every label has a name here, since a bare number is its own name."""

    @classmethod
    def of(cls, source: Source) -> "Labels":
        return cls(source.task, source.classes, source.class_table())


def with_old_labels(labels: Labels, name: str, source: Source, *, are_given: bool) -> Source:
    """Return the source with the labels of an earlier pack.

    With `are_given`, --classes has fixed the labels already, and must not have moved one.
    """
    old, new = labels.table, source.class_table()
    if labels.task != source.task and len(source.present_labels()) + len(source.target_names):
        raise UsageError(f"{name} is for {labels.task}, and the source for {source.task}")
    if are_given:
        if moved := renumbered(old, source.classes):
            raise UsageError(f"--classes would move labels of {name}: {listed(moved)}")
        return source
    if source.task == SEGMENTATION:
        _require_legend(old, new, name)
    if has_bare_numbers(source) and has_words(old):
        raise unjoinable("the source", name, old)
    if old and _are_own_names(old) and has_words(new):
        raise unjoinable(name, "the source", new)
    check_spelling([(name, old.values()), ("the source", new.values())])
    if _are_own_names(old) and _are_own_names(new):
        return replace(source, classes=dict(sorted((labels.classes | source.classes).items())))
    return source.renumbered(extended(old, set(new.values())))


def _are_own_names(table: dict[int, str]) -> bool:
    return all(name == str(label) for label, name in table.items())


def _require_legend(old: dict[int, str], new: dict[int, str], name: str) -> None:
    """Refuse masks whose classes have no names, since they would all count as new classes."""

    def is_value(text: str) -> bool:
        return re.fullmatch("#[0-9a-f]{6}|transparent|[0-9]+", text) is not None

    unnamed = [text for text in new.values() if is_value(text) and text not in old.values()]
    if unnamed and not any(map(is_value, old.values())):
        raise DataError(
            f"the masks hold {listed(unnamed)}, and nothing tells which classes of {name} these "
            f"are ({listed(old.values(), 3)})",
            advice="Give the legend that it was packed with as --classes FILE.",
        )

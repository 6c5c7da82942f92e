"""Applies --rename-class, which renames, merges and removes classes before they are numbered."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from recordsmith.errors import UsageError
from recordsmith.options import DETECTION
from recordsmith.sources.context import Context
from recordsmith.sources.rows import ClassNames, Numbering
from recordsmith.sources.source import Draft
from recordsmith.sources.stages.classes import number_classes
from recordsmith.text import listed

REMOVED_CLASS = "removed-class"


def number_renamed(
    drafts: Sequence[Draft], context: Context, legend: dict[int, str] | None
) -> list[Draft]:
    """Rename the classes and number them. Those that only --classes names are renamed last."""
    renames = {old: new for draft in drafts for old, new in draft.renames.items()}
    known = {name for draft in drafts for name in _names(draft.classes).values()}
    legend = legend and _renamed_table(legend, renames, closes_gaps=True)
    drafts = number_classes([_renamed(one, one.renames) for one in drafts], context, legend)
    late = {old: new for old, new in renames.items() if old not in known}
    known.update(name for draft in drafts for name in draft.source.classes.values())
    unknown = [old for old in late if old not in known]
    if unknown and "rename_class" not in context.inherited:
        raise UsageError(
            f"--rename-class: there is no class {listed(unknown)}",
            advice=f"The source has {listed(sorted(known), 20) or 'no classes'}.",
        )
    return [_renamed_late(draft, late) for draft in drafts] if late else drafts


def _renamed_late(draft: Draft, renames: Mapping[str, str]) -> Draft:
    source = draft.source
    classes = ClassNames(Numbering.FIXED, source.classes, source.present_labels().tolist())
    draft = _renamed(draft._replace(classes=classes), renames)
    table = dict(draft.classes.names)
    given = source.given_classes and table
    return draft._replace(source=replace(draft.source, classes=table, given_classes=given))


def _names(classes: ClassNames) -> dict[int, str]:
    """Return the name of every class. A number without a name is its own name."""
    return dict(sorted(({n: str(n) for n in classes.used} | dict(classes.names)).items()))


def _renamed_table(
    table: Mapping[int, str], renames: Mapping[str, str], *, closes_gaps: bool
) -> dict[int, str]:
    """Rename classes. A merged one keeps the number of its new name, or else its lowest."""
    numbers = {name: number for number, name in table.items() if name not in renames}
    for number, name in table.items():
        numbers.setdefault(renames.get(name, name), number)
    numbers = {name: numbers[name] for name in sorted(numbers, key=numbers.__getitem__) if name}
    if closes_gaps and len(numbers) < len(table):
        return dict(enumerate(numbers, min(table)))
    return {number: name for name, number in numbers.items()}


def _renamed(draft: Draft, renames: Mapping[str, str]) -> Draft:
    source, classes = draft.source, draft.classes
    old = _names(classes)
    if renames.keys().isdisjoint(old.values()):
        return draft
    in_order = old
    if classes.numbering is Numbering.BY_NAME and all(map(str.isdecimal, old.values())):
        # Numbered classes keep their order when some of them get names.
        in_order = dict(enumerate(sorted(old.values(), key=int), min(old)))
        classes = classes._replace(numbering=Numbering.IN_ORDER)
    # COCO's ids have gaps anyway, and training code relies on them.
    table = _renamed_table(in_order, renames, closes_gaps=source.task != DETECTION)
    numbers = {name: number for number, name in table.items()}
    moves = {n: numbers[new] for n, name in old.items() if (new := renames.get(name, name))}
    source = source.without_labels([*old.keys() - moves.keys()], REMOVED_CLASS)
    source = source.relabelled(moves, table if source.records else {})
    are_numbers = all(map(str.isdecimal, table.values()))  # Then the names are the labels.
    classes = ClassNames(
        Numbering.BY_NAME if are_numbers and source.task != DETECTION else classes.numbering,
        table,
        sorted({moves[number] for number in classes.used if number in moves}),
        [(at, {renames.get(name, name) for name in names}) for at, names in classes.places],
    )
    return draft._replace(source=source, classes=classes)

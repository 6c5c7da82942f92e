"""Numbers the classes of all the sources, and so makes the one label table of a dataset."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from recordsmith.dataset.naming import MANIFEST_SUFFIX
from recordsmith.errors import DataError, UsageError
from recordsmith.options import DETECTION, REGRESSION
from recordsmith.sources.context import Context
from recordsmith.sources.rows import ClassNames, Numbering
from recordsmith.sources.source import Draft, Source
from recordsmith.sources.stages.class_files import read_classes, with_ids_last
from recordsmith.text import listed, nfc, shortened

_LONGEST_NUMBER = 100


def number_classes(
    drafts: Sequence[Draft], context: Context, legend: dict[int, str] | None = None
) -> list[Draft]:
    """Give each source the labels of --classes or of its `legend`, or else its own."""
    options = context.options
    if (options.classes or options.labels != "auto") and options.task == REGRESSION:
        raise UsageError("--classes and --labels are for classes, and --task regression has none")
    are_records = all(draft.source.records for draft in drafts)
    if (path := options.classes_origin) is None or (are_records and context.classes_are_legend):
        return [draft._replace(source=_with_own_labels(draft, context)) for draft in drafts]
    return _with_class_file(drafts, path, legend, context)


def _with_class_file(
    drafts: Sequence[Draft], path: str, legend: dict[int, str] | None, context: Context
) -> list[Draft]:
    known = {name for draft in drafts for name in _used_names(draft.classes).values()}
    written = legend or _read_given(path, drafts, known, context)
    is_detection = any(draft.source.task == DETECTION for draft in drafts)
    table = counted_from_one(written, known) if is_detection else written
    # The file need not list the classes that are left out, unless it gives numbers their names.
    wanted = set(map(nfc, context.options.kept_classes))
    unwanted = known - wanted if wanted and wanted <= known else set()
    labels = {name: label for label, name in extended(table, unwanted).items()}
    numbered = [
        draft.source
        if draft.source.records and context.classes_are_legend
        else _with_given_labels(draft, written, labels, path)
        for draft in drafts
    ]
    numbered = [replace(source, given_classes=table) for source in numbered]
    is_by_name = any(draft.classes.numbering is Numbering.BY_NAME for draft in drafts)
    may_be_title = is_by_name and 0 in table and table[0] not in known
    if may_be_title and not any(0 in source.present_labels() for source in numbered):
        context.warn(
            f"'{table[0]}', first in {path}, has no images but takes label 0. "
            "If it is a title, remove it, or put a line 'class' under it"
        )
    return [draft._replace(source=source) for draft, source in zip(drafts, numbered, strict=True)]


def _used_names(classes: ClassNames) -> dict[int, str]:
    """Return the name of each number in use. A number without a name is its own name."""
    return {number: classes.names.get(number, str(number)) for number in classes.used}


def _with_own_labels(draft: Draft, context: Context) -> Source:
    source, classes = draft.source, draft.classes
    closes_gaps = context.options.labels == "index"
    may_change = classes.used and (closes_gaps or draft.renames)
    if source.records and not may_change:
        return _with_stored_labels(source, context)
    if classes.numbering is Numbering.BY_NAME or not classes.names:
        names = _with_numbers_merged(_used_names(classes), source)
        check_spelling(classes.places)
        table = _sorted_table(set(names.values()), source.first_label)
    else:
        names = table = dict(sorted(classes.names.items()))
        _require_names(classes.used, names, draft.location)
    if closes_gaps:
        table = dict(enumerate(table.values(), source.first_label))
    elif source.task != DETECTION and classes.numbering is not Numbering.IN_ORDER:
        _check_numbers(table, context)
    labels = {name: label for label, name in table.items()}
    moves = closes_gaps or names is not table
    return source.relabelled({n: labels[name] for n, name in names.items() if moves}, table)


def _with_numbers_merged(names: dict[int, str], source: Source) -> dict[int, str]:
    """Merge 00001 in one split with 1 in another, unless some split has both spellings."""
    keys = {number: name.lstrip("0") for number, name in names.items()}
    if len({*keys.values()}) == len(keys) or not all(map(str.isdecimal, names.values())):
        return names
    by_split = [source.present_labels(members).tolist() for members in source.splits.values()]
    if any(len({keys[number] for number in numbers}) < len(numbers) for numbers in by_split):
        return names
    spellings: dict[str, str] = {}
    for number in (*chain(*by_split), *names):
        spellings.setdefault(keys[number], names[number])
    return {number: spellings[key] for number, key in keys.items()}


def _sorted_table(names: Collection[str], first_label: int) -> dict[int, str]:
    """Number the names in sorted order, unless all of them are numbers themselves."""
    number = "0|[1-9][0-9]{0,8}" if first_label else "[0-9]+"
    if not all(re.fullmatch(number, name) for name in names):
        return dict(enumerate(sorted(names), first_label))
    if (longest := max(names, key=len, default="")) and len(longest) > _LONGEST_NUMBER:
        raise DataError(f"class {shortened(longest, 20)} is too large a label", advice="Rename it.")
    table: dict[int, str] = {}
    shift = first_label if "0" in names else 0
    for name in sorted(names, key=lambda name: (int(name), name)):
        if (other := table.setdefault(int(name) + shift, name)) != name:
            raise DataError(
                f"the classes '{other}' and '{name}' are the same number",
                advice="Merge or rename them.",
            )
    return table


def _check_numbers(table: dict[int, str], context: Context) -> None:
    if max(table, default=0) >= 2**63:
        raise DataError(f"class {max(table)} is too large a label", advice="Use --labels index.")
    if [*table] != [*range(len(table))]:
        context.warn(
            f"the classes keep their numbers ({listed(table, 6)}), which leave a gap: a model "
            f"needs {max(table) + 1:,} outputs for {len(table):,} classes. --labels index counts "
            "from 0"
        )


def _require_names(numbers: Iterable[int], names: Mapping[int, str], where: str) -> None:
    if unnamed := set(numbers) - names.keys():
        raise DataError(
            f"{where} holds label {max(unnamed)}, but only {len(names)} classes have a name",
            advice="Check the file of class names, and that --source-format is the right one.",
        )


def _read_given(
    path: str, drafts: Sequence[Draft], known: set[str], context: Context
) -> dict[int, str]:
    if any(draft.source.task == DETECTION for draft in drafts):
        written = read_classes(path, context, known)
        return written if known <= {*written.values()} else with_ids_last(written)
    stored = {number for draft in drafts for number in _stored_numbers(draft.classes).values()}
    known = known.union(*(draft.classes.names.values() for draft in drafts))
    return read_classes(path, context, known, stored)


def _stored_numbers(classes: ClassNames) -> dict[int, int]:
    """Return the number that the source states for each class, if it states any."""
    if classes.numbering is Numbering.STORED:
        return {number: number for number in classes.used}
    names = _used_names(classes)
    if all(re.fullmatch("[0-9]{1,9}", name) for name in names.values()):
        return {number: int(name) for number, name in names.items()}
    return {}


def _with_given_labels(
    draft: Draft, written: dict[int, str], labels: dict[str, int], path: str
) -> Source:
    """Apply --classes: a file with the source's names orders them, any other names its numbers."""
    source, classes = draft.source, draft.classes
    if source.records and not classes.used:  # Their labels, if any, only pass through.
        return source
    names = _used_names(classes)
    if unknown := {*names.values()} - labels.keys():
        numbers, is_stored = _stored_numbers(classes), classes.numbering is Numbering.STORED
        has_digits = source.task != DETECTION and any(map(str.isdigit, written.values()))
        if not numbers or (has_digits and not is_stored):
            raise not_listed(path, unknown)
        if is_stored:
            _check_same_order(classes.names, written, path)
        elif classes.numbering is Numbering.FIXED and 0 not in written:  # YOLO counts from 0.
            written = dict(enumerate(written.values()))
        _require_names(numbers.values(), written, draft.location)
        names = {own: written[number] for own, number in numbers.items()}
        if unknown := {*names.values()} - labels.keys():
            raise not_listed(path, unknown)
    table = {label: name for name, label in labels.items()}
    return source.relabelled({number: labels[name] for number, name in names.items()}, table)


def _check_same_order(own: Mapping[int, str], given: dict[int, str], path: str) -> None:
    """Refuse a reordered list with a misspelt name, which would otherwise rename every class."""
    places = {name.casefold(): label for label, name in given.items()}
    if any(places.get(name.casefold(), label) != label for label, name in own.items()):
        raise not_listed(path, set(own.values()) - set(given.values()))


def not_listed(path: str, names: Collection[str]) -> DataError:
    return DataError(
        f"{path} does not list these classes: {listed(sorted(names), 10)}",
        advice="Give --classes a file with its classes in their order and then these, one a line."
        if path.endswith(MANIFEST_SUFFIX)
        else "Add them, one on each line and spelled exactly so.",
    )


def counted_from_one(classes: dict[int, str], used: Collection[str]) -> dict[int, str]:
    """Keep label 0 free for the background of boxes: drop an unused 'background', or add 1."""
    if 0 in classes and classes[0].strip("_").lower() == "background" and classes[0] not in used:
        return {label: name for label, name in classes.items() if label}
    shift = 1 if 0 in classes else 0
    return {label + shift: name for label, name in classes.items()}


def _with_stored_labels(source: Source, context: Context) -> Source:
    """Keep the labels of records, but raise those of boxes if a class has 0, as in TFDS."""
    if source.task != DETECTION:
        return source
    table = source.class_table()
    classes = counted_from_one(
        table, {table.get(n, str(n)) for n in source.present_labels().tolist()}
    )
    if len(classes) < len(table) or classes == table:
        return replace(source, classes=classes if source.classes else {})
    context.warn("every label is raised by 1, since detection code keeps 0 for the background")
    return source.with_label_offset(1)


def extended(classes: dict[int, str], names: set[str]) -> dict[int, str]:
    """Add the new names in sorted order, so that no label moves."""
    new = sorted(names - set(classes.values()))
    if all(map(str.isdecimal, new)):
        new.sort(key=int)
    return classes | dict(enumerate(new, max(classes, default=-1) + 1))


def check_spelling(places: Collection[tuple[str, Collection[str]]]) -> None:
    """Refuse 'Cat' in one place and 'cat' in another, unless one place has both."""
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for place, names in places:
        for name in sorted(names):
            spellings[name.strip().rstrip(".,;").casefold()].setdefault(name, place)
    slips = [
        found
        for found in spellings.values()
        if len(found) > 1 and not any(set(found) <= set(names) for _, names in places)
    ]
    if slips:
        both = " and ".join(f"'{name}' in {place}" for name, place in slips[0].items())
        pairs = (f"{other}={first}" for first, *others in slips for other in others)
        options = shlex.join(word for pair in pairs for word in ("--rename-class", pair))
        raise DataError(
            f"the classes {both} differ only in case, spaces or a final mark",
            advice=f"If they are different, list both in --classes FILE. To merge them: {options}",
        )

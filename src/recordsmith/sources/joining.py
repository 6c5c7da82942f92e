"""Several sources as one, with their classes joined by name."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.dataset.naming import in_split_order, splits_of_words, usual_split
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import CLASSIFICATION, MULTI_LABEL
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.classes import check_spelling
from recordsmith.sources.formats import TITLES
from recordsmith.sources.formats.records.items import RecordItems
from recordsmith.sources.joined_items import JoinedItems
from recordsmith.sources.objects import Objects
from recordsmith.sources.source import UNLISTED, Source
from recordsmith.sources.targets.kept import kept_feature
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, from_os_name, listed, to_bytes

SEVERAL = "several"
"""The format of sources of different kinds."""
_NAMED_BY_THE_USER = ("folders", "csv", "voc")
"""In these formats even a number is a name that somebody chose, and the names decide the order."""


class NamedSource(NamedTuple):
    location: str
    source: Source


def joined(named: Sequence[NamedSource]) -> Source:
    if len(named) == 1:
        return named[0].source
    first, warnings = _leading(named), [*_remarks_on_numbers(named)]
    classes = _joined_classes([one for one in named if _has_labels(one.source)])
    classes = classes or _carried_classes(named)
    parts = [_with_task(source.renumbered(classes), first) for _, source in named]
    prefixes, repeats = _prefixes(named)
    parts = [*map(_prefixed, parts, prefixes)]
    starts = [*accumulate((len(part.items) for part in parts), initial=0)]
    formats = {part.format for part in parts}
    columns = _columns(parts)
    return Source(
        format=parts[0].format if len(formats) == 1 else SEVERAL,
        items=JoinedItems.of(
            [part.items for part in parts],
            [b"" if p.records else to_bytes(x) for p, x in zip(parts, prefixes, strict=True)],
        ),
        labels=np.concatenate([part.labels for part in parts]),
        splits=_splits(parts, starts),
        classes=classes,
        input_bytes=sum(part.input_bytes for part in parts),
        task=first.task,
        target=first.target and Lists.joined([p.target for p in parts if p.target is not None]),
        objects=first.objects
        and Objects.joined([p.objects or Objects.none(len(p.items)) for p in parts]),
        mask_values=first.mask_values
        and Lists.joined([p.mask_values or Lists.empty("int64", len(p.items)) for p in parts]),
        target_names=first.target_names,
        features=_features(parts, columns),
        columns=columns,
        dropped_columns=tuple(dict.fromkeys(chain(*(part.dropped_columns for part in parts)))),
        rejected=tuple(chain(*(part.rejected for part in parts))),
        left_out=tuple(chain(*(part.left_out for part in parts))),
        records=tuple(
            one._replace(paths={k: range(r.start + n, r.stop + n) for k, r in one.paths.items()})
            for part, n in zip(parts, starts, strict=False)
            for one in part.records
        ),
        passed_over=_passed_over(parts),
        warnings=(*dict.fromkeys(chain(*(part.warnings for part in parts))), *warnings, *repeats),
        detail="; ".join(_described(one, with_title=len(formats) > 1) for one in named),
    )


def _passed_over(parts: Sequence[Source]) -> dict[str, int]:
    """Two tables that lead into one folder do not pass over each other's images."""
    counts = sum((Counter(part.passed_over) for part in parts), Counter[str]())
    seen = set[str]()
    for part in parts:
        counts[UNLISTED] -= sum(held for at, (held, _) in part.shared_folders.items() if at in seen)
        seen.update(part.shared_folders)
    return dict(+counts)


def _described(one: NamedSource, *, with_title: bool) -> str:
    """A title that all the sources share stands once, in front."""
    title = TITLES[one.source.format] if with_title else ""
    words = ", ".join(filter(None, [title, one.source.detail]))
    return f"{len(one.source.items):,} from {one.location}" + (f" ({words})" if words else "")


def _has_labels(source: Source) -> bool:
    return bool((source.labels != UNLABELLED).any())


def _leading(named: Sequence[NamedSource]) -> Source:
    """The one whose task all get. A single class is a list of one."""
    labelled = [one for one in named if _has_labels(one.source)] or named[:1]
    location, first = next((o for o in labelled if o.source.task != CLASSIFICATION), labelled[0])
    for where, other in labelled:
        is_widened = (other.task, first.task) == (CLASSIFICATION, MULTI_LABEL)
        if other.task != first.task and not is_widened:
            raise DataError(
                f"{location} is for {first.task} and {where} for {other.task}, so they cannot join",
                advice="Give --task, or pack them apart.",
            )
        if other.target_names != first.target_names:
            targets = listed(first.target_names), listed(other.target_names)
            raise DataError(
                f"{location} has the targets {targets[0]}, and {where} has {targets[1]}",
                advice="Name the same columns for both with --label-column.",
            )
    return first


def _with_task(source: Source, first: Source) -> Source:
    if first.target is None or source.task == first.task:
        return replace(source, target=first.target and source.target)
    has_label = source.labels >= 0
    target = Lists.of_lengths(first.target.kind, source.labels[has_label], has_label)
    return replace(source, target=target, labels=np.where(has_label, 0, UNLABELLED))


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


def _joined_classes(labelled: Sequence[NamedSource]) -> dict[int, str]:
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
    is_fixed = labelled[0].source.format not in _NAMED_BY_THE_USER
    first = next(iter(tables.values()))
    if all(name == str(label) for table in tables.values() for label, name in table.items()):
        return {int(name): name for name in sorted(names, key=int)}
    if is_fixed:
        return extended(first, names)
    whole = (table for table in tables.values() if names <= set(table.values()))
    anew = {n + labelled[0].source.first_label: name for n, name in extended({}, names).items()}
    return next(whole, anew)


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


def extended(classes: dict[int, str], names: set[str]) -> dict[int, str]:
    """No label moves; the new names follow in sorted order."""
    new = sorted(names - set(classes.values()))
    if not has_words(dict(enumerate(new))):
        new.sort(key=int)
    return classes | dict(enumerate(new, max(classes, default=-1) + 1))


def _remarks_on_numbers(named: Sequence[NamedSource]) -> Iterator[str]:
    bare = [where for where, source in named if source.records and has_bare_numbers(source)]
    bare += [where for where, source in named if _carried_task(source) and not source.classes]
    if len(bare) > 1:
        yield (
            f"the labels of {listed(bare)} have no names, and are joined by their numbers. "
            "Check that each number means the same in all of them"
        )


def _prefixes(named: Sequence[NamedSource]) -> tuple[list[str], list[str]]:
    """For a source that shares a name with another, its own name. Stored names never change."""
    prefixes, seen, repeats = [""] * len(named), set[str](), list[str]()
    for number in sorted(range(len(named)), key=lambda n: not named[n].source.records):
        location, source = named[number]
        if not seen.isdisjoint(source.names()):
            own = from_os_name(storage.split(storage.absolute(location).rstrip("/"))[1])
            is_taken = f"{own}/" in prefixes
            prefixes[number] = f"{own}-{number + 1}/" if is_taken else f"{own}/"
            if source.records and source.records[0].origin.schema.source_key:
                repeats += [name for name in source.names() if name in seen]
        seen.update(source.names())
    warning = (
        f"the sources have {counted(len(repeats), 'source name')} in common, such as "
        f"{listed(repeats, 1)}. Every record is kept; `verify` tells whether they are copies"
    )
    return prefixes, [warning] if repeats else []


def _prefixed(source: Source, prefix: str) -> Source:
    if prefix and isinstance(source.items, RecordItems):
        return replace(source, items=source.items.within(prefix.rstrip("/")))
    rejected = (row._replace(source=prefix + row.source) for row in source.rejected)
    return replace(source, rejected=tuple(rejected))


def _splits(parts: Sequence[Source], starts: Sequence[int]) -> dict[str, Numbers]:
    names = in_split_order({name for part in parts for name in part.splits})
    usual = [name for name in names if usual_split(name)]
    meanings = dict(zip(usual, splits_of_words([name.lower() for name in usual]), strict=True))
    spellings: dict[str, str] = {}
    members: dict[str, list[Numbers]] = defaultdict(list)
    for name in names:  # 'validation' in one source is 'val' in another.
        spelling = spellings.setdefault(meanings.get(name) or name.casefold(), name)
        for part, start in zip(parts, starts, strict=False):
            members[spelling] += [part.splits[name] + start] if name in part.splits else []
    return {name: np.sort(np.concatenate(numbers)) for name, numbers in members.items()}


def _columns(parts: Sequence[Source]) -> dict[str, Array]:
    def cells(part: Source, name: str) -> Array:
        return part.columns.get(name, np.full(len(part.items), "")).astype(object)

    names = dict.fromkeys(name for part in parts for name in part.columns)
    return {name: np.concatenate([cells(part, name) for part in parts]) for name in names}


def _features(parts: Sequence[Source], columns: dict[str, Array]) -> dict[str, Lists]:
    """A column that is numbers in one table and text in another is text in all."""
    features = {}
    for key in dict.fromkeys(key for part in parts for key in part.features):
        own = [part.features.get(key) for part in parts]
        kinds = {lists.kind for lists in own if lists and len(lists.values)}
        if len(kinds) > 1 and key in columns:
            features[key] = kept_feature(columns[key].tolist())
            continue
        if len(kinds) > 1:
            raise DataError(f"the column {key} is of different types: {listed(sorted(kinds))}")
        kind = kinds.pop() if kinds else "bytes"
        features[key] = Lists.joined(
            [
                lists if lists and len(lists.values) else Lists.empty(kind, len(part.items))
                for part, lists in zip(parts, own, strict=True)
            ]
        )
    return features

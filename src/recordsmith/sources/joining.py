"""Several sources as one, with their classes joined by name."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain

import numpy as np

from recordsmith import storage
from recordsmith.dataset.naming import in_split_order, splits_of_words, usual_split
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import CLASSIFICATION, MULTI_LABEL
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.formats import TITLES
from recordsmith.sources.formats.records.items import RecordItems
from recordsmith.sources.joined_classes import (
    NamedSource,
    has_labels,
    joined_classes,
    remarks_on_numbers,
)
from recordsmith.sources.joined_items import JoinedItems
from recordsmith.sources.objects import Objects
from recordsmith.sources.origin import SourceRecords
from recordsmith.sources.source import UNLISTED, Source
from recordsmith.sources.targets.kept import kept_feature
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, from_os_name, listed, to_bytes

SEVERAL = "several"
"""The format of sources of different kinds."""


def joined(named: Sequence[NamedSource]) -> Source:
    if len(named) == 1:
        return named[0].source
    first, warnings = _leading(named), [*remarks_on_numbers(named)]
    classes = joined_classes(named)
    parts = [_with_task(source.renumbered(classes), first) for _, source in named]
    prefixes, repeats = _prefixes(named)
    parts = [*map(_prefixed, parts, prefixes)]
    starts = [*accumulate((len(part.items) for part in parts[:-1]), initial=0)]
    formats = {part.format for part in parts}
    columns = _columns(parts)
    return Source(
        format=parts[0].format if len(formats) == 1 else SEVERAL,
        items=_items(parts, prefixes),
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
        records=tuple(_records(parts, starts)),
        passed_over=_passed_over(parts),
        warnings=(*dict.fromkeys(chain(*(part.warnings for part in parts))), *warnings, *repeats),
        detail="; ".join(_described(one, with_title=len(formats) > 1) for one in named),
    )


def _items(parts: Sequence[Source], prefixes: Sequence[str]) -> JoinedItems:
    pairs = zip(parts, prefixes, strict=True)
    in_front = [b"" if part.records else to_bytes(prefix) for part, prefix in pairs]
    return JoinedItems.of([part.items for part in parts], in_front)


def _records(parts: Sequence[Source], starts: Sequence[int]) -> Iterator[SourceRecords]:
    """With their items numbered through all the parts."""
    for part, start in zip(parts, starts, strict=True):
        for records in part.records:
            spans = records.paths.items()
            moved = {path: range(span.start + start, span.stop + start) for path, span in spans}
            yield records._replace(paths=moved)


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


def _leading(named: Sequence[NamedSource]) -> Source:
    """The source whose task all get. Beside label lists, a single class becomes a list of one."""
    labelled = [one for one in named if has_labels(one.source)] or named[:1]
    location, first = next((o for o in labelled if o.source.task != CLASSIFICATION), labelled[0])
    for where, other in labelled:
        is_widened = (other.task, first.task) == (CLASSIFICATION, MULTI_LABEL)
        if other.task != first.task and not is_widened:
            raise DataError(
                f"{location} is for {first.task} and {where} for {other.task}, so they cannot join",
                advice="Give --task, or pack them apart.",
            )
        if other.target_names != first.target_names:
            raise DataError(
                f"{location} has the targets {listed(first.target_names)}, "
                f"and {where} has {listed(other.target_names)}",
                advice="Name the same columns for both with --label-column.",
            )
    return first


def _with_task(source: Source, first: Source) -> Source:
    if first.target is None or source.task == first.task:
        return replace(source, target=first.target and source.target)
    has_label = source.labels >= 0
    target = Lists.of_lengths(first.target.kind, source.labels[has_label], has_label)
    return replace(source, target=target, labels=np.where(has_label, 0, UNLABELLED))


def _prefixes(named: Sequence[NamedSource]) -> tuple[list[str], list[str]]:
    """What goes before each source's names, and any warning.

    A source that shares a name with another gets its own name as a folder. Records go first, since
    the names that they store never change.
    """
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
        for part, start in zip(parts, starts, strict=True):
            if name in part.splits:
                members[spelling].append(part.splits[name] + start)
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

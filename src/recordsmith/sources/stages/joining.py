"""Makes one source of several whose classes have the same labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain

import numpy as np

from recordsmith.dataset.naming import in_split_order, splits_of_words, usual_split
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import CLASSIFICATION, MULTI_LABEL
from recordsmith.schema.lists import Lists
from recordsmith.sources.items.joined import JoinedItems
from recordsmith.sources.items.origin import SourceRecords
from recordsmith.sources.items.records import RecordItems
from recordsmith.sources.objects import Objects
from recordsmith.sources.paths import own_name
from recordsmith.sources.source import UNLISTED, Draft, Source
from recordsmith.sources.stages.kept_columns import kept_feature
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, listed, to_bytes

SEVERAL = "several"
"""Sources of different kinds are reported under this format."""


def joined(drafts: Sequence[Draft]) -> Source:
    first = _leading(drafts).source
    parts = [draft.source.with_task(first.task) for draft in drafts]
    prefixes, repeats = _prefixes(drafts)
    parts = [*map(_prefixed, parts, prefixes)]
    starts = [*accumulate((len(part.items) for part in parts[:-1]), initial=0)]
    formats = {part.format for part in parts}
    columns = _columns(parts)
    return Source(
        format=parts[0].format if len(formats) == 1 else SEVERAL,
        items=_items(parts, prefixes),
        labels=np.concatenate([part.labels for part in parts]),
        splits=_splits(parts, starts),
        classes=next((part.classes for part in parts if part.classes), {}),
        given_classes=first.given_classes,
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
        left_out_counts=dict(sum((Counter(p.left_out_counts) for p in parts), Counter[str]())),
        records=tuple(_records(parts, starts)),
        passed_over=_passed_over(drafts),
        warnings=(*chain(*(part.warnings for part in parts)), *repeats),
        bands=_bands(drafts),
        provenance=tuple(chain(*(part.provenance for part in parts))),
        detail="; ".join(map(_described, drafts)),
    )


def _bands(drafts: Sequence[Draft]) -> int | None:
    """Return the sources' number of data channels. Only four can be joined with ordinary images."""
    counts = {draft.source.bands: draft.location for draft in drafts if not draft.source.records}
    if len(counts) > 1 and (odd := next((n for n in counts if n not in (None, 4)), None)):
        raise DataError(
            f"the images of {counts[odd]} have {odd} channels, and others do not",
            advice="Pack them apart.",
        )
    return next(filter(None, counts), None)


def _items(parts: Sequence[Source], prefixes: Sequence[str]) -> JoinedItems:
    pairs = zip(parts, prefixes, strict=True)
    in_front = [b"" if part.records else to_bytes(prefix) for part, prefix in pairs]
    return JoinedItems.of([part.items for part in parts], in_front)


def _records(parts: Sequence[Source], starts: Sequence[int]) -> Iterator[SourceRecords]:
    """Yield the sources of records, with their items numbered through all the parts."""
    for part, start in zip(parts, starts, strict=True):
        for records in part.records:
            spans = records.paths.items()
            moved = {path: range(span.start + start, span.stop + start) for path, span in spans}
            yield records._replace(paths=moved)


def _passed_over(drafts: Sequence[Draft]) -> dict[str, int]:
    """Count the files passed over, without the images that another source's table lists."""
    counts = sum((Counter(draft.source.passed_over) for draft in drafts), Counter[str]())
    seen = set[str]()
    for draft in drafts:
        counts[UNLISTED] -= sum(held for at, held in draft.shared_folders.items() if at in seen)
        seen.update(draft.shared_folders)
    return dict(+counts)


def _described(one: Draft) -> str:
    return f"{len(one.source.items):,} from {one.location} ({one.source.detail})"


def _leading(drafts: Sequence[Draft]) -> Draft:
    """Return the source whose task all get. Beside label lists, one class becomes a list of one."""
    labelled = [draft for draft in drafts if draft.source.has_labels] or drafts
    return next((one for one in labelled if one.source.task != CLASSIFICATION), labelled[0])


def check_tasks(drafts: Sequence[Draft]) -> None:
    location, first, *_ = _leading(drafts)
    for where, other, *_ in (draft for draft in drafts if draft.source.has_labels):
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


def _prefixes(drafts: Sequence[Draft]) -> tuple[list[str], list[str]]:
    """Return what goes before each source's names, and any warning.

    A source that shares a name with another gets its own name as a folder. Records go first, since
    the names that they store never change.
    """
    prefixes, seen, repeats = [""] * len(drafts), set[str](), list[str]()
    for number in sorted(range(len(drafts)), key=lambda n: not drafts[n].source.records):
        location, source, *_ = drafts[number]
        if not seen.isdisjoint(source.names()):
            own = own_name(location)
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
    """Join the sources' features. A column of numbers in one table and text in another is text."""
    features = {}
    for key in dict.fromkeys(key for part in parts for key in part.features):
        own = [part.features.get(key) for part in parts]
        kinds = {lists.kind for lists in own if lists and len(lists.values)}
        if len(kinds) > 1 and key in columns:
            features[key] = kept_feature(columns[key].tolist())
            continue
        if len(kinds) > 1:
            raise DataError(
                f"the column {key} is of different types: {listed(sorted(kinds))}",
                advice="Give it one type in all the sources, or leave it out of --keep-columns.",
            )
        kind = kinds.pop() if kinds else "bytes"
        features[key] = Lists.joined(
            [
                lists if lists and len(lists.values) else Lists.empty(kind, len(part.items))
                for part, lists in zip(parts, own, strict=True)
            ]
        )
    return features

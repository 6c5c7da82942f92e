"""Makes a source of rows: it gives them their targets, and accounts for those that stay out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN, in_split_order
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import MULTI_LABEL, REGRESSION, SEGMENTATION
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.context import Context
from recordsmith.sources.items import FileItems
from recordsmith.sources.items.masked import MaskedItems
from recordsmith.sources.rows import Rows, column_of
from recordsmith.sources.source import IN_NO_SPLIT, NO_ANNOTATION, Draft, Source
from recordsmith.sources.stages.kept_columns import kept_values
from recordsmith.sources.stages.repeats import repeated_rows
from recordsmith.sources.stages.splits import UNPLACED
from recordsmith.sources.stages.targets import Targets
from recordsmith.sources.tables.cells import as_text
from recordsmith.sources.tables.columns import find_column, is_group_name, named_place
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, listed


class LabelList(NamedTuple):
    """A list that labels a split which has no class folders."""

    file: str
    split: str
    names: Mapping[int, str]
    """The keys are the rows that the list names."""


def with_label_list(targets: Targets, rows: Rows, found: LabelList, context: Context) -> Targets:
    numbers = {name: number for number, name in targets.classes.names.items()}
    new = sorted({*found.names.values()} - numbers.keys())
    numbers |= {name: number for number, name in enumerate(new, max(numbers.values()) + 1)}
    labels = targets.labels.copy()
    labels[[*found.names]] = [numbers[name] for name in found.names.values()]
    lacking = np.flatnonzero((rows.splits == found.split) & (labels == UNLABELLED)).tolist()
    classes = targets.classes._replace(
        names={number: name for name, number in numbers.items()},
        used=[*numbers.values()],
        places=[*targets.classes.places, (found.split, {*found.names.values()})],
    )
    context.describe(f"the labels of {found.split} from {found.file}")
    faults = {**targets.faults, **dict.fromkeys(lacking, f"{found.file} gives it no label")}
    return replace(targets, labels=labels, classes=classes, faults=faults)


def finish(location: str, rows: Rows, targets: Targets, context: Context) -> Draft:
    targets, lacking = _without_gaps(rows, targets, context)
    rows = rows.with_faults({**lacking, **targets.faults})
    is_named = rows.tree is not None and rows.origins.files is not None
    if is_named:
        rows = rows.with_faults(repeated_rows(rows, targets))
    rejected = [_rejected(rows, row) for row in sorted(rows.faults) if rows.splits[row] != UNPLACED]
    unplaced = np.flatnonzero(rows.splits == UNPLACED).tolist()
    if rows.faults or unplaced:
        kept = np.delete(np.arange(len(rows)), [*rows.faults, *unplaced])
        lists = None if targets.target is None else targets.target.take(kept)
        rows, targets = rows.take(kept), replace(targets, labels=targets.labels[kept], target=lists)
    source = replace(_source(rows, targets, context), rejected=(*rows.rejected, *rejected))
    may_repeat = is_named or rows.lists is not None
    return Draft(
        location,
        source,
        targets.classes,
        rows.tree,
        may_repeat,
        rows.legends,
        shared_folders=rows.shared_folders,
    )


def _without_gaps(rows: Rows, targets: Targets, context: Context) -> tuple[Targets, dict[int, str]]:
    """Return the targets, and a fault for each row that lacks one in a split that has some."""
    has_target = targets.labels != UNLABELLED
    if has_target.all() and targets.task != MULTI_LABEL:
        return targets, {}
    if targets.target is not None and targets.task == MULTI_LABEL:
        has_target = targets.target.lengths > 0
    labelled = set(rows.splits[has_target].tolist())
    if not (rows.may_lack_labels or context.labels_optional) or targets.task == MULTI_LABEL:
        labelled.add(TRAIN)
    is_labelled = np.array([split in labelled for split in rows.splits], bool)
    lacking = np.flatnonzero(is_labelled & (targets.labels == UNLABELLED)).tolist()
    if lacking and not targets.faults and (targets.labels == UNLABELLED).all():
        raise _no_labels(rows)
    reason = rows.why_unlabelled or f"has no {'number' if targets.task == REGRESSION else 'label'}"
    labels = np.where(is_labelled, targets.labels, UNLABELLED)
    return replace(targets, labels=labels), dict.fromkeys(lacking, reason)


def _no_labels(rows: Rows) -> DataError:
    where = rows.origins.where
    advice = (
        "Give --label-pattern if their names hold the class. To pack the images without labels, "
        "put test= before SOURCE."
    )
    others = [name for name in rows.column_names or () if name not in _used_columns(rows)]
    if others and not rows.label_columns:
        return DataError(
            f"{where}: no labels were found among: {listed(others, 12)}",
            advice=f"Name them with --label-column, and --task if they are no classes. {advice}",
        )
    causes = [f"{rows.name(row)}: {why}" for row, why in [*rows.faults.items()][:5]]
    verb = "holds" if rows.origins.stated is None else "names"
    return DataError(f"{where} {verb} images, but no labels", causes, advice)


def _rejected(rows: Rows, row: int) -> Skipped:
    line = "" if rows.origins.lines is None else f"{rows.place(row)}: "
    return Skipped(rows.name(row), line + rows.faults[row])


def left_out_warnings(source: Source) -> Iterator[str]:
    lacking = "a mask" if source.task == SEGMENTATION else "an annotation"
    for reason, why in (
        (NO_ANNOTATION, f"without {lacking}"),
        (IN_NO_SPLIT, "that no split lists"),
    ):
        if names := [row.source for row in source.left_out if row.reason == reason]:
            yield f"left out {counted(len(names), 'image')} {why}: {listed(names, 3)}"


def _source(rows: Rows, targets: Targets, context: Context) -> Source:
    items, further = rows.items, _further_columns(rows, context)
    if rows.masks is not None:
        assert isinstance(items, FileItems)
        items = MaskedItems.of(items, rows.masks)
    kept = [name for name in context.options.kept_columns if name in further]
    stored = {*_used_columns(rows), *(further[name] for name in kept)}
    unstored = (name for name in rows.column_names or () if name and name not in stored)
    return Source(
        format=rows.format,
        items=items,
        labels=targets.labels,
        splits=split_members(rows.splits),
        classes={},
        input_bytes=int(items.sizes().sum()) if rows.input_bytes is None else rows.input_bytes,
        task=targets.task,
        target=targets.target,
        objects=rows.objects,
        target_names=targets.target_names,
        features={name: kept_values(rows.columns[further[name]].tolist()) for name in kept},
        columns={
            key: column_of([*map(as_text, rows.columns[name])]) for key, name in further.items()
        },
        dropped_columns=() if rows.annotated_task else tuple(unstored),
        left_out=rows.left_out,
        left_out_counts=dict(rows.left_out_counts),
        passed_over=dict(rows.passed_over),
        bands=rows.bands,
        wrapper=rows.wrapper,
    )


def _used_columns(rows: Rows) -> set[str | None]:
    return {rows.path_column, *rows.label_columns, rows.split_column}


def _further_columns(rows: Rows, context: Context) -> dict[str, str]:
    """Return the columns to keep or to group by, under the names that the user gave them."""
    names: Sequence[str] | None = rows.column_names
    if names is None:
        return {}
    used = _used_columns(rows)
    further = {name: name for name in rows.columns if name not in used and is_group_name(name)}
    for name in context.options.further_columns:
        # One split may lack a kept column, which its records then leave empty.
        may_lack = context.split and name != context.options.group_column
        if not (may_lack and named_place(names, name) is None):
            further[name] = find_column(names, name, rows.origins.where)
    return further


def split_members(splits: Array) -> dict[str, Numbers]:
    """Return the numbers of the items in each split, given the split of each item."""
    return {name: np.flatnonzero(splits == name) for name in in_split_order(set(splits.tolist()))}

"""Warns where a plan is not quite what was asked for, or not what a user would expect."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from recordsmith.dataset.manifest import Manifest
from recordsmith.dataset.naming import TRAIN
from recordsmith.options import ANNOTATED_TASKS, CLASSIFICATION, SEGMENTATION
from recordsmith.packing.plan import Plan, training_items
from recordsmith.schema.labels import renumbered
from recordsmith.schema.stored import IGNORED, UNLABELLED
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, listed

_MOST_BOXES = 100
_DRAWING_OPTIONS = ("split", "split_by", "folds", "seed", "only_classes")
_GROUPING_OPTIONS = ("group_column", "group_pattern", "group_similar")


def plan_warnings(plan: Plan) -> Iterator[str]:
    source, options = plan.source, plan.options
    yield from source.warnings
    train = training_items(plan.splits, options)
    if TRAIN in plan.splits or options.folds:
        yield from _classes_without_images(source, train)
    if source.task in ANNOTATED_TASKS:
        yield from _classes_in_train_only(plan, train)
    if source.objects:
        yield from _many_boxes(source)
        yield from _splits_without_boxes(plan)
    if not plan.is_copy:
        yield from _carried_annotations(source)
        yield from (_unlabelled(plan, name) for name in plan.splits if not plan.is_labelled(name))
    if source.columns and len(plan.splits) > 1:
        from recordsmith.packing.splitting.groups import leaking_columns

        yield from leaking_columns(source, plan.splits, options)
    if lonely := _classes_in_one_fold(plan):
        yield f"these classes lie in one fold only: {listed(lonely)}"
    if options.shards and options.shards > len(train):
        yield f"--shards {options.shards} is more than there are images; each gets one shard"


def _classes_without_images(source: Source, train: Numbers) -> Iterator[str]:
    if (source.labels[train] != UNLABELLED).any():
        present = set(source.present_labels(train).tolist())
        if empty := [name for label, name in source.classes.items() if label not in present]:
            yield f"these classes keep a label but have no images in train: {listed(empty)}"


def _unlabelled(plan: Plan, split: str) -> str:
    if plan.source.task == CLASSIFICATION:
        return f"{split} has no classes, so its records get the label -1"
    if plan.source.task == SEGMENTATION:
        return f"{split} has no masks, so each of its records gets one that is all {IGNORED}"
    return f"{split} has no targets, so its records get an empty list as '{plan.schema.target_key}'"


def _classes_in_train_only(plan: Plan, train: Numbers) -> Iterator[str]:
    source = plan.source
    others = [n for name, n in plan.splits.items() if name not in (TRAIN, *plan.options.fold_names)]
    if scored := {label for part in others for label in source.present_labels(part).tolist()}:
        present = set(source.present_labels(train).tolist())
        if lonely := [name for label, name in source.classes.items() if label in present - scored]:
            yield f"only train has these classes, so no other split scores them: {listed(lonely)}"


def _carried_annotations(source: Source) -> Iterator[str]:
    for origin in (one.origin for one in source.records):
        if task := origin.carried_task:
            yield (
                f"the annotations of {origin.name} are kept only as plain features, which "
                f"`verify` and the loaders do not read. Give --task {task} to keep them in use"
            )


def _splits_without_boxes(plan: Plan) -> Iterator[str]:
    for name, numbers in plan.splits.items():
        if plan.is_labelled(name) and not len(plan.source.present_labels(numbers)):
            yield f"{name} has no boxes at all, so its images count as background"


def _many_boxes(source: Source) -> Iterator[str]:
    assert source.target
    if len(crowded := np.flatnonzero(source.target.lengths > _MOST_BOXES)):
        yield (
            f"more than {_MOST_BOXES} boxes in {counted(len(crowded), 'image')}: "
            f"{listed(source.names(crowded), 3)}. Detection code often reads no more, so raise "
            f"its limit to {source.target.lengths.max():,}"
        )


def _classes_in_one_fold(plan: Plan) -> list[str]:
    labels = (
        plan.source.present_labels(plan.splits[name])
        for name in plan.options.fold_names
        if name in plan.splits
    )
    folds = Counter(label for part in labels for label in part.tolist())
    return [name for label, name in plan.source.classes.items() if folds[label] == 1]


def replacement_warnings(
    plan: Plan, replaced: Manifest | None, source_digest: str | None = None
) -> Iterator[str]:
    """Warn of what this pack undoes. A dry run has no `source_digest`, since it reads no image."""
    if replaced is None:
        return
    if moved := renumbered(replaced.classes, plan.source.classes):
        yield (
            f"this pack renumbers classes of the dataset that it replaces: {listed(moved)}. "
            "A model that was trained on the old labels reads these wrongly. An update with "
            "--like moves no label, and --classes sets them by a list of names"
        )
    if _draws_anew(plan, replaced, source_digest):
        yield (
            f"this pack draws {listed(plan.options.new_splits)} anew, so images of the dataset "
            "that it replaces can change splits, and old models cannot be judged on these. "
            "To keep every old image in its split, update with --like or --lock"
        )
    if (changes := plan.division.changes) and plan.is_in_place:
        if changes.gone:
            yield (
                f"this update removes {len(changes.gone):,} of the {changes.old_count:,} records "
                f"of {plan.output.location}: {listed(changes.gone, 3)}"
            )
        return
    # A forgotten --exclude, or a findings file that was written anew, undoes a cleaning.
    left_out = {name for name, _ in replaced.left_out}
    if left_out and (names := [name for name in plan.source.names() if name in left_out]):
        yield (
            f"the dataset that was replaced left out {counted(len(names), 'image')} that this one "
            f"holds: {listed(names, 3)}. If that is not meant, name them in --exclude again"
        )


def _draws_anew(plan: Plan, old: Manifest, source_digest: str | None) -> bool:
    """Return whether both packs draw splits, and from other images or by other options."""
    before, now, source = old.arrangement, plan.options.arrangement(), plan.source
    was_drawn = before.get("split") or before.get("folds")
    if plan.division.changes or not (was_drawn and plan.options.new_splits):
        return False
    keys = *_DRAWING_OPTIONS, *_GROUPING_OPTIONS
    if any((before.get(key) or None) != (now.get(key) or None) for key in keys):
        return True
    found = plan.wanted + len(source.left_out) + sum(source.left_out_counts.values())
    left_out = len(old.left_out) + sum(old.left_out_counts.values())
    if found != old.records + len(old.skipped) + left_out:
        return True
    # Images are left out after the draw, so that changes the digest and moves none.
    leaves_out_the_same = {*source.left_out} == {*old.left_out}
    leaves_out_the_same &= source.left_out_counts == old.left_out_counts
    return leaves_out_the_same and source_digest not in (None, old.source_digest)

"""A folder for each class."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.advice import pack_command
from recordsmith.sources.classes import LabelTable, label_table
from recordsmith.sources.formats.annotated import find_annotations, has_side_files
from recordsmith.sources.formats.folders.layout import (
    FolderLayout,
    Group,
    find_layout,
    layout_of_splits,
)
from recordsmith.sources.formats.folders.names import is_no_class, may_mean_images
from recordsmith.sources.formats.label_pattern import by_pattern, offer_pattern
from recordsmith.sources.formats.mask_signs import has_masks
from recordsmith.sources.formats.unread_splits import unread_splits
from recordsmith.sources.items import FileItems
from recordsmith.sources.source import Source, splits_of_runs
from recordsmith.sources.stacks import group_stacks
from recordsmith.sources.tree.files import Files
from recordsmith.sources.walk import Walk
from recordsmith.text import listed


def several_classes(walk: Walk) -> Source | None:
    """A tree that is plainly made of class folders, whatever else lies in it."""
    options = walk.options
    is_for_table = options.path_column or options.label_column or options.columns or options.images
    if options.format == "auto" and is_for_table:
        return None
    if options.label_pattern:
        return any_classes(walk)
    if _has_masks(walk):
        return None
    layout = _layout(walk)
    if layout.classes is None and len(_labelled_classes(layout.groups)) < 2:
        return None
    if options.format == "auto" and has_side_files(walk):
        walk.warnings.append(
            "the labels are the folders' names. To take them from the files beside the images, "
            "give --source-format webdataset"
        )
    return _with_lists(walk, read_folders(walk, layout), layout)


def any_classes(walk: Walk) -> Source | None:
    """One class will do; and none, where the user has named the split."""
    options = walk.options
    if not walk.root.has_pictures:
        return None
    _refuse_masks(walk)
    if options.label_pattern:
        layout = layout_of_splits(walk)
        source = by_pattern(read_folders(walk, layout), options.label_pattern, options)
        return _with_lists(walk, source, layout)
    layout = _layout(walk)
    classes = _labelled_classes(layout.groups)
    if options.format == "auto" and options.split == TRAIN and not classes:
        walk.warnings += _pattern_hints(walk)
    elif options.format == "auto" and (classes or not options.split):
        _check_for_labels_elsewhere(walk, classes)
    if not (classes or options.split):
        return None
    return _with_lists(walk, read_folders(walk, layout), layout)


def _check_for_labels_elsewhere(walk: Walk, classes: set[str]) -> None:
    """Where the folders give no class, or only one such as 'images'."""
    if not all(is_no_class(name) or may_mean_images(name) for name in classes):
        if len(classes) == 1:
            walk.warnings += _pattern_hints(walk)
        return
    _refuse_annotations(walk)
    lists, patterns = _list_hints(walk), list(_pattern_hints(walk))
    if lists or (patterns and not classes):
        message = f"{walk.tree.location} holds images, but no class folders"
        raise DataError(message, [*lists, *patterns])
    walk.warnings += patterns


def _layout(walk: Walk) -> FolderLayout:
    """A refusal also names the lists that could be used in place of the folders."""
    try:
        return find_layout(walk)
    except DataError as error:
        message, details, advice = error.args
        raise DataError(message, [*details, *_list_hints(walk)], advice) from None


def _with_lists(walk: Walk, source: Source, layout: FolderLayout) -> Source:
    if walk.options.format == "auto" and (walk.texts() or walk.tables()):
        from recordsmith.sources.formats.table.beside_folders import with_lists

        source = with_lists(walk, source, layout.top.path)
    return source.with_warnings(*unread_splits(walk, source))


def _list_hints(walk: Walk, *, with_labels: bool = False) -> list[str]:
    from recordsmith.sources.formats.table.hints import hints
    from recordsmith.sources.formats.table.listings import find_listings

    found = find_listings(walk)
    return list(hints(walk, [one for one in found if one.columns.labels or not with_labels]))


def _has_masks(walk: Walk) -> bool:
    return walk.options.format == "auto" and has_masks(walk)


def _refuse_masks(walk: Walk) -> None:
    if _has_masks(walk):
        raise DataError(
            f"{walk.tree.location} holds images with their masks, and masks are no class",
            _list_hints(walk, with_labels=True),
            advice="To pack the masks, leave out --task and --label-pattern. To pack the images "
            "alone, give their folder or a table of their labels as SOURCE. If all are images to "
            "classify, give --source-format folders.",
        )


def _refuse_annotations(walk: Walk) -> None:
    if evidence := find_annotations(walk):
        raise DataError(
            f"{walk.tree.location}: {evidence}, but no boxes were read from them, and the "
            "folders are no classes",
            _list_hints(walk, with_labels=True),
            advice="Boxes are read from COCO's JSON, VOC's XML, YOLO's labels or a table, unless "
            "--task names another task. To pack the images alone, give a table of their labels as "
            "SOURCE. If the folders really are classes, give --source-format folders.",
        )


def _pattern_hints(walk: Walk) -> Iterator[str]:
    groups = layout_of_splits(walk).groups
    node = next((group.node for group in groups if group.split == TRAIN), groups[0].node)
    if offer := offer_pattern([*node.picture_names()]):
        command = pack_command(walk.tree, [(None, "")], "--label-pattern", offer.pattern)
        yield f"the files' names give the classes {listed(offer.classes)}. To use them: {command}"


def read_folders(walk: Walk, layout: FolderLayout) -> Source:
    table = _label_table(walk, layout)
    channels = walk.options.stack_channels
    rejected = _rejected(walk, layout)
    parts, counts, stack_names = [], [], []
    for group in layout.groups:
        files = Files.joined(node.pictures for node in group.node.all())
        if channels:
            stacks = group_stacks(files.entries(), channels)
            files = Files.of([file for stack in stacks.files.values() for file in stack])
            stack_names += list(stacks.files)
            rejected += stacks.rejected
            walk.passed_over["files of other channels"] += stacks.unused
        parts.append(files)
        counts.append(len(files) // (len(channels) or 1))

    hidden = layout.top.path if walk.tree.is_archive else ""
    files = Files.joined(parts)
    labels = table.labels
    group_labels = [UNLABELLED if g.name is None else labels[g.name] for g in layout.groups]
    return Source(
        format="folders",
        items=FileItems(walk.tree.reader, files, len(channels) or 1, stack_names or None, hidden),
        labels=np.repeat(np.array(group_labels, np.int64), counts),
        splits=splits_of_runs([(g.split, n) for g, n in zip(layout.groups, counts, strict=True)]),
        classes=table.classes,
        input_bytes=int(files.sizes.sum()),
        rejected=tuple(Skipped(source.removeprefix(hidden), why) for source, why in rejected),
        passed_over=dict(+walk.passed_over),
        warnings=(*dict.fromkeys(walk.warnings), *table.warnings, *_doubts(table)),
        wrapper="" if hidden else layout.top.path,
    )


def _doubts(table: LabelTable) -> Iterator[str]:
    for name in table.classes.values():
        is_lone = len(table.classes) == 1 and may_mean_images(name)
        if is_lone or name.lower() in ("images", "imgs", "jpegimages", "masks", "thumbnails"):
            yield f"the folder '{name}' is taken as a class. If it is none, use a label table"


def _label_table(walk: Walk, layout: FolderLayout) -> LabelTable:
    if layout.classes is not None and not walk.options.classes and walk.options.labels == "auto":
        return LabelTable(layout.classes)
    by_split: dict[str, set[str]] = defaultdict(set)
    for group in layout.groups:
        if group.name is not None:
            by_split[group.split].add(group.name)
    return label_table(by_split, walk.options)


def _rejected(walk: Walk, layout: FolderLayout) -> list[Skipped]:
    """What the walk could not read, and the pictures that no group takes."""
    taken = {node for group in layout.groups for node in group.node.all()}
    rejected = []
    for node in walk.root.all():
        rejected += node.rejected
        if node not in taken:
            reason = "lies outside every class folder, so it has no label"
            rejected += [Skipped(name, reason) for name in node.pictures.names]
    return rejected


def _labelled_classes(groups: list[Group]) -> set[str]:
    return {group.name for group in groups if group.name is not None and group.node.has_pictures}

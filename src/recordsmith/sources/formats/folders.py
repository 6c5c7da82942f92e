"""A folder for each class."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.schema.record import UNLABELLED
from recordsmith.sources.advice import pack_command
from recordsmith.sources.classes import LabelTable, label_table
from recordsmith.sources.formats.annotated import find_boxes, find_masks, has_class_files
from recordsmith.sources.formats.file_names import by_pattern, offer_pattern
from recordsmith.sources.formats.folder_layout import (
    FolderLayout,
    Group,
    find_layout,
    layout_of_splits,
)
from recordsmith.sources.formats.folder_names import is_no_class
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
        return _from_names(walk, options.label_pattern) if walk.root.has_pictures else None
    layout = find_layout(walk)
    if layout.classes is None and (len(_labelled_classes(layout.groups)) < 2 or _masks(walk)):
        return None
    # Folders such as images_part_1 and images_part_2 look just like classes.
    above = [f for f in walk.tables() if f.name.count("/") <= layout.top.path.count("/")]
    if options.format == "auto" and above:
        from recordsmith.sources.formats.table.search import label_tables

        walk.warnings += [
            f"the labels are the folders' names. To take them from {file.name}, give that as SOURCE"
            for file in label_tables(walk, above)[:1]
        ]
    if options.format == "auto" and has_class_files(walk):
        walk.warnings.append(
            "the labels are the folders' names. To take them from the files beside the images, "
            "give --source-format webdataset"
        )
    return read_folders(walk, layout)


def any_classes(walk: Walk) -> Source | None:
    """One class will do; and none, where the user has named the split."""
    if not walk.root.has_pictures:
        return None
    if walk.options.label_pattern:
        return _from_names(walk, walk.options.label_pattern)
    layout = find_layout(walk)
    classes = _labelled_classes(layout.groups)
    _refuse_annotations(walk, _masks(walk))
    if walk.options.split and not classes:
        return read_folders(walk, layout)
    if walk.options.format == "auto" and all(map(is_no_class, classes)):
        _refuse_annotations(walk, find_boxes(walk))
        hints = list(_pattern_hints(walk))
        if hints and not classes:
            raise DataError(f"{walk.tree.location} holds images, but no class folders", hints)
        walk.warnings += hints
    return read_folders(walk, layout) if classes else None


def _from_names(walk: Walk, pattern: str) -> Source:
    _refuse_annotations(walk, _masks(walk))
    return by_pattern(read_folders(walk, layout_of_splits(walk)), pattern, walk.options)


def _masks(walk: Walk) -> str | None:
    return find_masks(walk) if walk.options.format == "auto" else None


def _refuse_annotations(walk: Walk, evidence: str | None) -> None:
    if evidence:
        raise DataError(
            f"{walk.tree.location}: {evidence}. Masks and boxes cannot be packed, and their "
            "folders are no classes",
            advice="To pack the images alone, give a table of their labels as SOURCE, or class "
            "folders without the annotations. If the folders really are classes, give "
            "--source-format folders.",
        )


def _pattern_hints(walk: Walk) -> Iterator[str]:
    groups = layout_of_splits(walk).groups
    node = next((group.node for group in groups if group.split == TRAIN), groups[0].node)
    if offer := offer_pattern([name for inner in node.all() for name in inner.pictures.names]):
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
        input_bytes=int(files.facts[:, 0].sum()),
        rejected=tuple(Skipped(source.removeprefix(hidden), why) for source, why in rejected),
        passed_over=dict(+walk.passed_over),
        warnings=(*dict.fromkeys(walk.warnings), *table.warnings, *_doubts(table)),
        wrapper="" if hidden else layout.top.path,
    )


def _doubts(table: LabelTable) -> Iterator[str]:
    for name in table.classes.values():
        if name.lower() in ("images", "imgs", "jpegimages", "masks", "thumbnails"):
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

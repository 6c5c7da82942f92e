"""Reads a folder for each class, perhaps below a folder for each split."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.options import DETECTION, MULTI_LABEL, REGRESSION
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.advice import FROM_PYTHON
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search, refusal
from recordsmith.sources.detect.folders import (
    ClassFolder,
    FolderLayout,
    find_layout,
    layout_of_splits,
    weigh_subfolders,
)
from recordsmith.sources.detect.masks import has_masks, top_of
from recordsmith.sources.detect.roles import class_in_name
from recordsmith.sources.items import FileItems
from recordsmith.sources.paths import common_folder, folder_of
from recordsmith.sources.rows import ClassNames, Numbering, RowOrigins, Rows, column_of, repeated
from recordsmith.sources.tree.files import Files, Tree
from recordsmith.sources.tree.inventory import Inventory, Node
from recordsmith.sources.tree.stacks import group_stacks
from recordsmith.sources.vocabulary import (
    folder_splits,
    is_no_class,
    may_mean_images,
    means_annotations,
    means_images,
)
from recordsmith.sources.weighing.unused_annotations import tool_of, unread_annotations
from recordsmith.storage import Entry
from recordsmith.text import listed

# The text before the first digit and after the last; then the first word and the last.
_USUAL_PATTERNS = (
    r"^(\D+?)[\W_]*\d",
    r"\d[\W_]+([^\W\d_]\D*)\.\w+$",
    r"^([^\W_]+)[\W_]",
    r"[\W_]([^\W_]+)\.\w+$",
)
_NAMES_TRIED = 5000
_UNLIKELY_CLASSES = ("images", "imgs", "jpegimages", "thumbnails")


def claims(search: Search) -> Iterator[Claim]:
    inventory, file = search.inventory, search.file
    if file and file.name.lower().endswith((".json", ".xml")):
        yield from _of_another_tool(search.tree, file)
    if inventory is None or not inventory.root.has_pictures:
        return
    context = search.context
    if context.has_added_labels:
        yield Claim(Rank.BEYOND_DOUBT, partial(_read_all, inventory))
    elif context.added_columns and search.options.task in (MULTI_LABEL, REGRESSION):
        yield Claim(Rank.CONTAINER, partial(_read_all, inventory))
    elif search.is_auto and search.once(has_masks):
        rank = Rank.CLASS_FOLDERS if search.options.label_pattern else Rank.ONE_FOLDER
        yield Claim(rank, partial(_refuse_masks, search))
    elif search.options.label_pattern:
        yield Claim(Rank.CLASS_FOLDERS, partial(_read, inventory, layout_of_splits(inventory)))
    else:
        yield _by_its_folders(search, inventory)


def _of_another_tool(tree: Tree, file: Entry) -> Iterator[Claim]:
    if tool := tool_of(tree.reader.read([file], 1 << 16)[0]):
        message = f"{tree.shown(file.name)} holds annotations in {tool}"
        yield refusal(Rank.CONTAINER, DataError(message, advice=FROM_PYTHON))


def _by_its_folders(search: Search, inventory: Inventory) -> Claim:
    try:
        layout = search.once(find_layout)
    except DataError as error:
        return Claim(Rank.DOUBTFUL_FOLDERS, partial(_refuse_layout, search, error))
    folders = layout.filled_classes.values()
    if layout.classes is None and len(folders) < 2:
        if search.context.added_columns:
            return Claim(Rank.ONE_FOLDER, partial(_read_all, inventory))
        return Claim(Rank.ONE_FOLDER, partial(_read_if_no_other_labels, search, inventory, layout))
    classes = [node for node in folders if _may_be_class(node)]
    # Beside the dataset may lie pictures of a training run, or for a README.
    is_plain = len(classes) > 1 and sum(map(_is_dataset, classes)) != 1
    rank = Rank.CLASS_FOLDERS if is_plain else Rank.DOUBTFUL_FOLDERS
    return Claim(rank, partial(_read, inventory, layout))


def _may_be_class(node: Node) -> bool:
    """Return whether a folder could be a class, which 'images' and VOC2007 cannot."""
    return not means_images(node.name) and all(f.name != "JPEGImages" for f in node.folders)


def _is_dataset(node: Node) -> bool:
    """Return whether a folder has a folder of images beside one of annotations."""
    return any(
        any(means_images(f.name) and f.has_pictures for f in inner.folders)
        and any(means_annotations(f.name) and f.is_notes for f in inner.folders)
        for inner in node.all()
    )


def _read_if_no_other_labels(
    search: Search, inventory: Inventory, layout: FolderLayout, context: Context
) -> Rows | None:
    """Accept one class, or none if labels are optional, unless the labels seem to lie elsewhere."""
    classes = layout.filled_classes
    if search.is_auto and (classes or context.given_split == TRAIN or not context.labels_optional):
        patterns = [*_pattern_hints(inventory, context)]
        is_needed = classes or not context.labels_optional
        if is_needed and all(is_no_class(name) or may_mean_images(name) for name in classes):
            _refuse_annotations(search)
            if (lists := _list_hints(search)) or (patterns and not classes):
                message = f"{search.tree.location} holds images, but no class folders"
                raise DataError(message, [*lists, *patterns])
        context.warn(*patterns)
    return _read(inventory, layout, context) if classes or context.labels_optional else None


def _list_hints(search: Search, *, with_labels: bool = False) -> list[str]:
    from recordsmith.sources.detect.listings import find_listings
    from recordsmith.sources.weighing.unused_lists import list_hints

    listings = [one for one in search.once(find_listings) if one.columns.labels or not with_labels]
    return [*list_hints(search, listings)]


def _refuse_layout(search: Search, error: DataError, context: Context) -> None:
    for hint in _list_hints(search):
        error.add_note(hint)
    raise error


def _refuse_masks(search: Search, context: Context) -> None:
    raise DataError(
        f"{search.tree.location} holds images with their masks, and masks are not a class",
        _list_hints(search, with_labels=True),
        advice="To pack the masks, leave out --task and --label-pattern. To pack the images alone, "
        "give their folder or a table of their labels as SOURCE, or choose them with --match. If "
        "all are images to classify, give --source-format folders.",
    )


def _refuse_annotations(search: Search) -> None:
    if unread := unread_annotations(search, has_classes=False):
        is_other_task = search.options.task not in ("auto", DETECTION)
        raise DataError(
            f"{search.tree.location}: {unread.evidence}, but no boxes were read, and the folders "
            "are not classes",
            [
                "to pack the boxes, leave out --task" if is_other_task else FROM_PYTHON,
                *_list_hints(search, with_labels=True),
            ],
            advice="Boxes are read from COCO's JSON, VOC's XML, YOLO's labels or a table. If the "
            "folders really are classes, give --source-format folders.",
        )


def _pattern_hints(inventory: Inventory, context: Context) -> Iterator[str]:
    """Suggest a --label-pattern that finds a class in every name, and few classes in all."""
    groups = layout_of_splits(inventory).groups
    paths = [*next((g.node for g in groups if g.split == TRAIN), groups[0].node).picture_names()]
    for pattern in _USUAL_PATTERNS:
        some = _classes_in(paths[:: len(paths) // _NAMES_TRIED + 1], pattern)
        if some and (classes := _classes_in(paths, pattern)):
            command = context.command(inventory.tree, "--label-pattern", pattern)
            yield f"the files' names give the classes {listed(classes)}. To use them: {command}"
            return


def _classes_in(paths: Sequence[str], pattern: str) -> list[str]:
    classes = {class_in_name(path, pattern) for path in paths}
    return sorted(classes) if "" not in classes and 2 <= len(classes) <= len(paths) / 2 else []


def _read(inventory: Inventory, layout: FolderLayout, context: Context) -> Rows:
    channels, tree, groups = context.options.stacked, inventory.tree, layout.groups
    parts, names = [group.node.all_pictures() for group in groups], list[str]()
    rejected, passed_over = _rejected(inventory, layout), dict(inventory.passed_over)
    if channels:
        stacks = [group_stacks(files.entries(), channels) for files in parts]
        parts = [Files.of([file for each in one.files.values() for file in each]) for one in stacks]
        names = [name for one in stacks for name in one.files]
        rejected += [row for one in stacks for row in one.rejected]
        if unused := sum(one.unused for one in stacks):
            passed_over["files of other channels"] = unused
    counts = [len(files) // (len(channels) or 1) for files in parts]
    classes, hidden = _classes(layout), layout.top.path if tree.is_archive else ""
    numbers: dict[str | None, int] = {name: number for number, name in classes.names.items()}
    context.warn(*inventory.warnings, *layout.warnings)
    if layout.classes is None:
        _weigh_odd_classes(tree, [*classes.names.values()], context)
    weigh_subfolders(tree, layout, context)
    return Rows(
        format="folders",
        images=FileItems(
            tree.reader, Files.joined(parts), len(channels) or 1, names or None, hidden
        ),
        splits=repeated([group.split for group in groups], counts),
        origins=RowOrigins(tree.location),
        columns={
            "class": np.array(
                [numbers.get(group.name, UNLABELLED) for group in groups], int
            ).repeat(counts)
        },
        label_columns=("class",),
        classes=classes,
        may_lack_labels=True,
        tree=tree,
        wrapper="" if hidden else layout.top.path,
        rejected=tuple(Skipped(name.removeprefix(hidden), why) for name, why in rejected),
        passed_over=passed_over,
    )


def _read_all(inventory: Inventory, context: Context) -> Rows:
    """List every picture, for labels that --match or --join gives. Folders may be splits."""
    template, path = context.options.template, top_of(inventory.root)
    top = next(node for node in inventory.root.all() if node.path == path)
    rows = _read(
        inventory, FolderLayout(top, [ClassFolder(inventory.root, TRAIN, None)], []), context
    )
    paths = rows.paths
    if template:  # A class may be called 'test tube'.
        paths = [template.without(context.added_labels, path, top.path) for path in paths]
    split_of = folder_splits(common_folder(filter(None, paths)))
    splits = column_of([split_of(folder_of(path)) or TRAIN for path in paths])
    return replace(
        rows, splits=splits, columns={}, label_columns=(), classes=None, may_lack_labels=False
    )


def _classes(layout: FolderLayout) -> ClassNames:
    """Return the classes of the folders. One without images keeps its label."""
    if layout.classes is not None:
        return ClassNames(Numbering.IN_ORDER, layout.classes, [*layout.classes])
    by_split = defaultdict(set)
    for group in layout.groups:
        if group.name is not None:
            by_split[group.split].add(group.name)
    names = dict(enumerate(sorted(set().union(*by_split.values()))))
    return ClassNames(Numbering.BY_NAME, names, [*names], [*by_split.items()])


def _weigh_odd_classes(tree: Tree, classes: Sequence[str], context: Context) -> None:
    """Point out the classes that are named like the other folders of a dataset."""
    options = context.options
    kept = {*classes} & {*(options.kept_classes or classes)}
    for name in sorted(kept - {*options.renames}):
        evidence = f"the folder '{name}' is taken as a class"
        is_lone = len(classes) == 1 and may_mean_images(name)
        is_unlikely = name.lower() in _UNLIKELY_CLASSES
        # Beside only one other folder, it is more likely the dataset than something to leave out.
        if is_unlikely and len(classes) > 2 and options.source_format == "auto":
            command = context.command(tree, "--rename-class", f"{name}=")
            context.doubt(f"{evidence}. To leave it out: {command}")
        elif is_unlikely or is_lone or name.lower() == "masks":
            context.warn(f"{evidence}. If it is not one, give the labels with --match or --join")


def _rejected(inventory: Inventory, layout: FolderLayout) -> list[Skipped]:
    """Return the pictures that cannot be read, and those that no group takes."""
    taken = {node for group in layout.groups for node in group.node.all()}
    reason = "lies outside every class folder, so it has no label"
    outside = (node for node in inventory.root.all() if node not in taken)
    strays = [Skipped(name, reason) for node in outside for name in node.pictures.names]
    return [*inventory.root.all_rejected(), *strays]

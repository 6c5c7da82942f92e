"""Finds the image of each row, and accounts for the pictures that no row names."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, takewhile
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from recordsmith import storage
from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.sources.context import Context
from recordsmith.sources.items import FileItems
from recordsmith.sources.paths import common_folder, folder_of, without_root
from recordsmith.sources.rows import (
    ImagePlace,
    NamedImages,
    NamingFile,
    PairedImages,
    Rows,
    column_of,
)
from recordsmith.sources.source import NO_ANNOTATION, UNLISTED
from recordsmith.sources.stages.finder import Finder, finder_for
from recordsmith.sources.stages.matching import ImageIndex, is_another_folder
from recordsmith.sources.tables.lines import BadRow
from recordsmith.sources.tree.files import Files, Tree, folder_tree
from recordsmith.sources.tree.inventory import is_clutter
from recordsmith.sources.vocabulary import is_no_class, means_annotations, means_images
from recordsmith.storage import Entry
from recordsmith.text import from_os_name

_FOREIGN_DEPTHS = (3, 2, 1)
"""Of a path from another machine, this many last parts are tried in turn."""


class _Found(NamedTuple):
    """Holds the image of one row. A missing one still has a path, which may name its class."""

    path: str
    files: Sequence[Entry] = ()
    fault: str = ""


class _Start(NamedTuple):
    """Says where the paths of one file start."""

    finder: Finder
    base: str
    """The file itself lies in this folder of the finder's tree."""
    paths: Sequence[str]


def locate(rows: Rows, context: Context) -> Rows:
    """Return rows that have items. A row whose image is missing gets a fault."""
    if isinstance(rows.images, PairedImages):
        return _locate_paired(rows, rows.images)
    if not isinstance(rows.images, NamedImages):
        return rows
    if rows.objects:  # Only a table of labels can name a stack of files.
        context = replace(context, options=replace(context.options, stack_channels=None))
    images, starts = rows.images, [*_starts(rows, rows.images, context)]
    if rows.objects:
        return _locate_annotated(rows, images, starts)
    return _locate_listed(rows, images, starts, context)


def _starts(rows: Rows, images: NamedImages, context: Context) -> Iterator[_Start]:
    assert rows.origins.stated is not None
    first, comments = 0, set(images.comments)
    for one in images.files:
        numbers = range(first, first := first + one.count_of_rows)
        paths = [rows.origins.stated[number].replace("\\", "/") for number in numbers]
        paths = [*map(_path_in_url, paths)] if rows.objects else paths
        sure = [n - numbers.start for n in numbers if n not in comments] or range(len(paths))
        # Labelling tools write the paths of their own machines.
        for depth in (0, *_FOREIGN_DEPTHS) if rows.objects else (0,):
            ends = ["/".join(path.split("/")[-depth:]) for path in paths] if depth else paths
            if start := _start(images.place, one, [ends[n] for n in sure if ends[n]], context):
                yield start._replace(paths=ends)
                break
        else:
            row = next(n for n in sure if paths[n])
            raise _none_found(rows, numbers[row], images.place, one.file, paths[row], context)


def _path_in_url(path: str) -> str:
    url = "://" in path and re.match(r"\w+://[^/]*(/[^?#]*)", path)
    return unquote(url[1]) if url else path


def _start(place: ImagePlace, one: NamingFile, paths: list[str], context: Context) -> _Start | None:
    with suppress(PermissionError):  # The folder above was not asked for.
        for tree, own_path in _trees(place, one.file):
            base = folder_of(own_path)
            finder = Finder(tree, context.options).starting_at(base)
            found = finder_for(finder, paths, own_path, one.split)
            if found or not paths or any(map(finder.has, paths)):
                return _Start(found or finder, base, paths)
    return None


def _trees(place: ImagePlace, file: Entry) -> Iterator[tuple[Tree, str]]:
    """Yield each tree that may hold the images, with the path that the file has in it."""
    if place.tree is not None:
        yield place.tree, file.name if place.tree is place.home else posixpath.basename(file.name)
        return
    yield place.home, file.name
    above, name = storage.split(storage.absolute(place.home.location).rstrip("/"))
    if name and not above.endswith("://"):
        yield folder_tree(above), f"{from_os_name(name)}/{file.name}"


def _none_found(
    rows: Rows, row: int, place: ImagePlace, file: Entry, path: str, context: Context
) -> DataError:
    tree, own_path = next(_trees(place, file))
    complaint = Finder(tree, context.options).starting_at(folder_of(own_path)).complaint(path)
    line = "" if rows.origins.lines is None else f"Line {rows.origins.lines[row]}, "
    return DataError(
        f"{place.home.shown(file.name)}: none of its images can be found. {line}{path}: "
        f"{complaint}",
        advice="Give it as SOURCE, and their folder with --images."
        + (" Check --path-column too." if rows.path_column else ""),
    )


def _find(finder: Finder, path: str) -> _Found:
    if not path:
        return _Found(finder.folder, fault="has no path")
    try:
        return _Found(*finder.find(path))
    except BadRow as complaint:
        return _Found(finder.folder + path, fault=str(complaint))


def _with_items(rows: Rows, tree: Tree, found: Sequence[_Found], depth: int, hidden: str) -> Rows:
    """Give the rows their items. `depth` files make one stack, and the names leave out `hidden`."""
    stacks = (one.files or [Entry(one.path, "file")] * (depth or 1) for one in found)
    files, names = Files.of([*chain.from_iterable(stacks)]), [one.path for one in found]
    items = FileItems(tree.reader, files, depth or 1, names if depth else None, hidden)
    faults = {row: one.fault for row, one in enumerate(found) if one.fault}
    return replace(rows, images=items, tree=tree).with_faults(faults)


def _locate_listed(rows: Rows, images: NamedImages, starts: list[_Start], context: Context) -> Rows:
    """Find the images of a table of labels."""
    parts = [[_find(start.finder, path) for path in start.paths] for start in starts]
    found = [*chain.from_iterable(parts)]
    root = common_folder(path for start in starts for path in (start.base, start.finder.folder))
    depth = len(context.options.stacked)
    rows = _with_items(rows, starts[0].finder.tree, found, depth, root)
    rows = replace(rows, origins=rows.origins._replace(stated=_stated(images, starts, root)))
    comments = {row for row in images.comments if found[row].fault}
    rows = _with_folder_classes(rows, images, starts, comments, context)
    context.describe(_images_detail(starts[0]))

    named = {file.name for one in found for file in one.files}
    folders = {at: n for start in starts for at, n in start.finder.pictures_beside(named).items()}
    inventory = images.place.inventory
    unlisted = (inventory.root.picture_count if inventory else sum(folders.values())) - len(named)
    passed_over = {UNLISTED: unlisted} if unlisted > 0 else {}
    rows = replace(rows, passed_over=passed_over, shared_folders=folders)
    return rows.take(np.delete(np.arange(len(rows)), [*comments])) if comments else rows


def _stated(images: NamedImages, starts: list[_Start], root: str) -> np.ndarray:
    """Return the name under which each row is reported. Several tables may use the same names."""
    names = []
    for one, start in zip(images.files, starts, strict=True):
        folder = start.finder.folder.removeprefix(root) if len(starts) > 1 else ""
        own_name = posixpath.basename(one.file.name)
        names += [folder + (without_root(path) or own_name) for path in start.paths]
    return column_of(names)


def _images_detail(start: _Start) -> str:
    """Say where the images lie, unless they are within the table's own folder."""
    if start.finder.folder.startswith(start.base) and not start.finder.is_spread:
        return ""
    folder = posixpath.relpath(start.finder.folder or ".", start.base or ".")
    return f"images in {'the folders below it' if folder == '.' else folder + '/'}"


def _with_folder_classes(
    rows: Rows, images: NamedImages, starts: list[_Start], comments: set[int], context: Context
) -> Rows:
    """Label the rows of the lists that have nothing but paths by the folders in those."""
    if not any(one.may_label_by_folder for one in images.files) or len(rows.label_columns) > 1:
        return rows
    given = rows.columns[rows.label_columns[0]] if rows.label_columns else [""] * len(rows)
    cells, first, paths = column_of(given), 0, rows.paths
    for one, start in zip(images.files, starts, strict=True):
        numbers = range(first, first := first + one.count_of_rows)
        own = [number for number in numbers if number not in comments]
        if one.may_label_by_folder and any(
            names := _folder_classes([paths[n] for n in own], start)
        ):
            cells[own] = names
            context.describe("classes from the folders' names")
    return rows.with_labels("class", cells) if any(cells) else rows


def _folder_classes(paths: Sequence[str], start: _Start) -> list[str]:
    """Return the innermost folders that can be classes: 'cat' in 'train/cat/images/1.jpg'."""
    folders = [path.removeprefix(start.finder.folder).split("/")[:-1] for path in paths]
    classes = {name for name in {*chain(*folders)} if name and not is_no_class(name)}
    meant = [[name for name in parts if name in classes] for parts in folders]
    if len({len(parts) for parts in meant} - {0}) > 1:  # 'c/church/indoor' beside 'b/bar'.
        return ["/".join(parts) for parts in meant]
    # A lone folder beside the list is only where the images are kept.
    least = 2 if start.finder.folder == start.base else 1
    for level in range(1, max(map(len, folders), default=0) + 1):
        names = [parts[-level] if len(parts) >= level else "" for parts in folders]
        distinct = set(names) - {""}
        if not all(map(is_no_class, distinct)) and len(distinct) >= least:
            return names
    return []


def _locate_annotated(rows: Rows, images: NamedImages, starts: list[_Start]) -> Rows:
    """Find the images that files of boxes name."""
    assert rows.origins.stated is not None
    stated = [path.replace("\\", "/") for path in rows.origins.stated]
    annotated, found = {*map(_folder_name, {*map(folder_of, stated)})}, list[_Found]()
    for one, start in zip(images.files, starts, strict=True):
        for path in start.paths:
            image = _find_annotated(start.finder, path, stated[len(found)], annotated)
            if image.fault:
                name = start.finder.folder + without_root(path) if path else one.file.name
                image = _Found(name, fault=f"{one.file.name} names it: {image.fault}")
            found.append(image)
    root = common_folder(start.base for start in starts)
    return _with_annotated(rows, images.place, starts[-1].finder.tree, found, root)


def _find_annotated(finder: Finder, path: str, stated: str, annotated: set[str]) -> _Found:
    """Find an image by the end of its `stated` path. The folders in `annotated` have boxes."""
    image = _find(finder, path)
    if image.fault and "://" in stated:  # A download may keep the escapes of its URL.
        image = _find(finder, quote(path))
    if image.fault or "/" in path or "/" not in stated:
        return image
    folder, meant = _folder_name(image.path), _folder_name(stated)
    if not means_images(folder) and is_another_folder(folder, meant, annotated):
        return _Found(path, fault=f"it should be in {meant}, and only {folder} has that name")
    return image


def _folder_name(path: str) -> str:
    return posixpath.basename(folder_of(path)[:-1])


def _locate_paired(rows: Rows, images: PairedImages) -> Rows:
    """Find the images that files of boxes are named for."""
    inventory, files, stated = images.place.inventory, rows.origins.files, rows.origins.stated
    assert inventory and files is not None and stated is not None
    candidates = images.found
    if candidates is None:
        index = ImageIndex(inventory.root.every_picture())
        candidates = index.of_box_files(files.tolist(), stated.tolist())
    known = {f.name: _Found(f.name, [f]) for f in inventory.root.all_pictures().entries()}
    known |= {name: _Found(name, fault=why) for name, why in inventory.root.all_rejected()}

    def image(file: str, paths: Sequence[str]) -> _Found:
        if len(paths) == 1:
            return known[paths[0]]
        both = " or ".join(paths[:2])
        return _Found(file, fault=f"its image could be {both}" if both else "no image has its name")

    found = [*map(image, files, candidates)]
    splits = [
        images.split_of(one.path) or images.split_of(f) for one, f in zip(found, files, strict=True)
    ]
    rows = replace(rows, splits=column_of([split or TRAIN for split in splits]))
    wanted = [n for n, paths in enumerate(candidates) if len(paths) == 1 or not images.is_shared]
    return _with_annotated(rows, images.place, inventory.tree, found, images.root, wanted)


def _with_annotated(
    rows: Rows,
    place: ImagePlace,
    tree: Tree,
    found: list[_Found],
    root: str,
    wanted: Sequence[int] | None = None,
) -> Rows:
    """Return the `wanted` rows in the order of their images' paths."""
    present = [one.path for one in found if one.files]
    top = _wrapping_folders(place, tree, root, present)
    hidden = top if tree.is_archive or place.inventory is None else ""
    rows = _with_items(rows, tree, found, 0, hidden)
    unannotated, masks = _other_pictures(place, tree, {one.path for one in found}, present)
    rows = replace(
        rows,
        origins=rows.origins._replace(stated=None),
        wrapper="" if hidden else top,
        left_out=tuple(Skipped(name.removeprefix(hidden), NO_ANNOTATION) for name in unannotated),
        passed_over={"masks": masks} if masks else {},
    )
    order = sorted(range(len(rows)) if wanted is None else wanted, key=lambda n: found[n].path)
    return rows.take(np.array(order, np.int64))


def _wrapping_folders(place: ImagePlace, tree: Tree, root: str, paths: list[str]) -> str:
    is_one_tree = place.tree is None or place.tree is place.home
    if not (is_one_tree or tree.is_archive):
        return ""
    folders = common_folder([root, *paths] if is_one_tree else paths).split("/")[:-1]
    if place.inventory:
        folders = [*takewhile(lambda name: not usual_split(name), folders)]
    return "".join(f"{name}/" for name in folders)


def _other_pictures(
    place: ImagePlace, tree: Tree, named: set[str], present: list[str]
) -> tuple[list[str], int]:
    """Return the pictures that nothing annotates, and the number of masks."""
    folders = {*map(folder_of, present)}
    if place.inventory:
        names = place.inventory.root.every_picture()
    else:
        names = [
            folder + entry.name
            for folder in folders
            for entry in tree.children(folder[:-1])
            if has_picture_extension(entry.name) and not is_clutter(entry.name)
        ]
    others = [name for name in names if name not in named]
    words = {word for folder in folders for word in folder.split("/")}
    beside = {*map(folder_of, others)}
    masks = {f for f in beside if any(map(means_annotations, {*f.split("/")} - words))}
    unannotated = sorted(name for name in others if folder_of(name) not in masks)
    return unannotated, len(others) - len(unannotated)

"""Which split an annotated image is in."""

import posixpath
from collections import defaultdict
from collections.abc import Callable

from recordsmith.dataset.naming import TRAIN, in_split_order, usual_split
from recordsmith.sources.formats.boxes.model import Annotation, AnnotationSet
from recordsmith.sources.formats.boxes.places import Places, find_images
from recordsmith.sources.formats.image_lists import (
    ImageLists,
    ListReader,
    split_of_each,
)
from recordsmith.sources.formats.table.listings import is_for_two, split_named
from recordsmith.sources.paths import common_folder
from recordsmith.storage import Entry
from recordsmith.text import listed


def files_to_read(places: Places, files: list[Entry]) -> list[Entry]:
    """Train's first. Beside files for the splits, those for all or for two repeat them."""
    if places.is_shared:
        own = usual_split(places.options.split or "")
        files = [file for file in files if places.split_of(file.name) == own] or files
    folders = defaultdict(list)
    for file in files:
        if file.name not in places.declared:
            folders[posixpath.dirname(file.name)].append(file)
    kept = [file for file in files if file.name in places.declared]
    for beside in folders.values():
        named = [file for file in beside if split_named(file.name)]
        single = [file for file in named if not is_for_two(file.name)]
        splits = {split_named(file.name) for file in single}
        if TRAIN in splits:
            kept += single if "val" in splits or single != named else named
        else:
            kept += named if single != named else beside
    splits_of = {f: places.split_of(f.name) for f in kept}
    order = in_split_order(set(splits_of.values()))
    return sorted(kept, key=lambda file: order.index(splits_of[file]))


def read_files(
    places: Places,
    files: list[Entry],
    found: AnnotationSet,
    read: Callable[[Entry], list[Annotation]],
) -> None:
    """Fills `found` from files that each name many images."""
    chosen, roots = files_to_read(places, files), []
    for file in chosen:
        annotations = read(file)
        found.tree, root = find_images(places, file, annotations)
        roots.append(root)
        found.annotations += annotations
    found.files, found.root = [file.name for file in chosen], common_folder(roots)
    if unread := [file.name for file in files if file not in chosen]:
        found.notes.append(f"not read: {listed(unread)} (--annotations names one)")


def lists_of_splits(places: Places, reader: ListReader) -> ImageLists:
    """Among the images, or else among the annotations."""
    assert places.walk
    if places.is_one_tree:
        return reader.find(places.tree, places.files, "main")
    lists = reader.find(places.walk.tree, places.walk.others(), "main")
    return lists if lists or places.is_shared else reader.find(places.tree, places.files, "main")


def assign_splits(found: AnnotationSet, places: Places, lists: ImageLists) -> None:
    """By the lists, or else by the folders. Without a list for train, that takes the rest."""
    splits = split_of_each(lists, found.warnings)
    for one in found.annotations:
        by_folder = places.folder_split(one.path) or places.folder_split(one.origin)
        one.split = splits.get(one.path) or by_folder or TRAIN
        if TRAIN in lists and one.file and one.path not in splits:
            found.unlisted.append(one.path)
    unlisted = set(found.unlisted)
    found.annotations = [one for one in found.annotations if one.path not in unlisted]
    if places.is_shared:  # Those without an image are for the other sources.
        found.annotations = [one for one in found.annotations if one.path != one.origin]

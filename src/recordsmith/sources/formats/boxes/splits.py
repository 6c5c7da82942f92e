"""Which split an annotated image is in."""

import posixpath
import re
from collections import Counter, defaultdict

from recordsmith.dataset.naming import TRAIN, in_split_order, usual_split
from recordsmith.sources.formats.boxes.model import AnnotationSet
from recordsmith.sources.formats.boxes.pictures import Pictures
from recordsmith.sources.formats.boxes.places import Places, common_folder
from recordsmith.sources.formats.table.listings import is_for_two, split_named
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import counted, listed

Lists = dict[str, list[str]]
"""The paths of the images of each split."""
_BOTH = "trainval"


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


def lists_of_splits(places: Places, pictures: Pictures, warnings: list[str]) -> Lists:
    """From files such as train.txt. Of VOC's ImageSets, those in Main are for boxes."""
    assert places.walk
    tree, files = places.walk.tree, places.files if places.is_one_tree else places.walk.others()
    files = [f for f in files if f.name.lower().endswith(".txt") and _list_name(f.name)]
    files = [f for f in files if re.search("imagesets/main/", f.name.lower())] or [
        f for f in files if not re.search("imagesets/.*/", f.name.lower())
    ]
    lists: Lists = defaultdict(list)
    for file in files:
        lists[_list_name(file.name) or TRAIN] += read_list(tree, file, places, pictures, warnings)
    both = lists.pop(_BOTH, [])
    named = {path for paths in lists.values() for path in paths}
    rest = "val" if lists[TRAIN] and not lists["val"] else TRAIN
    lists[rest] += [path for path in both if path not in named]
    return {split: lists[split] for split in in_split_order(lists) if lists[split]}


def _list_name(path: str) -> str | None:
    stem = posixpath.splitext(posixpath.basename(path))[0].lower()
    return _BOTH if re.fullmatch(r"train[\W_]?val", stem) else usual_split(stem)


def read_list(
    tree: Tree, file: Entry, places: Places, pictures: Pictures, warnings: list[str]
) -> list[str]:
    """A line is a path or an id, which other words may follow."""
    text = places.options.texts.decode(tree.reader.read([file])[0], tree.shown(file.name))
    folder, paths, missing = common_folder([file.name]), [], []
    for line in filter(None, map(str.strip, text.splitlines())):
        if path := pictures.named(line, folder) or pictures.named(line.split()[0], folder):
            paths.append(path)
        elif not line.startswith("#"):
            missing.append(line)
    if missing and paths:
        count = counted(len(missing), "image")
        warnings.append(f"{file.name} names {count} that cannot be found: {listed(missing, 3)}")
    return paths


def assign_splits(found: AnnotationSet, places: Places, lists: Lists) -> None:
    """By the lists, or else by the folders. Without a list for train, that takes the rest."""
    splits: dict[str, str] = {}
    repeats = Counter[tuple[str, str]]()
    for split, paths in lists.items():
        repeats.update(
            (first, split) for p in paths if (first := splits.setdefault(p, split)) != split
        )
    for (first, split), count in repeats.items():
        found.warnings.append(
            f"{split} lists {counted(count, 'image')} of {first} again; each is in {first} only"
        )
    for one in found.annotations:
        by_folder = places.folder_split(one.path) or places.folder_split(one.origin)
        one.split = splits.get(one.path) or by_folder or TRAIN
        if TRAIN in lists and one.file and one.path not in splits:
            found.unlisted.append(one.path)
    unlisted = set(found.unlisted)
    found.annotations = [one for one in found.annotations if one.path not in unlisted]
    if places.is_shared:  # Those without an image are for the other sources.
        found.annotations = [one for one in found.annotations if one.path != one.origin]

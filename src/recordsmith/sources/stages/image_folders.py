"""Seeks the folder from which a file's paths start: its own, or one that is named for images."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import islice

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.sources.paths import folder_of, stem_of
from recordsmith.sources.stages.finder import Finder
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.tree.inventory import is_clutter
from recordsmith.sources.vocabulary import may_mean_images, means_annotations, words_of
from recordsmith.text import from_os_name

_TRIED = 20
_DEEPEST = 3
_MOST_FOLDERS = 2000


def finder_for(
    finder: Finder, paths: Sequence[str], table: str, split: str | None
) -> Finder | None:
    """Return a finder that starts where the paths do. `table` is the path of their file."""
    sample = paths[:: max(1, len(paths) // _TRIED)]
    stem = stem_of(table)
    split = split_within(stem) or split
    # Ids often start anew in each split, but validation images are often drawn from train's.
    for own in dict.fromkeys([split or TRAIN, "test" if split == "test" else TRAIN]):
        for found in _finders(finder, folder_of(table), stem, own, sample):
            if any(map(found.has, sample)):
                return found
    return None


def _finders(
    finder: Finder, base: str, stem: str, split: str, sample: Sequence[str]
) -> Iterator[Finder]:
    tree, above = finder.tree, folder_of(base[:-1])
    yield from map(finder.starting_at, _usual_folders(tree, base, stem, split))
    if base:
        yield from (finder.starting_at(f"{above}{name}/") for name in _usual_names(stem, split))
    tops = _folders_in(tree, base, split)
    has_folders = all("/" in path.lstrip("/") for path in sample)  # Such paths fit by no chance.
    beside = _folders_in(tree, above, split) if base else []
    beside = [folder for folder in beside if has_folders or may_mean_images(_name(folder))]
    for roots in (tops, [folder for folder in beside if folder != base]):
        below = (inner for root in roots for inner in _all_below(tree, root, split, _DEEPEST))
        folders = list(islice(below, _MOST_FOLDERS))
        if not any("/" in path for path in sample):
            yield finder.spread_over(folders)
            continue
        near = (finder.starting_at(f) for f in folders if f.count("/") <= base.count("/") + 2)
        if len(fitting := [found for found in near if any(map(found.has, sample))]) == 1:
            yield fitting[0]
    if base and all("/" in path for path in sample):
        yield finder.starting_at(above)
    # The paths may be those of another machine, or start above the table's own folder.
    own = _name(base) or from_os_name(storage.split(storage.absolute(tree.location).rstrip("/"))[1])
    start, found, _ = f"/{sample[0] if sample else ''}".partition(f"/{own}/")
    if found:
        yield finder.starting_at(base, (start + found)[1:])


def _usual_names(stem: str, split: str) -> tuple[str, ...]:
    return stem, f"{stem}_images", split, f"{split}_images", "images"


def _usual_folders(tree: Tree, base: str, stem: str, split: str) -> Iterator[str]:
    yield base
    inner = [e.name for e in tree.children(base[:-1]) if e.kind == "folder"]
    inner = [name for name in inner if not is_clutter(name)]
    lone = inner if len(inner) == 1 and _may_hold(inner[0], split) else []
    for name in (*_usual_names(stem, split), *lone):
        yield f"{base}{name}/"
        yield f"{base}{name}/{name}/"  # As unzipping often leaves it.


def _all_below(tree: Tree, folder: str, split: str, depth: int) -> Iterator[str]:
    yield folder
    for inner in _folders_in(tree, folder, split) if depth > 1 else ():
        yield from _all_below(tree, inner, split, depth - 1)


def _folders_in(tree: Tree, folder: str, split: str) -> list[str]:
    names = sorted(entry.name for entry in tree.children(folder[:-1]) if entry.kind == "folder")
    return [f"{folder}{name}/" for name in names if not is_clutter(name) and _may_hold(name, split)]


def _may_hold(name: str, split: str) -> bool:
    """Rule out other splits and masks, whose files have the same names. 'no_mask' is a class."""
    is_for_masks = means_annotations(name) and words_of(name)[-1] not in ("mask", "images")
    return split_within(name) in (None, split) and not is_for_masks


def _name(folder: str) -> str:
    return posixpath.basename(folder[:-1])

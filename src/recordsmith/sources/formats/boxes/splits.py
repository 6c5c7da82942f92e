"""Which split an annotated image is in."""

import posixpath
from collections import defaultdict

from recordsmith.dataset.naming import TRAIN, in_split_order
from recordsmith.sources.formats.boxes.places import folder_split
from recordsmith.sources.formats.table.listings import is_for_two, split_named
from recordsmith.storage import Entry


def without_repeats(files: list[Entry]) -> list[Entry]:
    """Train's first. Beside files for the splits, those for all or for two repeat them."""
    folders = defaultdict(list)
    for file in files:
        folders[posixpath.dirname(file.name)].append(file)
    kept = []
    for beside in folders.values():
        named = [file for file in beside if split_named(file.name)]
        single = [file for file in named if not is_for_two(file.name)]
        splits = {split_named(file.name) for file in single}
        if TRAIN in splits:
            kept += single if "val" in splits or single != named else named
        else:
            kept += named if single != named else beside
    splits_of = {f: split_named(f.name) or folder_split(f.name) or TRAIN for f in kept}
    order = in_split_order(set(splits_of.values()))
    return sorted(kept, key=lambda file: order.index(splits_of[file]))

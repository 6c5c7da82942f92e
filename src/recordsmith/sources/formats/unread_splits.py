"""Signs that a tree has splits, although all of it is packed as train."""

from collections.abc import Iterator

from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.sources.formats.folders.names import may_give_splits, means_held_out
from recordsmith.sources.paths import stem_of
from recordsmith.sources.source import Source
from recordsmith.sources.walk import Walk
from recordsmith.text import listed

_UNREAD = (".mat", ".json", ".pkl", ".pickle", ".npy", ".npz", ".xls", ".xlsx", ".parquet", ".h5")


def unread_splits(walk: Walk, source: Source) -> Iterator[str]:
    if walk.options.split or walk.options.format != "auto" or [*source.splits] != [TRAIN]:
        return
    nodes = [node for node in walk.root.all() if node is walk.root or not node.pictures]
    names = [f.name for node in nodes for f in node.others if f.name.lower().endswith(_UNREAD)]
    names = [name for name in names if may_give_splits(name)]
    if any(split_within(stem_of(name)) != TRAIN for name in names):
        yield (
            f"{listed(names, 3)} may give splits, but such files are not read, so all is packed as "
            "train. To keep the splits, write their images' paths to train.txt and test.txt there"
        )
    classes = [*source.classes.values()] if source.format == "folders" else []
    suspects = [n for n in classes if means_held_out(n) or split_within(n) not in (None, TRAIN)]
    if suspects and len(classes) <= 5 * len(suspects):  # Among many, 'test tube' is a class.
        yield (
            f"the classes include {listed(suspects, 3)}. If the folders are splits, give each as "
            "SPLIT=SOURCE"
        )

"""Looks for signs that a source has splits, although all of it is packed as train."""

import re
import shlex
from collections.abc import Iterator

from recordsmith.dataset.naming import TRAIN, split_within, usual_split
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.paths import stem_of
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.splits import split_in_path
from recordsmith.sources.tables.cells import as_text
from recordsmith.sources.tables.columns import SPLIT_FLAG_NAME
from recordsmith.sources.tree.inventory import Inventory
from recordsmith.sources.vocabulary import may_give_splits, means_held_out
from recordsmith.text import listed

_UNREAD = (".mat", ".json", ".pkl", ".pickle", ".npy", ".npz", ".xls", ".xlsx", ".parquet", ".h5")


def unused_splits(search: Search, rows: Rows) -> Iterator[str]:
    if rows.split_column is None and (column := _parting_column(rows)):
        what = "the paths seem" if column == rows.path_column else f"the column {column} seems"
        option = shlex.join(["--split-column", column])
        yield f"{what} to give splits, but all is packed as train. {option} keeps them apart"
    if search.is_auto and search.inventory and rows.tree and not rows.annotated_task:
        yield from _unread_files(search.inventory)
    if search.is_auto and rows.format == "folders" and rows.classes:
        classes = rows.classes.names.values()
        suspects = [n for n in classes if means_held_out(n) or split_within(n) not in (None, TRAIN)]
        if suspects and len(classes) <= 5 * len(suspects):  # Among many, 'test tube' is a class.
            yield (
                f"the classes include {listed(suspects, 3)}. If the folders are splits, give each "
                "as SPLIT=SOURCE"
            )


def _parting_column(rows: Rows) -> str | None:
    """Find a column such as 'mode' with train and test, or 'is_valid' with yes and no."""
    used = {rows.path_column, *rows.label_columns}
    for name in (name for name in rows.columns if name not in used):
        cells = {*map(as_text, rows.columns[name])}
        is_flag = len(cells) == 2 and re.fullmatch(SPLIT_FLAG_NAME, name.lower())
        if is_flag or len({*map(usual_split, cells)} - {None}) > 1:
            return name
    splits = set()
    for path in rows.columns.get(rows.path_column or "", ()):
        splits.add(split_in_path(path))
        if None in splits:
            return None
    return rows.path_column if len(splits) > 1 else None


def _unread_files(inventory: Inventory) -> Iterator[str]:
    nodes = [node for node in inventory.root.all() if node is inventory.root or not node.pictures]
    names = [f.name for node in nodes for f in node.others if f.name.lower().endswith(_UNREAD)]
    names = [name for name in names if may_give_splits(name)]
    if any(split_within(stem_of(name)) != TRAIN for name in names):
        yield (
            f"{listed(names, 3)} may give splits, but such files are not read, so all is packed as "
            "train. To keep the splits, write their images' paths to train.txt and test.txt there"
        )

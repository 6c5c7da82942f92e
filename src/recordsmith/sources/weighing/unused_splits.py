"""Looks for signs that a source has other splits than those that were read."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator

from recordsmith.dataset.naming import TRAIN, means_held_out, split_within, usual_split
from recordsmith.errors import DataError
from recordsmith.sources.advice import pack_command
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.paths import common_folder, folder_of, stem_of
from recordsmith.sources.registry import LISTS
from recordsmith.sources.rows import Numbering, Rows
from recordsmith.sources.source import NO_ANNOTATION
from recordsmith.sources.stages.splits import own_splits, split_in_path
from recordsmith.sources.tables.cells import are_only_flags, as_text, flag_of, is_missing
from recordsmith.sources.tables.columns import SPLIT_FLAG_NAME
from recordsmith.sources.tree.inventory import Inventory
from recordsmith.sources.vocabulary import (
    may_give_splits,
    may_mean_images,
    means_splits,
    split_named,
    split_of_folder,
    words_of,
)
from recordsmith.text import counted, listed

_DATA = (".mat", ".json", ".pkl", ".pickle", ".npy", ".npz", ".xls", ".xlsx", ".parquet", ".h5")
_TEXT = (*LISTS, ".yaml", ".yml", ".toml", ".xml", ".ini", ".pt", ".dat")
_ABOUT_A_RUN = (
    r"logs?|results?|preds?|predictions?|metrics|history|scores?|report|stats|config|args|params"
    r"|best|checkpoint|ckpt|requirements|submission|readme|model|weights"
)


def weigh_splits(search: Search, rows: Rows, known: Collection[str]) -> None:
    """Raise a doubt if a source without splits hints at some. `known` files are not looked at."""
    context = search.context
    if search.options.source_format != "folders" and search.inventory and rows.tree:
        context.doubt_splits(*_unread_files(search.inventory, known))
    if search.is_auto and rows.classes and _are_top_folders(rows):
        classes = rows.classes.names.values()
        suspects = [n for n in classes if means_held_out(n) or split_within(n) not in (None, TRAIN)]
        if suspects and len(classes) <= 5 * len(suspects):  # Among many, 'test tube' is a class.
            is_plain = any(map(usual_split, suspects)) or TRAIN in map(split_within, classes)
            note = context.doubt_splits if is_plain else context.warn
            note(
                f"the classes include {listed(suspects, 3)}. If the folders are splits, give each "
                "as SPLIT=SOURCE"
            )


def refuse_unused_split_column(location: str, rows: Rows, context: Context) -> None:
    """Stop if all rows would be train although a column holds some of them out."""
    if rows.split_column or context.split or own_splits(rows) != {TRAIN}:
        return
    if column := _column_of_splits(rows):
        what = "the paths seem" if column == rows.path_column else f"the column {column} seems"
        step = f"give {shlex.join(['--split-column', column])}"
        # A blank may mean "no" or "not decided", so --split-column would stop at it.
        if blanks := sum(map(is_missing, map(as_text, rows.columns[column]))):
            step = f"fill in its {counted(blanks, 'empty cell')} and {step}"
        raise DataError(
            f"{location}: {what} to give splits, which would all be packed as train",
            advice=f"To keep them apart, {step}. To pack all as train, give the source as "
            "train=SOURCE, or in Python as {'train': source}.",
        )


def _are_top_folders(rows: Rows) -> bool:
    """Return whether the classes are folders that neither lie in train/ nor come from `unpack`."""
    if rows.format != "folders" or not rows.classes or rows.classes.numbering != Numbering.BY_NAME:
        return False
    above = common_folder(rows.paths).removeprefix(rows.hidden or rows.wrapper)
    return split_of_folder(above) != TRAIN


def _column_of_splits(rows: Rows) -> str | None:
    """Find a column such as 'mode' with train and test, or 'is_valid' with yes and no."""
    used = {rows.path_column, *rows.label_columns}
    for name in (name for name in rows.columns if name not in used):
        cells = {*map(as_text, rows.columns[name])}
        is_flag = re.fullmatch(SPLIT_FLAG_NAME, name.lower()) and _are_yes_and_no(cells)
        is_named = len(cells) > 1 and name.lower() in ("split", "partition")
        if is_flag or is_named or len({*map(usual_split, cells)} - {None}) > 1:
            return name
    splits = set()
    for path in rows.columns.get(rows.path_column or "", ()):
        splits.add(split_in_path(path))
        if None in splits:
            return None
    return rows.path_column if len(splits) > 1 else None


def _are_yes_and_no(cells: Collection[str]) -> bool:
    return are_only_flags(cells) and len({*map(flag_of, cells)}) > 1


def _unread_files(inventory: Inventory, known: Collection[str]) -> Iterator[str]:
    nodes = [node for node in inventory.root.all() if node is inventory.root or not node.pictures]
    names = [f.name for node in nodes for f in node.others if f.size and f.name not in known]
    names = [name for name in names if name.lower().endswith((*_DATA, *_TEXT))]
    names = [name for name in names if may_give_splits(name) and not _is_about_a_run(name)]
    # A lone test.csv often lists images that are yet to come.
    has_train = any(split_named(name) == TRAIN for name in names)
    held_out = [name for name in names if split_within(stem_of(name)) != TRAIN]
    is_data = any(name.lower().endswith(_DATA) for name in held_out)
    if (has_train and held_out) or is_data or any(map(_is_named_for_all_splits, names)):
        yield (
            f"{listed(names, 3)} may give splits, but cannot be read as such, so all is packed as "
            "train. To keep the splits, write their images' paths to train.txt and test.txt there"
        )


def _is_named_for_all_splits(path: str) -> bool:
    """Return whether a file is named like 'train_test_split.txt' or 'is_train.txt'."""
    return means_splits(stem_of(path)) or words_of(stem_of(path))[:1] == ["is"]


def _is_about_a_run(path: str) -> bool:
    return any(re.fullmatch(_ABOUT_A_RUN, word) for word in words_of(stem_of(path)))


def weigh_lost_splits(search: Search, rows: Rows, own: Collection[str]) -> None:
    """Raise a doubt for each split in which no image has its boxes or mask."""
    lost, hidden = defaultdict(list), rows.hidden
    for name, reason in rows.left_out:
        split = split_of_folder(name.removeprefix(rows.wrapper))
        if reason == NO_ANNOTATION and split and split not in own:
            lost[split].append(hidden + name)
    for split, paths in lost.items():
        folder, tree, task = common_folder(paths), search.tree, str(rows.annotated_task)
        evidence = (
            f"{split} would lose all its {counted(len(paths), 'image')}, which have no labels"
        )
        parts = {path: path.removeprefix(hidden).split("/") for path in (paths[0], rows.paths[0])}
        if all(
            len(p) > 2 and usual_split(p[-3]) and not may_mean_images(p[-2]) for p in parts.values()
        ):
            template = "*/" * (len(parts[paths[0]]) - 3) + "{split}/{label}/*"
            command = search.context.command(tree, "--match", template)
            evidence += f". To pack all the images with their folders as classes: {command}"
        elif split != TRAIN and folder == folder_of(paths[0]):
            command = pack_command(tree, [(None, ""), (split, folder)], "--task", task)
            evidence += f". To pack them without labels: {command}"
        search.context.doubt(evidence)

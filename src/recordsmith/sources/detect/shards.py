"""Finds the files that each hold many images, and tells their splits."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from recordsmith.dataset.naming import (
    TRAIN,
    is_split_name,
    missing_from_series,
    series_of,
    split_words,
    splits_of_files,
    usual_split,
)
from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.advice import AGAIN, pack_command
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.paths import common_folder
from recordsmith.sources.registry import ARRAYS, PARQUET, TARS
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.tree.inventory import Inventory
from recordsmith.sources.tree.opening import open_archive
from recordsmith.storage import Entry
from recordsmith.text import counted, listed

_ILLUSTRATIONS = ("assets", "doc", "docs", "figs", "figures", "media", "static")
_SERIES = re.compile(r"(?P<series>(?:.*/)?(?P<name>[^/]+)-[0-9]{5}-of-[0-9]{5})[^/]*")
"""Hugging Face names its shards so. A hash may follow."""


def find_shards(search: Search, endings: tuple[str, ...]) -> list[Entry]:
    inventory = search.inventory
    if inventory is None or (search.is_auto and not _are_the_dataset(inventory, endings)):
        return []

    def is_shard(entry: Entry) -> bool:
        return entry.name.lower().endswith(endings)

    folders = [node for node in inventory.root.all() if any(map(is_shard, node.others))]
    shards = sorted(
        entry for node in folders for entry in inventory.entries(node) if is_shard(entry)
    )
    for shard in shards:
        if shard.kind not in ("file", "folder"):
            raise DataError(f"{inventory.tree.shown(shard.name)} is a {shard.kind}")
    files = [shard for shard in shards if shard.kind == "file"]
    _check_series(search, [file.name for file in files])
    return files


def _are_the_dataset(inventory: Inventory, endings: tuple[str, ...]) -> bool:
    """Return whether these shards are the dataset, and not mere notes on other shards or images."""
    folders = (node for folder in inventory.root.folders for node in folder.all())
    if any(node.pictures and node.name.lower() not in _ILLUSTRATIONS for node in folders):
        return False
    files = inventory.others()
    sizes: dict[tuple[str, ...], int] = {
        kind: sum(file.size for file in files if file.name.lower().endswith(kind))
        for kind in (ARRAYS, PARQUET, TARS)
    }
    return sizes[endings] == max(sizes.values())


def open_shard(tree: Tree, file: Entry, kind: str, context: Context) -> Tree:
    archive = open_archive(tree, file, context.scratch, context.options.byte_limit)
    if archive is None:
        raise other_content(tree, file, kind)
    return archive


def other_content(tree: Tree, file: Entry, kind: str) -> DataError:
    what = describe(tree.reader.read([file], HEAD_BYTES)[0]) or "damaged, or of no known kind"
    return DataError(f"{tree.shown(file.name)} is {what}, not {kind}", advice=AGAIN)


def wrapper_of(tree: Tree, paths: Sequence[str]) -> str:
    """Return the folder that wraps the files in an archive. The records' names leave it out."""
    return common_folder(paths) if tree.is_archive else ""


def splits_of_shards(paths: Sequence[str], where: str, context: Context) -> list[str]:
    """Return each shard's split, by its name or else its folder. If none tells, all are train."""
    # A folder above them all, such as 'testdata', counts only if it is plainly a split's.
    above = common_folder(paths)
    plain = " ".join(filter(usual_split, above.split("/")))
    words = split_words([f"{plain} {path.removeprefix(above)}" for path in paths])
    if context.given_split or context.options.split_column:
        return [TRAIN] * len(paths)
    usual = splits_of_files(words)
    if not any(word and usual_split(word) for word in words):
        return [split or TRAIN for split in usual]
    series = [match and match["name"] for match in map(_SERIES.fullmatch, paths)]
    sharers = defaultdict(set)
    for split, name in zip(usual, series, strict=True):
        sharers[split].add(name)

    splits, firsts = [], dict[str, str]()
    for path, split, name in zip(paths, usual, series, strict=True):
        # 'extra' beside 'train', and 'test_hard' beside 'test', are splits of their own.
        if name and not usual_split(name) and (split is None or len(sharers[split]) > 1):
            split = name if is_split_name(name) else None
        if split is None:
            raise DataError(
                f"{where}: the name {path} tells no split, though the others do",
                advice="Put train, val or test in its name, or leave it out with a glob.",
            )
        if _folder(first := firsts.setdefault(split, path)) != _folder(path):
            raise DataError(
                f"{where}: {first} and {path} are both for the split {split}",
                advice="If they are of two datasets, give the folder of one as SOURCE.",
            )
        splits.append(split)
    return splits


def _folder(path: str) -> str:
    return re.sub("[0-9]+", "", posixpath.dirname(path))


def _check_series(search: Search, paths: Sequence[str]) -> None:
    """Refuse a gap in a series such as 'x-00001-of-00004', unless a glob chose the files."""
    names = [match["series"] if (match := _SERIES.fullmatch(p)) else p for p in paths]
    examples = {series_of(name): name for name in names}.values()
    if not (missing := [gap for name in examples for gap in missing_from_series(name, names)]):
        return
    lack = f"lacks {counted(len(missing), 'shard')}: {listed(missing, 3)}"
    if search.tree.is_glob:
        search.context.warn(f"the source {lack}")
        return
    glob = f"**/*{posixpath.splitext(paths[0])[1]}"
    command = pack_command(search.tree, [(search.context.given_split, glob)])
    raise DataError(
        f"{search.tree.location} {lack}",
        advice=f"Fetch what is missing. To pack only the shards that are there: {command}",
    )

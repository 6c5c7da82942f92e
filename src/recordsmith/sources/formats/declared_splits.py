"""The splits that `unpack` wrote down beside boxes or masks, where their names would not tell."""

import json
import posixpath
from contextlib import suppress

from recordsmith.dataset.naming import LAYOUT_NAME, is_split_name
from recordsmith.errors import DataError
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry


def declared_splits(tree: Tree, files: list[Entry]) -> dict[str, str]:
    """The split of each file or folder that a layout file among `files` names, by its path."""
    layouts = [file for file in files if posixpath.basename(file.name) == LAYOUT_NAME]
    return {
        file.name.removesuffix(LAYOUT_NAME) + name: split
        for file, content in zip(layouts, tree.reader.read(layouts), strict=True)
        for name, split in _splits(content, tree.shown(file.name)).items()
    }


def _splits(content: bytes, where: str) -> dict[str, str]:
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        splits: dict[str, str] = json.loads(content).get("splits", {})
        if all(map(is_split_name, splits.values())):
            return splits
    raise DataError(f"{where} is damaged", advice="Delete it.")

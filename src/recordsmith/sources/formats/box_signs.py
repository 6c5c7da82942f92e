"""Tells cheaply whether a source may have boxes. Only then are their readers imported."""

import re

from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry

_COCO_KEYS = rb'"(annotations|categories|images)"\s*:\s*\['


def from_tree(walk: Walk) -> Source | None:
    if not (files := _coco_files(walk.tree, walk.others())):
        return None
    from recordsmith.sources.formats.boxes.search import Places, read

    return read(Places(walk.options, walk.tree, files, walk))


def from_file(tree: Tree, file: Entry, options: SourceOptions) -> Source | None:
    if not _coco_files(tree, [file]):
        return None
    from recordsmith.sources.formats.boxes.search import Places, read

    return read(Places(options, tree, [file], None, is_one_file=True))


def _coco_files(tree: Tree, files: list[Entry]) -> list[Entry]:
    files = [file for file in files if file.name.lower().endswith(".json")][:200]
    heads = tree.reader.read(files, 1 << 16)
    return [f for f, head in zip(files, heads, strict=True) if re.search(_COCO_KEYS, head)]

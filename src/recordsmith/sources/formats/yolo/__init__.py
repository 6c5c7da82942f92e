"""Reads YOLO: a text file for each image with a line for each box, or Keras' list of them all."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recordsmith import storage
from recordsmith.errors import DataError
from recordsmith.options import DETECTION
from recordsmith.sources.advice import pack_command
from recordsmith.sources.context import Context
from recordsmith.sources.detect.annotations import AnnotationFiles, annotation_files
from recordsmith.sources.detect.claims import Claim, Search
from recordsmith.sources.formats.yolo import keras, label_files
from recordsmith.sources.formats.yolo.config import dataset_folder, find_config, read_config
from recordsmith.sources.registry import YOLO_CONFIGS
from recordsmith.sources.rows import Rows
from recordsmith.sources.tree.files import folder_tree
from recordsmith.storage import Entry

_FRACTION = rb"-?([01]?[.,]\d+(e\+00)?|[01]\.?|\d(\.\d+)?[eE]-\d+)"
_BEGINNING = rb"\W*[\d.]+([ \t]+%b(?!\S)){4}" % _FRACTION


def claims(search: Search) -> Iterator[Claim]:
    if (found := search.once(annotation_files)) is None:
        return
    if found.file and found.file.name.lower().endswith(YOLO_CONFIGS):
        yield found.claim([found.file], partial(_read_by_config, found, found.file))
        return
    if file := found.first_like((".txt",), _begins_like_labels) or _empty_label_file(found):
        yield found.claim([file], partial(_read_label_files, found))
    if files := found.all_like((".txt",), partial(keras.begins_like, search.options)):
        yield found.claim(files, partial(keras.read, found, files))


def _begins_like_labels(head: bytes) -> bool:
    return re.match(_BEGINNING, head.replace(b"\0", b"")) is not None  # Zeros pad UTF-16.


def _empty_label_file(found: AnnotationFiles) -> Entry | None:
    """Return an empty label file, since all may be empty in a split that is a source of its own."""
    search = found.search
    for file in found.named(".txt") if search.context.labels_optional else ():
        is_in_labels = "labels" in file.name.lower().split("/")[:-1]
        if not file.size and (is_in_labels or search.options.task == DETECTION):
            return file
    return None


def _read_label_files(found: AnnotationFiles, context: Context) -> Rows | None:
    if found.place.inventory is None:
        return None
    return label_files.read(found, find_config(found, context), context)


def _read_by_config(named: AnnotationFiles, file: Entry, context: Context) -> Rows | None:
    """Read the dataset that a data.yaml describes, which the user has named."""
    tree = named.tree
    if (config := read_config(tree, file, context)) is None:
        return None
    inventory = named.place.inventory or context.inventory(
        folder_tree(dataset_folder(config, tree.location))
    )
    search = replace(named.search, tree=inventory.tree, file=None, inventory=inventory)
    found = AnnotationFiles(search, inventory.tree, None, inventory, inventory)
    is_inside = storage.absolute(inventory.tree.location) == storage.absolute(tree.location)
    rows = label_files.read(found, config if is_inside else replace(config, folder=""), context)
    if rows is None and config.has_masks:
        command = pack_command(inventory.tree, [(None, "")], "--classes", tree.shown(file.name))
        raise DataError(
            f"{tree.shown(file.name)} describes masks, and no boxes",
            advice=f"Give its folder as SOURCE: {command}",
        )
    if rows is None:
        raise DataError(
            f"{tree.shown(file.name)}: {inventory.tree.location or '.'} has no images with label "
            "files",
            advice="Correct its paths, or give the dataset's folder with --images. The labels of "
            "images/train/a.jpg belong in labels/train/a.txt.",
        )
    return rows

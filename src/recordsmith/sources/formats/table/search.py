"""Tells a label table from other files, and finds the tree of its images."""

import posixpath
from dataclasses import replace

from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.formats.cifar import is_binary_batch
from recordsmith.sources.formats.table import UNLISTED, read_table
from recordsmith.sources.formats.table.text import find_columns
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.tree.opening import open_tree
from recordsmith.sources.walk import TABLE_EXTENSIONS, Walk
from recordsmith.storage import Entry
from recordsmith.text import listed
from recordsmith.textfile import decode_text

_FINDINGS = {"rule", "source", "twin"}
"""A findings file has the columns 'file' and 'label' too, and may be saved beside the images."""


def from_file(tree: Tree, file: Entry, options: SourceOptions) -> Source | None:
    return _read(tree, file, options) if options.format == "csv" or _is_table(tree, file) else None


def from_tree(walk: Walk) -> Source | None:
    files, options = walk.tables(), walk.options
    if options.format == "auto":
        files = label_tables(walk, files) if walk.root.has_pictures or options.images else []
    if len(files) > 1:
        raise DataError(
            f"{walk.tree.location} holds several label tables: {listed(f.name for f in files)}",
            advice="Give one as SOURCE, with --images for the folder or archive of its images.",
        )
    if not files:
        return None
    source = _read(walk.tree, files[0], options)
    pictures = sum(len(node.pictures) for node in walk.root.all())
    unlisted = pictures - len(source.items) * (len(options.stack_channels) or 1)
    is_elsewhere = options.images or unlisted <= 0
    return source if is_elsewhere else replace(source, passed_over={UNLISTED: unlisted})


def label_tables(walk: Walk, files: list[Entry]) -> list[Entry]:
    """Those of the files that have a path and a label column."""
    encoding = walk.options.text_encoding
    heads = [decode_text(head, encoding) for head in walk.tree.reader.read(files, 1 << 16)]
    found = zip(files, (find_columns(head, walk.options) for head in heads), strict=True)
    tables = [(file, c.is_guessed) for file, c in found if c and not {*c.names} >= _FINDINGS]
    # Beside a table that names its labels, columns of 0 and 1 are further facts.
    return [file for file, is_guessed in tables if not is_guessed] or [file for file, _ in tables]


def _is_table(tree: Tree, file: Entry) -> bool:
    if file.name.lower().endswith((*TABLE_EXTENSIONS, ".txt")):
        return True
    head = tree.reader.read([file], HEAD_BYTES)[0]
    is_text = describe(head) == "text" or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    return is_text and not is_binary_batch(file)


def _read(tree: Tree, file: Entry, options: SourceOptions) -> Source:
    where, content = tree.shown(file.name), tree.reader.read([file])[0]
    base = posixpath.join(posixpath.dirname(file.name), "")
    if options.images:
        tree, lone_file = open_tree(options.images, options.scratch, options.max_bytes, "--images")
        if lone_file:
            raise UsageError(f"--images {options.images} is neither a folder nor an archive")
        base = ""
    return read_table(content, where, tree, base, options)

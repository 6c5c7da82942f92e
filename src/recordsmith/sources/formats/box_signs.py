"""Tells cheaply whether a source may have boxes. Only then are their readers imported."""

import posixpath
import re
from collections.abc import Iterator
from itertools import groupby, islice

from recordsmith.options import DETECTION
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.walk import TABLE_EXTENSIONS, Walk, is_submission
from recordsmith.storage import Entry
from recordsmith.textfile import decode_text

Signs = dict[str, list[Entry]]
"""For each format, from the richest on, the files that seem to be in it.

Of formats with a file for each image, only one.
"""

_EXTENSIONS = {
    "coco": (".json",),
    "voc": (".xml",),
    "yolo": (".txt",),
    "keras-yolo": (".txt",),
    "csv": TABLE_EXTENSIONS,
}
_FRACTION = rb"-?([01]?[.,]\d+(e\+00)?|[01]\.?|\d(\.\d+)?[eE]-\d+)"
# What the first bytes of a file match. COCO's needs a key that other JSON with 'images' lacks.
_BEGINNINGS = {
    "coco": rb'(?s)\W*\{(?=.*"(annotations|categories|images)"\s*:\s*\[)'
    rb'.*"(file_name|coco_url|image_id|supercategory|image_count|skeleton)"',
    "voc": rb"(?s).*?<annotation[\s>]",
    "yolo": rb"\W*[\d.]+([ \t]+%b(?!\S)){4}" % _FRACTION,
}
KERAS_LINE = r"(.*?\.[A-Za-z]{3,4})((?:[ \t]+(?:-?[\d.]+,){4}\d{1,9})*)"
"""The path, and the boxes."""
_ONE_AN_IMAGE = ("voc", "yolo")
_HEAD_BYTES = 1 << 16
_TRIED, _TRIED_IN_A_FOLDER = 200, 20
CONFIG_EXTENSIONS = (".yaml", ".yml", ".data")


def from_tree(walk: Walk) -> Source | None:
    options = walk.options
    if not (_may_have_boxes(options) and (options.images or _is_loose_files(walk))):
        return None
    signs = find_signs(walk.tree, walk.others(), options)
    if not (signs or options.annotations or options.task == DETECTION):
        return None
    from recordsmith.sources.formats.boxes.search import read_tree

    return read_tree(walk, signs)


def from_file(tree: Tree, file: Entry, options: SourceOptions) -> Source | None:
    if not _may_have_boxes(options):
        return None
    signs = find_signs(tree, [file], options)
    if not (signs or file.name.lower().endswith(CONFIG_EXTENSIONS)):
        return None
    from recordsmith.sources.formats.boxes.search import read_file

    return read_file(tree, file, signs, options)


def _is_loose_files(walk: Walk) -> bool:
    """Whether it holds pictures, or else nothing that could be a container of them."""
    names = (file.name.lower() for file in walk.others())
    return walk.root.has_pictures or all(name.endswith((".json", ".xml", ".txt")) for name in names)


def _may_have_boxes(options: SourceOptions) -> bool:
    is_for_classes = options.label_pattern or options.stack_channels
    return options.task in ("auto", DETECTION) and not is_for_classes


def find_signs(tree: Tree, files: list[Entry], options: SourceOptions) -> Signs:
    def fitting(name: str, some: list[Entry]) -> Iterator[Entry]:
        for start in range(0, len(some), _TRIED):
            tried = some[start : start + _TRIED]
            heads = zip(tried, tree.reader.read(tried, _HEAD_BYTES), strict=True)
            yield from (file for file, head in heads if _begins_like(name, head, options))

    signs = {}
    for name, extensions in _EXTENSIONS.items():
        some = [file for file in files if file.size and file.name.lower().endswith(extensions)]
        some = [file for file in some if not is_submission(file.name)]
        is_wanted = options.format in ("auto", name.removeprefix("keras-"))
        if is_wanted and (first := next(fitting(name, _sample(some)), None)):
            signs[name] = [first] if name in _ONE_AN_IMAGE else [*fitting(name, some)]
    return signs or _only_background(files, options)


def _only_background(files: list[Entry], options: SourceOptions) -> Signs:
    """In a split that is a source of its own, all of YOLO's label files may be empty."""
    if not options.split or options.format not in ("auto", "yolo"):
        return {}
    for file in files:
        folders = file.name.split("/")[:-1]
        is_label_file = options.task == DETECTION or "labels" in map(str.lower, folders)
        if is_label_file and not file.size and file.name.lower().endswith(".txt"):
            return {"yolo": [file]}
    return {}


def _sample(files: list[Entry]) -> list[Entry]:
    """The largest of each folder: a file for all images may lie among those for one each."""

    def largest() -> Iterator[Entry]:
        for _, beside in groupby(files, lambda file: posixpath.dirname(file.name)):
            yield from sorted(sorted(beside, key=lambda file: -file.size)[:_TRIED_IN_A_FOLDER])

    return [*islice(largest(), _TRIED)]


def _begins_like(name: str, head: bytes, options: SourceOptions) -> bool:
    if name in _BEGINNINGS:  # Without its zeros, UTF-16 is ASCII.
        return re.match(_BEGINNINGS[name], head.replace(b"\0", b"")) is not None
    if name == "keras-yolo":
        return b"," in head and _has_keras_lines(decode_text(head, options.text_encoding))
    from recordsmith.sources.formats.boxes.table_columns import has_box_columns

    return has_box_columns(head, options)


def _has_keras_lines(text: str) -> bool:
    """Nearly all must fit, since a list of labels may have five in a line too."""
    lines = [line for line in map(str.strip, text.splitlines()) if line][:_TRIED]
    matches = [match for line in lines if (match := re.fullmatch(KERAS_LINE, line))]
    return len(matches) >= 0.9 * len(lines) and any(match[2] for match in matches)

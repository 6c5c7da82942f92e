"""Reads YOLO's label files: one for each image, with a line for each box."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from recordsmith.dataset.naming import TRAIN, in_split_order
from recordsmith.images.geometry import Box
from recordsmith.sources.annotations import (
    NO_BOX,
    TOO_LARGE,
    Annotation,
    StatedBox,
    box_around,
    box_rows,
    contents_of,
    numbers,
)
from recordsmith.sources.context import Context
from recordsmith.sources.detect.annotations import AnnotationFiles
from recordsmith.sources.detect.lists import missing_warnings, read_lines
from recordsmith.sources.formats.yolo.config import Config, known_end
from recordsmith.sources.formats.yolo.names import NameFiles
from recordsmith.sources.paths import common_folder, folder_of
from recordsmith.sources.rows import PairedImages, Rows, SplitLists
from recordsmith.sources.stages.matching import SAME_NAME, ImageIndex
from recordsmith.sources.vocabulary import means_annotations, means_images
from recordsmith.storage import Entry
from recordsmith.text import counted, listed, shortened
from recordsmith.textfile import decode_text

_ROW = rb"\W*([\d.]+[ \t]+-?[\d.]|$)"
_POLYGONS = "polygons and rotated boxes are packed as the boxes around them"
_KEYPOINTS = "keypoints are left out"
_SCORES = "the scores after the boxes are left out"


def read(found: AnnotationFiles, config: Config | None, context: Context) -> Rows | None:
    """Return None if no text file is named like an image."""
    assert found.place.inventory
    index, files = ImageIndex(found.place.inventory.root.every_picture()), found.named(".txt")
    paths = [file.name for file in files]
    paired = found.given_images(paths) or [
        [index.paths[number] for number in numbers] for numbers in index.paired(paths, SAME_NAME)
    ]
    pairs = dict(zip(paths, paired, strict=True))
    if not (folders := {folder_of(name) for name, images in pairs.items() if images}):
        return None
    files = [file for file in files if _may_be_labels(file, folders, config)]
    names = NameFiles(found, config, context)
    lines = _Lines(names, has_keypoints=bool(config and config.has_keypoints))
    annotations = [*_annotations(found, files, pairs, lines)]
    if {_POLYGONS, _KEYPOINTS} <= lines.notes.keys():  # Only a later line showed what they are.
        lines = _Lines(names, has_keypoints=True)
        annotations = [*_annotations(found, files, pairs, lines)]
    context.describe(*lines.notes)

    root = common_folder([*(a.origin for a in annotations), *([config.folder] if config else [])])
    lists = config and _lists_of(config, found, index, context)
    lists = lists or found.standard_lists(index, context)
    images = [pairs[annotation.origin] for annotation in annotations]
    if bare := [*_background(index, images, lists)]:
        count = counted(len(bare), "image")
        context.warn(f"packed {count} without a label file as background: {listed(bare, 3)}")
    annotations += [Annotation("", "", TRAIN, in_pixels=False) for _ in bare]
    images += [[path] for path in bare]
    paired_images = PairedImages(found.place, root, found.folder_split, images, found.is_shared)
    rows = box_rows("yolo", annotations, paired_images, found.tree.location)
    return replace(rows, classes=names.classes(annotations), lists=lists)


def _annotations(
    found: AnnotationFiles, files: list[Entry], pairs: dict[str, list[str]], lines: "_Lines"
) -> Iterator[Annotation]:
    for file, content in contents_of(found.tree, files):
        if pairs[file.name] or re.match(_ROW, (content or b"").replace(b"\0", b"")):
            annotation = Annotation("", file.name, TRAIN, in_pixels=False)
            if content is None:
                annotation.reject(f"{file.name} {TOO_LARGE}")
            else:
                lines.add_boxes(annotation, content)
            yield annotation


def _may_be_labels(file: Entry, folders: set[str], config: Config | None) -> bool:
    """Judge a text file by its folder. In `folders`, some file has an image."""
    folder = folder_of(file.name)
    return folder in folders or (not config and any(map(means_annotations, folder.split("/"))))


class _Lines:
    """Reads lines of a class's number and then a box, a polygon, or a box with keypoints."""

    def __init__(self, names: NameFiles, *, has_keypoints: bool) -> None:
        self._names, self._has_keypoints = names, has_keypoints
        self.notes: dict[str, None] = {}

    def add_boxes(self, annotation: Annotation, content: bytes) -> None:
        names_file, classes = self._names.of_folder(folder_of(annotation.origin))
        text = decode_text(content, "ascii" if content.isascii() else None)
        for line, row in enumerate(text.splitlines(), 1):
            if not (words := row.split()) or words[0][0] == "#":
                continue
            key, *values = numbers(words)
            if not (0 <= key < 1e9 and key.is_integer()):
                fault = f"'{shortened(words[0], 20)}' is no number of a class"
            elif classes and key not in classes:
                fault = f"{names_file} has no class {int(key)}"
            else:
                name = classes.get(int(key)) or str(int(key))
                annotation.boxes.append(StatedBox(name, self._corners(values), place=line))
                continue
            annotation.reject(f"{annotation.origin}, line {line}: {fault}")

    def _corners(self, values: list[float]) -> Box:
        if len(values) < 4:
            return NO_BOX
        if len(values) == 5:
            self.notes[_SCORES] = None
        elif len(values) > 5 and (self._has_keypoints or _are_keypoints(values[4:])):
            self.notes[_KEYPOINTS] = None
        elif len(values) > 5:
            self.notes[_POLYGONS] = None
            return box_around(values)
        x, y, width, height = values[:4]
        return y - height / 2, x - width / 2, y + height / 2, x + width / 2


def _are_keypoints(values: list[float]) -> bool:
    """A keypoint is x, y and a visibility of 0, 1 or 2. No polygon has a 2, or an odd length."""
    visible = {*values[2::3]}
    return len(values) % 3 == 0 and visible <= {0, 1, 2} and (2 in visible or len(values) % 2 == 1)


def _lists_of(
    config: Config, found: AnnotationFiles, index: ImageIndex, context: Context
) -> SplitLists | None:
    """Return the images of the folders and lists that the configuration gives for each split."""
    assert found.place.inventory
    folders = {node.path.rstrip("/") or ".": node for node in found.place.inventory.root.all()}
    files, members = {file.name: file for file in found.all}, dict[str, list[str]]()
    for split in in_split_order(config.splits):
        for stated in config.splits[split]:
            paths = []
            if name := known_end(stated, config.folder, files):
                lines = read_lines(found.tree, files[name], index, context)
                paths = [index.paths[number] for number in lines.cells]
                context.warn(*missing_warnings([lines]))
            elif name := known_end(stated.rstrip("/"), config.folder, folders):
                paths = folders[name].every_picture()
            if paths:
                members.setdefault(split, []).extend(paths)
            elif not context.split:
                context.warn(f"{config.name} gives {stated} for {split}, where no images are")
    return SplitLists((config.name,), members) if members else None


def _background(
    index: ImageIndex, images: Sequence[Sequence[str]], lists: SplitLists | None
) -> Iterator[str]:
    """Yield the images without a label file, but not those that merely lie in the same tree."""
    known = {paths[0] for paths in images if len(paths) == 1}
    folders = {*map(folder_of, known)}
    named = {path for paths in lists.members.values() for path in paths} if lists else set()
    is_for_images = cache(lambda folder: any(map(means_images, folder.split("/"))))
    for path in (path for path in index.paths if path not in known):
        if path in named or folder_of(path) in folders or is_for_images(folder_of(path)):
            yield path

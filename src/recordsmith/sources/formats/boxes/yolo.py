"""YOLO: a text file for each image, with a line for each box."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache

from recordsmith.dataset.naming import in_split_order
from recordsmith.images.geometry import Box
from recordsmith.sources.formats.boxes.model import (
    NO_BOX,
    Annotation,
    AnnotationSet,
    StatedBox,
    box_around,
    numbers,
)
from recordsmith.sources.formats.boxes.pictures import Pictures, every_picture
from recordsmith.sources.formats.boxes.places import TOO_LARGE, Places
from recordsmith.sources.formats.boxes.splits import (
    assign_splits,
    lists_of_splits,
)
from recordsmith.sources.formats.boxes.yolo_config import Config, find_config
from recordsmith.sources.formats.boxes.yolo_names import ClassNames
from recordsmith.sources.formats.folders.names import means_annotations, means_images
from recordsmith.sources.formats.image_lists import (
    ImageLists,
    ListReader,
)
from recordsmith.sources.formats.picture_names import known_end
from recordsmith.sources.paths import common_folder, folder_of
from recordsmith.storage import Entry
from recordsmith.text import counted, listed, shortened
from recordsmith.textfile import decode_text

_ROW = rb"\W*([\d.]+[ \t]+-?[\d.]|$)"
_POLYGONS = "polygons and rotated boxes are packed as the boxes around them"
_KEYPOINTS = "keypoints are left out"
_SCORES = "the scores after the boxes are left out"


def read(places: Places, _: list[Entry]) -> AnnotationSet | None:
    return read_with(places, find_config(places)) if places.walk else None


def read_with(places: Places, config: Config | None) -> AnnotationSet | None:
    assert places.walk
    pictures, found = Pictures(places.walk), AnnotationSet("yolo", [], places.walk.tree, [])
    files = places.named(".txt")
    pairs = pictures.paired({file.name: "" for file in files})
    folders = {posixpath.dirname(name) for name, images in pairs.items() if images}
    if not folders:
        return None
    names = ClassNames(places, config, found)
    files = [file for file in files if _may_be_labels(file, folders, config)]
    rows = _Rows(names, has_keypoints=bool(config and config.has_keypoints))
    found.annotations = [*_annotations(places, files, pictures, pairs, rows)]
    if {_POLYGONS, _KEYPOINTS} <= rows.notes.keys():  # Only a later row showed what they are.
        rows = _Rows(names, has_keypoints=True)
        found.annotations = [*_annotations(places, files, pictures, pairs, rows)]
    found.notes += rows.notes
    found.files = [one.origin for one in found.annotations]
    found.root = common_folder([*found.files, *([config.folder] if config else [])])
    reader = ListReader(pictures, places.options, found.warnings)
    lists = config and _lists_of(config, places, reader, found.warnings)
    lists = lists or lists_of_splits(places, reader)
    found.annotations += _background(found, pictures, lists)
    assign_splits(found, places, lists)
    if bare := [one.path for one in found.annotations if not one.origin]:
        found.warnings.append(
            f"packed {counted(len(bare), 'image')} without a label file as background: "
            f"{listed(bare, 3)}"
        )
    names.set_classes()
    return found


def _annotations(
    places: Places,
    files: list[Entry],
    pictures: Pictures,
    pairs: dict[str, list[str]],
    rows: "_Rows",
) -> Iterator[Annotation]:
    for file, content in places.contents(files):
        if pairs[file.name] or re.match(_ROW, (content or b"").replace(b"\0", b"")):
            annotation = Annotation("", file.name, "", in_pixels=False)
            pictures.attach(annotation, pairs[file.name])
            if content is None:
                annotation.reject(f"{file.name} {TOO_LARGE}")
            else:
                rows.add_boxes(annotation, content)
            yield annotation


def _may_be_labels(file: Entry, folders: set[str], config: Config | None) -> bool:
    """`folders` are those in which some file has an image."""
    folder = posixpath.dirname(file.name)
    return folder in folders or (not config and any(map(means_annotations, folder.split("/"))))


class _Rows:
    """A row is a class's number, and then a box, a polygon, or a box with its keypoints."""

    def __init__(self, names: ClassNames, *, has_keypoints: bool) -> None:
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
    """Each is x, y and a visibility of 0, 1 or 2. No polygon has a 2, or an odd length."""
    visible = {*values[2::3]}
    return len(values) % 3 == 0 and visible <= {0, 1, 2} and (2 in visible or len(values) % 2 == 1)


def _lists_of(
    config: Config, places: Places, reader: ListReader, warnings: list[str]
) -> ImageLists:
    assert places.walk
    folders = {node.path.rstrip("/") or ".": node for node in places.walk.root.all()}
    files = {file.name: file for file in places.files}
    lists: ImageLists = {}
    for split in in_split_order(config.splits):
        for stated in config.splits[split]:
            paths: Sequence[str] = ()
            if name := known_end(stated, config.folder, files):
                paths = reader.read(places.tree, files[name])
            elif name := known_end(stated.rstrip("/"), config.folder, folders):
                paths = every_picture(folders[name])
            if paths:
                lists.setdefault(split, []).extend(paths)
            elif not places.options.split:
                warnings.append(f"{config.name} gives {stated} for {split}, where no images are")
    return lists


def _background(
    found: AnnotationSet, pictures: Pictures, lists: ImageLists
) -> Iterator[Annotation]:
    """Images without a label file, but not those that merely lie in the same tree."""
    known = {one.path for one in found.annotations}
    folders = {posixpath.dirname(one.path) for one in found.annotations if one.file}
    named = {path for paths in lists.values() for path in paths}
    is_for_images = cache(lambda folder: any(map(means_images, folder.split("/"))))
    for path in [path for path in pictures.paths if path not in known]:
        folder = posixpath.dirname(path)
        if path in named or folder in folders or is_for_images(folder):
            annotation = Annotation("", "", "", in_pixels=False)
            pictures.attach(annotation, [path])
            yield annotation

"""Reads YOLO's label files: one for each image, with a line for each box."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from recordsmith.dataset.naming import TRAIN, in_split_order
from recordsmith.sources.annotations import Annotation, box_rows, contents_of
from recordsmith.sources.context import Context
from recordsmith.sources.detect.annotations import AnnotationFiles
from recordsmith.sources.detect.lists import missing_warnings, read_lines
from recordsmith.sources.formats.yolo.config import Config
from recordsmith.sources.formats.yolo.lines import Lines
from recordsmith.sources.formats.yolo.names import NameFiles
from recordsmith.sources.paths import common_folder, folder_of
from recordsmith.sources.rows import PairedImages, Rows, SplitLists
from recordsmith.sources.stages.matching import ImageIndex
from recordsmith.sources.vocabulary import means_annotations, means_images, words_of
from recordsmith.storage import Entry
from recordsmith.text import counted, listed

_ROW = rb"\W*([\d.]+[ \t]+-?[\d.]|$)"
_PREDICTIONS = {"pred", "preds", "predict", "predicted", "prediction", "predictions"}


def read(found: AnnotationFiles, config: Config | None, context: Context) -> Rows | None:
    """Read the label files into rows, or return None if no text file is named like an image."""
    assert found.place.inventory
    index, files = ImageIndex(found.place.inventory.root.every_picture()), found.named(".txt")
    pairs = _pairs(found, [file.name for file in files], index, context)
    if not (folders := {folder_of(name) for name, images in pairs.items() if images}):
        return None
    files = [file for file in files if file.name in pairs and _may_be_labels(file, folders, config)]
    names = NameFiles(found, config, context)
    lines = Lines(names, has_keypoints=bool(config and config.has_keypoints))
    _add_files(lines, found, files, pairs)
    if lines.took_keypoints_for_polygons():
        lines = Lines(names, has_keypoints=True)
        _add_files(lines, found, files, pairs)
    annotations = lines.annotations()
    if config is None:
        lines.refuse_possible_keypoints(found.tree.location)
    context.describe(*lines.notes)
    context.doubt(*lines.doubts())

    origins = [one.origin for one in annotations.images]
    root = common_folder([*origins, *([config.folder] if config else [])])
    lists = config and _lists_of(config, found, index, context)
    lists = lists or found.standard_lists(index, context)
    images = [pairs[origin] for origin in origins]
    if bare := [*_background(index, images, lists)]:
        count = counted(len(bare), "image")
        context.warn(f"packed {count} without a label file as background: {listed(bare, 3)}")
    annotations.images.extend(Annotation("", "", TRAIN, in_pixels=False) for _ in bare)
    images += [[path] for path in bare]
    paired_images = PairedImages(found.place, root, found.folder_split, images, found.is_shared)
    rows = box_rows("yolo", annotations, paired_images, found.tree.location)
    return replace(rows, classes=names.classes(annotations), lists=lists)


def _pairs(
    found: AnnotationFiles, files: list[str], index: ImageIndex, context: Context
) -> dict[str, list[str]]:
    """Return the possible images of each text file that may hold labels.

    If any file lies where Ultralytics seeks it, those that lie elsewhere are no labels.
    """
    if given := found.given_images(files):
        return dict(zip(files, given, strict=True))
    around_images = {*common_folder(index.paths).split("/")}
    is_of_a_run = cache(lambda folder: any(map(_means_run, {*folder.split("/")} - around_images)))
    pairs = dict(zip(files, index.of_box_files(files), strict=True))
    own = {file: [one for one in pairs[file] if _is_in_place(file, one)] for file in files}
    if runs := {file for file in files if not own[file] and is_of_a_run(folder_of(file))}:
        context.describe(f"not read: a run's files, such as {min(runs)}")
        pairs = {file: images for file, images in pairs.items() if file not in runs}
    if found.tree is not found.place.tree or not any(own.values()):
        return pairs
    labelled = {image for images in own.values() for image in images}
    if strays := [file for file, images in pairs.items() if images and not labelled & {*images}]:
        context.doubt(
            f"labels such as {strays[0]} were not used, since they lie neither beside their "
            "images nor in the matching folder 'labels'. To use them, move them there"
        )
    return {file: own[file] for file, images in pairs.items() if own[file] or not images}


def _is_in_place(file: str, image: str) -> bool:
    """Return whether the file lies beside the image, or has 'labels' for its last 'images'."""
    folder = f"/{folder_of(image).lower()}"
    return f"/{folder_of(file).lower()}" in (folder, "/labels/".join(folder.rsplit("/images/", 1)))


def _means_run(name: str) -> bool:
    return name == "runs" or not _PREDICTIONS.isdisjoint(words_of(name))


def _add_files(
    lines: Lines, found: AnnotationFiles, files: list[Entry], pairs: dict[str, list[str]]
) -> None:
    for file, content in contents_of(found.tree.reader, files):
        if pairs[file.name] or re.match(_ROW, (content or b"").replace(b"\0", b"")):
            lines.add_file(file.name, content)


def _may_be_labels(file: Entry, folders: set[str], config: Config | None) -> bool:
    """Return whether a text file lies among labels. `folders` have files with images."""
    folder = folder_of(file.name)
    return folder in folders or (not config and any(map(means_annotations, folder.split("/"))))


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
            if name := config.find(stated, files):
                lines = read_lines(found.tree, files[name], index, context)
                paths = [index.paths[number] for number in lines.cells]
                context.warn(*missing_warnings([lines]))
            elif name := config.find(stated.rstrip("/"), folders):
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

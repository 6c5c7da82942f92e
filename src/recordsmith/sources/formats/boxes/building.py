"""From an `AnnotationSet` to a `Source`."""

import posixpath
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import in_split_order, usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.options import DETECTION
from recordsmith.schema.lists import Lists
from recordsmith.sources.formats.boxes.labels import box_labels
from recordsmith.sources.formats.boxes.model import Annotation, AnnotationSet
from recordsmith.sources.formats.boxes.pictures import every_picture
from recordsmith.sources.formats.boxes.places import Places
from recordsmith.sources.formats.folders.names import means_annotations
from recordsmith.sources.formats.image_lists import (
    IN_NO_SPLIT,
    NO_ANNOTATION,
    left_out_warnings,
)
from recordsmith.sources.formats.mask_signs import MASKS_LEFT_OUT
from recordsmith.sources.items import FileItems
from recordsmith.sources.objects import BOX, IMAGE, Objects
from recordsmith.sources.paths import common_folder
from recordsmith.sources.source import Source
from recordsmith.sources.targets.kept import kept_feature
from recordsmith.sources.tree.files import Files
from recordsmith.sources.walk import is_clutter


def build(found: AnnotationSet, places: Places) -> Source:
    options = places.options
    _reject_repeats(found)
    good = sorted((one for one in found.annotations if not one.complaint), key=lambda a: a.path)
    table, labels = box_labels(found, options)
    top = _top(found, places)
    hidden = top if found.tree.is_archive or places.walk is None else ""
    rejected = [Skipped(one.path, one.complaint) for one in found.annotations if one.complaint]
    unannotated, masks = _other_pictures(found, places)
    left_out = tuple(
        Skipped(name.removeprefix(hidden), reason)
        for reason, names in ((NO_ANNOTATION, unannotated), (IN_NO_SPLIT, found.unlisted))
        for name in sorted(names)
    )
    files = Files.of([one.file for one in good if one.file])
    counts = [len(one.boxes) for one in good]
    values = [labels[box.name] for one in good for box in one.boxes]
    walk_warnings = places.walk.warnings if places.walk else []
    if masks:
        found.notes.append(MASKS_LEFT_OUT)
    splits = np.array([one.split for one in good], object)
    cells = _cells(good, found, (*options.columns, *options.keep_columns))
    return Source(
        format=found.format,
        task=DETECTION,
        items=FileItems(found.tree.reader, files, hidden=hidden),
        labels=np.zeros(len(good), np.int64),
        target=Lists.of_lengths("int64", values, counts),
        objects=_objects(good, counts),
        splits={s: np.flatnonzero(splits == s) for s in in_split_order(set(splits))},
        classes=table.classes,
        input_bytes=int(files.facts[:, 0].sum()),
        features={name: kept_feature(cells[name]) for name in options.keep_columns},
        columns={name: np.array(column, object) for name, column in cells.items()},
        rejected=tuple(Skipped(name.removeprefix(hidden), why) for name, why in rejected),
        left_out=left_out,
        passed_over={"masks": masks} if masks else {},
        warnings=(
            *dict.fromkeys([*walk_warnings, *found.warnings]),
            *left_out_warnings(left_out, "an annotation"),
        ),
        detail="; ".join(dict.fromkeys(found.notes)),
        wrapper="" if hidden else top,
    )


def _objects(good: Sequence[Annotation], counts: list[int]) -> Objects:
    images = [(a.id, a.size, a.in_pixels, False, f"{a.origin}, {a.counted_by}") for a in good]
    boxes = np.fromiter((box[1:] for one in good for box in one.boxes), BOX, sum(counts))
    return Objects.of(np.array(images, IMAGE), boxes, counts)


def _reject_repeats(found: AnnotationSet) -> None:
    firsts: dict[str, Annotation] = {}
    for one in found.annotations:
        if one.file and (first := firsts.setdefault(one.path, one)) is not one:
            if first.origin != one.origin and first.split == one.split:
                raise DataError(
                    f"{first.origin} and {one.origin} both annotate {one.path}",
                    advice="Name the file or folder that you mean with --annotations.",
                )
            one.reject(f"{one.origin} repeats it for {one.split}; it is already in {first.split}")


def _top(found: AnnotationSet, places: Places) -> str:
    """The folders that only wrap the dataset."""
    paths = [one.path for one in found.annotations if one.file]
    if not (places.is_one_tree or found.tree.is_archive):
        return ""
    folders = common_folder([found.root, *paths] if places.is_one_tree else paths).split("/")[:-1]
    if places.walk:
        folders = [*takewhile(lambda name: not usual_split(name), folders)]
    return "".join(f"{name}/" for name in folders)


def _other_pictures(found: AnnotationSet, places: Places) -> tuple[list[str], int]:
    """Those that nothing annotates, and the number of masks."""
    known = {one.path for one in found.annotations} | {*found.unlisted}
    folders = {posixpath.dirname(one.path) for one in found.annotations if one.file}
    if places.walk:
        names = every_picture(places.walk.root)
    else:
        names = [
            posixpath.join(folder, entry.name)
            for folder in folders
            for entry in found.tree.children(folder)
            if has_picture_extension(entry.name) and not is_clutter(entry.name)
        ]
    others = [name for name in names if name not in known]
    words = {word for folder in folders for word in folder.split("/")}
    beside = {posixpath.dirname(name) for name in others}
    masks = {f for f in beside if any(map(means_annotations, {*f.split("/")} - words))}
    unannotated = [name for name in others if posixpath.dirname(name) not in masks]
    return unannotated, len(others) - len(unannotated)


def _cells(
    good: Sequence[Annotation], found: AnnotationSet, asked: Sequence[str]
) -> dict[str, list[str]]:
    names = dict.fromkeys(name for one in good for name in one.cells or ())
    if good and (missing := [name for name in asked if name not in names]):
        raise DataError(
            f"{found.files[0]} gives its images no '{missing[0]}'",
            advice="Columns are those of a table, or the keys of COCO's images. To group by the "
            "files' names, give --group-pattern.",
        )
    return {n: [(one.cells or {}).get(n, "") for one in good] for n in (*names, *asked)}

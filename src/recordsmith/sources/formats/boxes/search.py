"""Finds the annotations of a source, and chooses among them."""

from dataclasses import replace

from recordsmith import storage
from recordsmith.errors import DataError, UsageError
from recordsmith.options import DETECTION
from recordsmith.sources.formats.box_signs import CONFIG_EXTENSIONS, Signs, find_signs
from recordsmith.sources.formats.boxes import coco, keras_yolo, table, voc, yolo
from recordsmith.sources.formats.boxes.building import build
from recordsmith.sources.formats.boxes.classification import has_classes, is_label_table
from recordsmith.sources.formats.boxes.model import AnnotationSet
from recordsmith.sources.formats.boxes.places import Places
from recordsmith.sources.formats.boxes.yolo_config import dataset_folder, read_config
from recordsmith.sources.paths import stem_of
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.files import Tree, folder_tree
from recordsmith.sources.tree.opening import open_tree
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import listed

_READERS = {
    "coco": coco.read,
    "voc": voc.read,
    "yolo": yolo.read,
    "keras-yolo": keras_yolo.read,
    "csv": table.read,
}


def read_tree(walk: Walk, signs: Signs) -> Source | None:
    options = walk.options
    if options.annotations:
        return _read_given(options.annotations, walk)
    if not (options.images or walk.root.has_pictures):
        options.offers.append("For boxes, give the folder that holds the images too, or --images")
        return None
    if signs and not _is_asked(options) and has_classes(walk, signs):
        return _point_out(signs, options) if _are_for_pictures(signs, walk) else None
    places = Places(options, walk.tree, walk.all_others(), _given_images(options) or walk)
    source = _read(places, signs)
    is_loose_files = walk.root.picture_count > 1  # Records and containers may have their own boxes.
    if not source and options.task == DETECTION and not options.split and is_loose_files:
        raise _no_boxes(walk.tree.location)
    return source


def read_file(tree: Tree, file: Entry, signs: Signs, options: SourceOptions) -> Source | None:
    if options.annotations:
        raise UsageError(
            f"--annotations goes with a folder or archive of images, and {file.name} is neither",
            advice="Give the images as SOURCE; or the annotations as SOURCE, and --images.",
        )
    if "csv" in signs and not _is_asked(options) and is_label_table(tree, file, options):
        return _point_out(signs, options)
    source = _read_one(tree, file, signs, _given_images(options), options)
    if not source and "coco" in signs:
        raise DataError(
            f"{tree.shown(file.name)} is in COCO's form, but has no boxes",
            advice="If its images are there to be predicted, give it as test=FILE beside the "
            "source for train.",
        )
    return source


def _is_asked(options: SourceOptions) -> bool:
    return options.task == DETECTION or options.format not in ("auto", "csv")


def _are_for_pictures(signs: Signs, walk: Walk) -> bool:
    """Any table of small numbers looks like YOLO's labels, until its name is no picture's."""
    stems = map(stem_of, walk.root.picture_names())
    return [*signs] != ["yolo"] or stem_of(signs["yolo"][0].name) in stems


def _point_out(signs: Signs, options: SourceOptions) -> Source | None:
    name = next(iter(signs.values()))[0].name
    options.offers.append(
        f"the boxes in {name} were not used, since each image has a class. To pack the boxes, "
        "give --task detection"
    )
    return None


def _no_boxes(where: str) -> DataError:
    return DataError(
        f"{where}: no boxes were found for the images",
        advice="They are read from COCO's JSON, VOC's XML, YOLO's text files, and tables with the "
        "columns xmin, ymin, xmax and ymax. If they lie elsewhere, give --annotations.",
    )


def _given_images(options: SourceOptions) -> Walk | None:
    if not options.images:
        return None
    tree, file = open_tree(options.images, options.scratch, options.max_bytes, "--images")
    if file:
        raise UsageError(f"--images {options.images} is neither a folder nor an archive")
    return Walk(tree, options)


def _read_given(location: str, images: Walk) -> Source | None:
    """None where they may be masks."""
    options = images.options
    if storage.info(location) is None and not _is_asked(options):  # Only masks take a glob.
        return None
    tree, file = open_tree(location, options.scratch, options.max_bytes, "--annotations")
    if file:
        source = _read_one(tree, file, find_signs(tree, [file], options), images, options)
        may_be_masks = False
    else:
        own = Walk(tree, options)
        files, may_be_masks = own.all_others(), own.root.has_pictures
        source = _read(Places(options, tree, files, images), find_signs(tree, files, options))
    if not source and (_is_asked(options) or not may_be_masks):
        raise _no_boxes(f"--annotations {location}")
    return source


def _read_one(
    tree: Tree, file: Entry, signs: Signs, images: Walk | None, options: SourceOptions
) -> Source | None:
    if not file.name.lower().endswith(CONFIG_EXTENSIONS):
        return _read(Places(options, tree, [file], images, is_one_file=True), signs)
    if options.format not in ("auto", "yolo") or not (config := read_config(tree, file, options)):
        return None
    walk = images or Walk(folder_tree(dataset_folder(config, tree.location)), options)
    places = Places(options, walk.tree, walk.all_others(), walk)
    is_inside = storage.absolute(walk.tree.location) == storage.absolute(tree.location)
    found = yolo.read_with(places, config if is_inside else replace(config, folder=""))
    if found is None:
        raise DataError(
            f"{tree.shown(file.name)}: {walk.tree.location or '.'} has no images with label files",
            advice="Correct its paths, or give the dataset's folder with --images. The labels of "
            "images/train/a.jpg belong in labels/train/a.txt.",
        )
    return build(found, places)


def _read(places: Places, signs: Signs) -> Source | None:
    """Of several formats, the first of those that annotate the most images."""
    sets: dict[str, AnnotationSet] = {}
    for name, files in signs.items():
        is_covered = any(_images_in(one) >= places.picture_count for one in sets.values())
        if not is_covered and (found := _READERS[name](places, files)):
            sets[name] = found
    if not sets:
        return None
    chosen = max(sets, key=lambda name: _images_in(sets[name]))
    found, options = sets[chosen], places.options
    if found.format != "csv" and (
        options.path_column or options.label_column or options.split_column
    ):
        raise UsageError(f"the column options are for tables, and {found.files[0]} is none")
    if others := [files[0].name for name, files in signs.items() if name != chosen]:
        found.notes.append(
            f"not read: {listed(others)} (--source-format or --annotations chooses others)"
        )
    return build(found, places)


def _images_in(found: AnnotationSet) -> int:
    """Background would count for any folder of images."""
    return sum(one.file is not None and one.origin != "" for one in found.annotations)

"""Keras' YOLO: a line for each image, with its path and then 'xmin,ymin,xmax,ymax,class' a box."""

import re
from collections.abc import Iterator

from recordsmith.sources.formats.box_signs import KERAS_LINE
from recordsmith.sources.formats.boxes.model import Annotation, AnnotationSet, StatedBox, numbers
from recordsmith.sources.formats.boxes.places import Places
from recordsmith.sources.formats.boxes.splits import read_files
from recordsmith.sources.formats.boxes.yolo_names import ClassNames
from recordsmith.sources.paths import folder_of
from recordsmith.storage import Entry


def read(places: Places, files: list[Entry]) -> AnnotationSet:
    found = AnnotationSet("yolo", [], places.tree, [])
    names = ClassNames(places, None, found)
    read_files(places, files, found, lambda file: [*_annotations(places, file, names)])
    names.set_classes()
    return found


def _annotations(places: Places, file: Entry, names: ClassNames) -> Iterator[Annotation]:
    tree, split = places.tree, places.split_of(file.name)
    text = places.options.texts.decode(tree.reader.read([file])[0], tree.shown(file.name))
    names_file, classes = names.of_folder(folder_of(file.name))
    for line, row in enumerate(map(str.strip, text.splitlines()), 1):
        if not row:
            continue
        match = re.fullmatch(KERAS_LINE, row)
        annotation = Annotation(match[1] if match else "", file.name, split)
        if not match:
            annotation.reject(f"{file.name}, line {line} is not a path with boxes")
        for box in match[2].split() if match else ():
            *corners, key = box.split(",")
            left, top, right, bottom = numbers(corners)
            if classes and int(key) not in classes:
                annotation.reject(f"{file.name}, line {line}: {names_file} has no class {key}")
            else:
                name = classes.get(int(key), str(int(key)))
                annotation.boxes.append(StatedBox(name, (top, left, bottom, right), place=line))
        yield annotation

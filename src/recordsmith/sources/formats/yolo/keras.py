"""Reads Keras' YOLO list: each image's path, and then 'xmin,ymin,xmax,ymax,class' for each box."""

import re
from dataclasses import replace

from recordsmith.sources.annotations import (
    NO_FLAGS,
    Annotation,
    Annotations,
    StatedBox,
    box_of_corners,
    box_rows,
    numbers,
)
from recordsmith.sources.context import Context
from recordsmith.sources.detect.annotations import AnnotationFiles, note_unread
from recordsmith.sources.formats.yolo.names import NameFiles
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.paths import folder_of
from recordsmith.sources.rows import NamedImages, Rows
from recordsmith.storage import Entry
from recordsmith.textfile import decode_text

_LINE = r"(?P<path>.*?\.[A-Za-z]{3,4})(?P<boxes>(?:[ \t]+(?:-?[\d.]+,){4}\d{1,9})*)"
_LINES_TRIED = 200


def begins_like(options: SourceOptions, head: bytes) -> bool:
    """Return whether nearly all of a file's first lines have the form of Keras' list."""
    text = decode_text(head, options.text_encoding) if b"," in head else ""
    lines = [line for line in map(str.strip, text.splitlines()) if line][:_LINES_TRIED]
    matches = [match for line in lines if (match := re.fullmatch(_LINE, line))]
    return len(matches) >= 0.9 * len(lines) and any(match["boxes"] for match in matches)


def read(found: AnnotationFiles, files: list[Entry], context: Context) -> Rows:
    names, chosen = NameFiles(found, None, context), found.to_read(files)
    parts = {file: _annotations(found, file, names, context) for file in chosen}
    annotations = Annotations.joined([*parts.values()])
    note_unread(files, chosen, context)
    naming = [found.naming(file, len(part.images)) for file, part in parts.items()]
    where = found.tree.shown(chosen[0].name)
    rows = box_rows("yolo", annotations, NamedImages(found.place, naming), where)
    return replace(rows, classes=names.classes(annotations))


def _annotations(
    found: AnnotationFiles, file: Entry, names: NameFiles, context: Context
) -> Annotations:
    split, (names_file, classes) = found.split_of(file.name), names.of_folder(folder_of(file.name))
    images, boxes = list[Annotation](), list[StatedBox]()
    for line, row in enumerate(map(str.strip, context.text(found.tree, file).splitlines()), 1):
        if not row:
            continue
        match = re.fullmatch(_LINE, row)
        image = Annotation(match["path"] if match else "", file.name, split)
        if not match:
            image.reject(f"{file.name}, line {line} is not a path with boxes")
        for box in match["boxes"].split() if match else ():
            *corners, key = box.split(",")
            if classes and int(key) not in classes:
                image.reject(f"{file.name}, line {line}: {names_file} has no class {key}")
            else:
                name = classes.get(int(key), str(int(key)))
                boxes.append((len(images), name, box_of_corners(*numbers(corners)), line, NO_FLAGS))
        images.append(image)
    return Annotations.of(images, boxes)

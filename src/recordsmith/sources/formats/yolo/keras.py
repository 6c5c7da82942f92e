"""Reads Keras' YOLO list: each image's path, and then 'xmin,ymin,xmax,ymax,class' for each box."""

import re
from collections.abc import Iterator
from dataclasses import replace

from recordsmith.sources.annotations import Annotation, StatedBox, box_rows, numbers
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
    parts = {file: [*_annotations(found, file, names, context)] for file in chosen}
    annotations = [one for part in parts.values() for one in part]
    note_unread(files, chosen, context)
    images = NamedImages(found.place, [found.naming(f, len(part)) for f, part in parts.items()])
    rows = box_rows("yolo", annotations, images, found.tree.shown(chosen[0].name))
    return replace(rows, classes=names.classes(annotations))


def _annotations(
    found: AnnotationFiles, file: Entry, names: NameFiles, context: Context
) -> Iterator[Annotation]:
    split, (names_file, classes) = found.split_of(file.name), names.of_folder(folder_of(file.name))
    for line, row in enumerate(map(str.strip, context.text(found.tree, file).splitlines()), 1):
        if not row:
            continue
        match = re.fullmatch(_LINE, row)
        annotation = Annotation(match["path"] if match else "", file.name, split)
        if not match:
            annotation.reject(f"{file.name}, line {line} is not a path with boxes")
        for box in match["boxes"].split() if match else ():
            *corners, key = box.split(",")
            left, top, right, bottom = numbers(corners)
            if classes and int(key) not in classes:
                annotation.reject(f"{file.name}, line {line}: {names_file} has no class {key}")
            else:
                name = classes.get(int(key), str(int(key)))
                annotation.boxes.append(StatedBox(name, (top, left, bottom, right), place=line))
        yield annotation

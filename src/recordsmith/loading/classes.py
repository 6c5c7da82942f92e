"""Finds the classes of a dataset that has no table of them, by reading its records."""

from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.dataset.manifest import Manifest
from recordsmith.dataset.reading import FileReader
from recordsmith.loading.contents import Contents
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.labels import ClassTable, Label
from recordsmith.schema.records import labels_in, read_fields
from recordsmith.schema.schema import BoxesField, Schema


def classes_by_reading(dataset: DatasetFiles, manifest: Manifest, schema: Schema) -> dict[int, str]:
    """Return the classes of one of our datasets that was packed from labels without names."""
    if isinstance(schema.target, BoxesField):
        return box_classes(dataset, schema)
    files = [
        file for file in dataset.files if schema.label and manifest.splits[file.split].labelled
    ]
    contents = Contents(schema, dataset.name)
    contents.labels = labels_of(files, schema)
    return contents.classes(ClassTable({}))


def labels_of(files: list[RecordFile], schema: Schema) -> set[Label]:
    return labels_in((block for file in files for block in FileReader(file).sound_blocks()), schema)


def box_classes(dataset: DatasetFiles, schema: Schema) -> dict[int, str]:
    """Return the classes that the boxes of all splits state. Bare names are numbered from 1."""
    blocks = (block for file in dataset.files for block in FileReader(file).sound_blocks())
    targets = (one for b in blocks for fields in read_fields(b, schema) for one in fields.targets)
    names: dict[int | str, str] = {}
    for boxes in targets:
        if isinstance(boxes, Boxes):
            for label, name in zip(boxes.classes, boxes.names or boxes.classes, strict=True):
                if names.get(label) in (None, "", str(label)):
                    names[label] = str(name)
    texts = sorted(label for label in names if isinstance(label, str))
    numbered = {
        label: name or str(label) for label, name in names.items() if isinstance(label, int)
    }
    return numbered or dict(enumerate(texts, 1))

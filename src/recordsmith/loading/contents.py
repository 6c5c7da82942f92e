"""Learns from the records what no manifest tells: their shapes, their type and their classes."""

from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.dataset.manifest import Manifest
from recordsmith.dataset.reading import FileReader
from recordsmith.errors import DataError
from recordsmith.images.decode import read_header
from recordsmith.images.types import BadImage
from recordsmith.options import MAX_PIXELS, OpenShape
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.decoding import decode_image, unknown_shape
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.images import ImageForm
from recordsmith.schema.labels import ClassTable, Label
from recordsmith.schema.records import labels_in, read_fields
from recordsmith.schema.schema import BoxesField, Schema


class Contents:
    def __init__(self, schema: Schema, name: str) -> None:
        self.schema, self.name = schema, name
        self.labels: set[Label] = set()
        self.dtype: str | None = None
        """The first image decides the type."""
        self._shapes: set[OpenShape] = set()

    def add_image(self, content: bytes, form: ImageForm) -> None:
        field = self.schema.image
        assert field
        if self.dtype is None:
            pixels = decode_image(content, form, field, MAX_PIXELS)
            if pixels is None:
                raise unknown_shape(content, form, field, self.name)
            self.dtype = pixels.dtype.name
        self._shapes.add(_shape_of_file(content, form) if field.holds_files else form.shape)

    def shape(self) -> OpenShape:
        """Return the shape that the images share. Files of several kinds get three channels."""
        heights, widths, channels = map(set, zip(*self._shapes, strict=True))
        if len(channels) > 1 and self.schema.image and not self.schema.image.holds_files:
            raise DataError(f"{self.name} mixes raw images of {sorted(channels)} channels")
        return _only(heights), _only(widths), _only(channels) or 3

    def numbers_of_texts(self, table: ClassTable) -> dict[str, int]:
        texts = (label for label in self.labels if isinstance(label, str))
        return table.numbers(texts, self.schema.first_label)

    def classes(self, table: ClassTable) -> dict[int, str]:
        numbers = sorted(label for label in self.labels if isinstance(label, int) and label >= 0)
        named = {label: name for name, label in self.numbers_of_texts(table).items()}
        return table.names or named or {label: str(label) for label in numbers}


def _shape_of_file(content: bytes, form: ImageForm) -> OpenShape:
    try:
        header = read_header(content)
    except BadImage as error:
        raise RecordFault("image", str(error)) from error
    own = 1 if header.is_grey else 3
    return header.height, header.width, form.shape[2] if form.shape[2] in (1, 3, 4) else own


def _only(values: set[int | None]) -> int | None:
    return next(iter(values)) if len(values) == 1 else None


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

"""Finds a split's counts, shape, type and classes, which a loader needs before its first batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.dataset.find_schema import find_schema
from recordsmith.dataset.manifest import Manifest, Shard
from recordsmith.dataset.reading import FileReader, damaged, place_in
from recordsmith.dataset.usable import require_image, usable_records
from recordsmith.errors import DataError, UsageError
from recordsmith.loading.contents import Contents, box_classes, classes_by_reading, labels_of
from recordsmith.loading.features import FeatureField, find_features
from recordsmith.options import OpenShape
from recordsmith.options.shared import ReadOptions
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import BoxesField, ImageField, LabelListField, Schema
from recordsmith.schema.stored import IGNORED
from recordsmith.schema.targets import Target, classes_in
from recordsmith.text import listed

_MOST_CLASSES = 10_000_000


@dataclass(frozen=True, kw_only=True)
class SplitInfo:
    name: str
    files: tuple[RecordFile, ...]
    """Each file has `listed` set, from the manifest or from reading it."""
    compressions: tuple[str, ...]
    schema: Schema
    shape: OpenShape
    dtype: str
    classes: dict[int, str]
    features: dict[str, FeatureField]
    """The user asked for these features."""
    is_labelled: bool = True
    """Only the manifest tells an unlabelled split from one whose lists of labels are empty."""

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(file.split for file in self.files))

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(file.listed.records for file in self.files if file.listed)

    @property
    def image(self) -> ImageField:
        return require_image(self.schema, self.name)

    @property
    def channels(self) -> int:
        assert self.shape[2] is not None
        return self.shape[2]

    @property
    def values_per_image(self) -> int | None:
        """Return the number of values in an image, or None if the shapes differ."""
        height, width, _ = self.shape
        return height and width and height * width * self.channels

    @property
    def depth(self) -> int:
        """Return the length of a one-hot label."""
        return max(self.classes, default=-1) + 1

    @property
    def allowed_in_masks(self) -> set[int] | None:
        """Return the values that masks may hold, or None without a table of classes.

        Other people's masks may also hold 0, since their tables often lack the background.
        """
        background = [] if self.schema.is_ours else [0]
        return {*self.classes, *background, IGNORED} if self.classes else None

    def class_list(self) -> list[str]:
        """Return the name of each label. A label that no class has is called by its number."""
        if self.depth > _MOST_CLASSES:
            raise DataError(f"{self.name}: labels up to {self.depth - 1:,} are too many to list")
        return [self.classes.get(label, str(label)) for label in range(self.depth)]


def read_split_info(
    dataset: DatasetFiles,
    splits: Sequence[str | None],
    options: ReadOptions,
    names: Sequence[str] = (),
    missing: Mapping[str, int] | None = None,
) -> SplitInfo:
    """Describe some splits and the features `names`, from the manifest or from the records."""
    dataset.require_whole()
    files = [file for split in splits for file in dataset.files_of(split)]
    if len(set(files)) < len(files):
        raise UsageError(f"split names one split twice: {listed(splits)}")
    schema, manifest = find_schema(dataset, options), dataset.manifest
    if schema.unread_label and schema.unread_label not in names:
        raise DataError(
            f"{dataset.name}: '{schema.unread_label}' is not one class for each image",
            advice=f"Give another label_key, or features=[{schema.unread_label!r}] to get it as "
            "it is stored, or start from `recordsmith inspect --code`.",
        )
    features = find_features(dataset, schema, names, missing or {})
    if not (manifest and schema.image and schema.image.promise):
        return _by_reading(dataset, files, schema, features)
    return SplitInfo(
        name=dataset.name,
        files=tuple(file.absolute() for file in files),
        compressions=(manifest.compression,) * len(files),
        schema=schema,
        shape=schema.image.promise.shape,
        dtype=str(schema.image.dtype),
        classes=manifest.classes or classes_by_reading(dataset, manifest, schema),
        is_labelled=_is_labelled(dataset.name, manifest, files, schema),
        features=features,
    )


def _is_labelled(name: str, manifest: Manifest, files: list[RecordFile], schema: Schema) -> bool:
    splits = {file.split for file in files}
    bare = sorted(split for split in splits if not manifest.splits[split].labelled)
    if 0 < len(bare) < len(splits) and isinstance(schema.target, LabelListField | BoxesField):
        raise UsageError(
            f"{name}: {listed(bare)} has no labels, and beside the other splits its images would "
            "seem to be of no class",
            advice="Load it by itself.",
        )
    return not bare


def _by_reading(
    dataset: DatasetFiles,
    files: list[RecordFile],
    schema: Schema,
    features: dict[str, FeatureField],
) -> SplitInfo:
    table, contents = ClassTable(dataset.classes), Contents(schema, dataset.name)
    readers = [_read(file, table, contents) for file in files]
    splits = dict.fromkeys(file.split for file in files)
    if contents.dtype is None:
        raise DataError(f"{dataset.name} has no records in {listed(splits)}")
    shape, dtype = contents.shape(), contents.dtype
    if schema.label and not table.names:  # All splits must agree on the labels.
        others = [file for file in dataset.files if file.split not in splits]
        contents.labels |= labels_of(others, schema)
    has_bare_boxes = isinstance(schema.target, BoxesField) and not table.names
    return SplitInfo(
        name=dataset.name,
        files=tuple(map(_as_read, readers)),
        compressions=tuple(reader.compression for reader in readers),
        schema=schema,
        shape=shape,
        dtype=dtype,
        classes=box_classes(dataset, schema) if has_bare_boxes else contents.classes(table),
        features=features,
    )


def _read(file: RecordFile, table: ClassTable, contents: Contents) -> FileReader:
    reader = FileReader(file, is_hashed=True)
    for block in reader.sound_blocks():
        require_image(contents.schema, contents.name, "image_key")
        for index, record in enumerate(usable_records(file, block, contents.schema, table)):
            contents.labels.update(classes_in(record.target, contents.schema.target))
            try:
                _check_box_names(record.target, table)
                contents.add_image(record.content, record.form)
            except RecordFault as fault:
                raise damaged(place_in(file, block, index), str(fault)) from fault
    return reader


def _check_box_names(target: Target, table: ClassTable) -> None:
    """Raise if the table misnames a box, as a label map with another numbering would."""
    if isinstance(target, Boxes):
        for label, name in zip(target.classes, target.names, strict=False):
            if complaint := table.complaint(label, name):
                raise RecordFault("box", complaint)


def _as_read(reader: FileReader) -> RecordFile:
    file = reader.file
    shard = Shard(storage.split(file.path)[1], reader.records, file.size, str(reader.sha256))
    return file.absolute()._replace(listed=shard)

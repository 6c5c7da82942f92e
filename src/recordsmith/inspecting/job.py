"""Inspects one dataset. With a manifest it reads only the records that it shows."""

import math
from collections import Counter
from contextlib import suppress

from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.dataset.find_schema import find_schema
from recordsmith.dataset.manifest import Manifest
from recordsmith.dataset.reading import FileReader, Place, place_in
from recordsmith.errors import DataError, RecordsmithError, UsageError
from recordsmith.inspecting.options import InspectOptions
from recordsmith.inspecting.result import FileSummary, Inspection
from recordsmith.inspecting.shown import annotation_json, sample_json
from recordsmith.progress import Advance, step
from recordsmith.schema import feature_stats
from recordsmith.schema.boxes import Boxes, read_boxes
from recordsmith.schema.describe import schema_json
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.feature_stats import FeatureTable
from recordsmith.schema.records import Fields, Record, read_fields, read_records
from recordsmith.schema.schema import BoxesField, Schema
from recordsmith.schema.targets import classes_in
from recordsmith.text import Json, counted, redacted
from recordsmith.tfrecord.columns import parse_block
from recordsmith.tfrecord.scanner import Block

_SHOWN = 3
_PREVIEWED = 32
_SURVEYED = 5000
"""Without a manifest, about this many records are parsed, and the rest are only counted."""


def inspect_dataset(dataset: DatasetFiles, options: InspectOptions) -> Inspection:
    if dataset.manifest and dataset.is_lone_manifest:
        return _from_manifest(dataset, dataset.manifest, options)
    has_bad_manifest = not dataset.manifest and any(gap.rule == "manifest" for gap in dataset.gaps)
    if has_bad_manifest or not dataset.files:
        dataset.require_whole()
    schema = find_schema(dataset, options, options.byte_limit)
    survey = _Survey(dataset, schema, options)
    with step(options.progress, "Inspecting", sum(f.size for f in dataset.files)) as advance:
        files = tuple(survey.summarise(file, advance) for file in dataset.files)
    records = sum(file.records for file in files)
    if not records and survey.notes:
        raise DataError(f"no records can be read in {dataset.name}", survey.notes[:20])
    if options.record is not None and options.record >= records:
        there = f"the dataset has {counted(records, 'record')}, counted from 0"
        raise UsageError(f"--record {options.record}: {there}")
    if options.is_choice:
        survey.choose()
    table, splits = survey.table, Counter[str]()
    for file in files:
        splits[file.split] += file.records
    return Inspection(
        dataset=dataset.name,
        records=records,
        files=files,
        splits=dict(splits),
        classes=dict(sorted(survey.classes.items())),
        features=feature_stats.to_json(table.features),
        samples=tuple(survey.samples),
        notes=tuple(map(redacted, survey.notes)),
        _details=_details(dataset.manifest, schema, table, survey.first_image),
        _options=options,
        _schema=schema,
        _table=table,
        _contents=survey.contents,
        _places=tuple(survey.places),
        _dataset=dataset,
    )


def _from_manifest(
    dataset: DatasetFiles, manifest: Manifest, options: InspectOptions
) -> Inspection:
    if options.record is not None or options.is_choice or options.preview or options.code:
        raise DataError(
            f"{dataset.name}: the shards are absent; --record, --split, --only-classes, --preview "
            "and --code need them",
            advice="Leave those out to see what the manifest says.",
        )
    schema, table = find_schema(dataset, options) if manifest.settings else Schema(), FeatureTable()
    return Inspection(
        dataset=dataset.name,
        records=manifest.records,
        splits={name: split.records for name, split in manifest.splits.items()},
        classes=dataset.classes,
        notes=("the shards are absent; this is only what the manifest says",),
        _details=_details(manifest, schema, table, None),
        _options=options,
        _schema=schema,
        _table=table,
        _dataset=dataset,
    )


def _details(
    manifest: Manifest | None, schema: Schema, table: FeatureTable, typical: Record | None
) -> Json:
    return {
        "feature_lists": feature_stats.to_json(table.feature_lists),
        "payloads": dict(table.payloads),
        **schema_json(schema, typical),
        "shape": list(manifest.shape) if manifest and manifest.settings else None,
    }


class _Survey:
    """What is learnt while the files are read, one after another."""

    def __init__(self, dataset: DatasetFiles, schema: Schema, options: InspectOptions) -> None:
        self._dataset, self._schema, self._options = dataset, schema, options
        self.table = FeatureTable()
        self.classes = dict(dataset.classes)
        """Without a label map, these are the classes that the surveyed boxes name."""
        self.samples: list[Json] = []
        self.places: list[Place] = []
        self.notes = [f"{gap.path} {gap.message}" for gap in dataset.gaps]
        self.first_image: Record | None = None
        self.contents = None
        if options.code and not schema.is_ours:
            from recordsmith.loading.contents import Contents  # Only this needs NumPy.

            self.contents = Contents(schema, dataset.name)
        self._shown = options.wanted(_SHOWN)
        self._pictured = options.wanted(_PREVIEWED if options.preview else _SHOWN)
        self._wanted = range(0) if options.is_choice else self._pictured
        """The wanted records are taken while counting. Those of a choice are found later."""
        self._earlier_records = 0
        # A generated reader must suit every record, so for that all of them are parsed.
        share = max(20, _SURVEYED // len(dataset.files))
        self._surveyed_a_file = math.inf if options.code else share

    def summarise(self, file: RecordFile, advance: Advance) -> FileSummary:
        manifest = self._dataset.manifest
        if manifest and file.listed and file.listed.size == file.size and self._schema.is_ours:
            records, compression = file.listed.records, manifest.compression
            start = self._wanted.start - self._earlier_records
            stop = self._wanted.stop - self._earlier_records
            if start < records and stop > 0:
                self._read(file, stop)
            elif not self.table.payloads:
                self._read(file, 1)
        else:
            if file.listed and file.listed.size != file.size:
                self.notes.append(f"{file.path} does not have the size that the manifest gives")
            records, compression = self._read(file, math.inf)
        self._earlier_records += records
        advance(file.size)
        return FileSummary(file.path, records, file.size, compression, file.split)

    def choose(self) -> None:
        from recordsmith.inspecting.choosing import chosen_records

        chosen = chosen_records(self._dataset, self._schema, self._options, self._pictured)
        for place, block in chosen:
            self.places.append(place)
            if len(self.samples) < len(self._shown):
                self.samples.append(self._sample(place, block))

    def _sample(self, place: Place, block: Block) -> Json:
        sample = sample_json(place, block)
        if self._schema.is_annotated:
            (record,) = read_records(block, self._schema)
            try:
                sample |= annotation_json(record.target, self.classes, self._options.max_pixels)
            except RecordFault as fault:
                self.notes.append(f"{place.file.path}, record {place.record}: {fault}")
        return sample

    def _read(self, file: RecordFile, enough: float) -> tuple[int, str]:
        block_bytes = 1 << 16 if enough <= _PREVIEWED else 1 << 20
        reader = FileReader(file, self._options.byte_limit, block_bytes=block_bytes)
        surveyed = self._surveyed_a_file if enough == math.inf else 1
        for block in reader.blocks():
            self._take(file, block, reader.records - len(block.starts), surveyed)
            if reader.records >= enough:
                break
        for damage in reader.damage[:1]:
            where = "" if damage.kind == "not-tfrecord" else f", record {damage.record}:"
            self.notes.append(f"{file.path}{where} {damage.message}")
        return reader.records, reader.compression

    def _take(self, file: RecordFile, block: Block, first: int, surveyed: float) -> None:
        """Survey a block and keep its wanted records. `first` records of its file precede it."""
        start, count = self._earlier_records + first, len(block.starts)
        wanted = range(max(0, self._wanted.start - start), min(count, self._wanted.stop - start))
        if parsed := sorted({*range(int(min(count, surveyed - first))), *wanted}):
            self._observe(block.take(parsed))
        for index in wanted:
            self.places.append(place_in(file, block, index))
            if start + index in self._shown:
                self.samples.append(self._sample(self.places[-1], block.take([index])))

    def _observe(self, block: Block) -> None:
        schema = self._schema
        if isinstance(schema.target, BoxesField) and not self._dataset.classes:
            self.classes = _stated_classes(block, schema.target) | self.classes
        if schema.is_ours or not schema.image or (self.first_image and not self.contents):
            for columns in parse_block(block):
                self.table.observe(columns)
            return
        for fields in read_fields(block, schema):
            self.table.observe(fields.columns)
            self._note_images(fields)

    def _note_images(self, fields: Fields) -> None:
        for record in fields.records(self._schema):
            is_there = not (isinstance(record.form, RecordFault) and record.form.rule == "schema")
            if is_there and not self.first_image:
                self._note_first(record)
            if self.contents and not isinstance(record.target, RecordFault):
                self.contents.labels.update(classes_in(record.target, self._schema.target))
            if self.contents and not isinstance(record.form, RecordFault):
                with suppress(RecordFault, RecordsmithError):  # `verify` is the judge.
                    self.contents.add_image(record.content, record.form)

    def _note_first(self, record: Record) -> None:
        # A large image is not kept: only one of unknown shape is looked at again.
        is_known = self._schema.image and self._schema.image.knows_pixels
        self.first_image = record._replace(content=b"") if is_known else record
        if isinstance(record.form, RecordFault):
            if self._options.code:
                raise DataError(f"no reader would run: in the first record, {record.form}")
            self.notes.append(f"in the first record, {record.form}")


def _stated_classes(block: Block, field: BoxesField) -> dict[int, str]:
    """Return the classes for which a block's boxes give both a label and a name."""
    found = (boxes for columns in parse_block(block) for boxes in read_boxes(columns, field))
    readable = (boxes for boxes in found if isinstance(boxes, Boxes))
    return {label: name for boxes in readable for label, name in boxes.class_names.items()}

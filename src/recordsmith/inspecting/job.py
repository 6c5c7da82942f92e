"""`inspect`, for one dataset. With a manifest it reads only the records that it shows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recordsmith.dataset.fetch import Place
from recordsmith.dataset.files import DatasetFiles, RecordFile, explain, scanning
from recordsmith.dataset.inference import find_schema
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import picture_format
from recordsmith.options import MAX_BYTES, MAX_PIXELS, PathLike, Progress, check_whole, parse_bytes
from recordsmith.schema import feature_stats, guess_shape, record
from recordsmith.schema.describe import image_json
from recordsmith.schema.feature_stats import FeatureTable
from recordsmith.schema.schema import ReadOptions, Schema
from recordsmith.text import redacted, shortened
from recordsmith.tfrecord.example import Example, Feature, parse
from recordsmith.tfrecord.scanner import Block

Json = dict[str, Any]

_SHOWN = 3
_PREVIEWED = 32
_SURVEYED = 5000
"""Of records without a manifest, about so many are parsed; the rest are only counted."""
_VALUES_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class InspectOptions(ReadOptions):
    """Each is the command-line option of the same name; docs/commands.md describes them."""

    limit: int | None = None
    record: int | None = None
    preview: PathLike | None = None
    code: bool = False
    max_pixels: int = MAX_PIXELS
    max_bytes: int | str = MAX_BYTES
    progress: Progress | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("--limit", self.limit, 0)
        check_whole("--record", self.record, 0)
        check_whole("--max-pixels", self.max_pixels)
        _ = self.byte_limit

    @property
    def byte_limit(self) -> int:
        return parse_bytes("--max-bytes", self.max_bytes)

    def wanted(self, default: int) -> range:
        first = self.record or 0
        count = (default if self.record is None else 1) if self.limit is None else self.limit
        return range(first, first + count)


class FileSummary(NamedTuple):
    path: str
    records: int
    bytes: int
    compression: str
    split: str


@dataclass(frozen=True, kw_only=True)
class Inspection:
    dataset: str
    records: int
    files: tuple[FileSummary, ...]
    classes: dict[int, str]
    features: dict[str, Json]
    samples: tuple[Json, ...]
    notes: tuple[str, ...]
    """What was noticed in passing; `verify` is the judge."""
    code: str | None = None
    _details: Json = field(repr=False)
    _schema: Schema = field(repr=False)
    _table: FeatureTable = field(repr=False)
    _places: tuple[Place, ...] = field(repr=False)

    def to_json(self) -> Json:
        return {
            "dataset": redacted(self.dataset),
            "records": self.records,
            "files": [file._replace(path=redacted(file.path))._asdict() for file in self.files],
            "classes": [{"label": label, "name": name} for label, name in self.classes.items()],
            "features": self.features,
            **self._details,
            "samples": list(self.samples),
            "notes": list(self.notes),
            "code": self.code,
        }


def inspect_dataset(dataset: DatasetFiles, options: InspectOptions) -> Inspection:
    if not dataset.files or (
        dataset.manifest is None and any(g.rule == "manifest" for g in dataset.gaps)
    ):
        dataset.require_whole()
    schema = find_schema(dataset, options, options.byte_limit)
    reading = _Reading(dataset, schema, options)
    files = tuple(reading.summarise(file) for file in dataset.files)
    records = sum(file.records for file in files)
    if not records and reading.notes:
        raise DataError(f"no records can be read in {dataset.name}", reading.notes[:20])
    if options.record is not None and options.record >= records:
        raise UsageError(
            f"--record {options.record}: there are {records:,} records, counted from 0"
        )
    table, manifest = reading.table, dataset.manifest
    return Inspection(
        dataset=dataset.name,
        records=records,
        files=files,
        classes=dataset.classes,
        features=feature_stats.to_json(table.features),
        samples=tuple(reading.samples),
        notes=tuple(map(redacted, reading.notes)),
        _details={
            "feature_lists": feature_stats.to_json(table.feature_lists),
            "payload": schema.payload,
            "payloads": dict(table.payloads),
            "image": image_json(schema, reading.first_image),
            "label": schema.label_key and {"key": schema.label_key},
            "shape": list(manifest.shape) if manifest and manifest.settings else None,
        },
        _schema=schema,
        _table=table,
        _places=tuple(reading.places),
    )


class _Reading:
    def __init__(self, dataset: DatasetFiles, schema: Schema, options: InspectOptions) -> None:
        self._dataset, self._schema, self._options = dataset, schema, options
        self.table = FeatureTable()
        self.samples: list[Json] = []
        self.places: list[Place] = []
        self.notes = [f"{gap.path} {gap.message}" for gap in dataset.gaps]
        self.first_image: guess_shape.KnownSizes | None = None
        self._shown = options.wanted(_SHOWN)
        self._wanted = options.wanted(_PREVIEWED if options.preview else _SHOWN)
        self._before = self._bytes_before = 0
        self._size = sum(file.size for file in dataset.files)
        # A generated reader must suit every record, so for that all of them are parsed.
        self._share = math.inf if options.code else max(20, _SURVEYED // len(dataset.files))

    def summarise(self, file: RecordFile) -> FileSummary:
        manifest = self._dataset.manifest
        if manifest and file.listed and file.listed.size == file.size and self._schema.is_ours:
            records, compression = file.listed.records, manifest.compression
            is_wanted = (
                self._before < self._wanted.stop and self._wanted.start < self._before + records
            )
            if is_wanted or not self.table.payloads:
                self._read(file, max(1, self._wanted.stop - self._before) if is_wanted else 1)
        else:
            if file.listed and file.listed.size != file.size:
                self.notes.append(f"{file.path} does not have the size that the manifest gives")
            records, compression = self._read(file, math.inf)
        self._before += records
        self._bytes_before += file.size
        if self._options.progress:
            self._options.progress(self._bytes_before, self._size)
        return FileSummary(file.path, records, file.size, compression, file.split)

    def _read(self, file: RecordFile, enough: float) -> tuple[int, str]:
        count, is_noted = 0, False
        block_bytes = 1 << 16 if enough <= _PREVIEWED else 1 << 20
        with scanning(file, self._options.byte_limit, block_bytes) as scanner:
            for item in scanner:
                if isinstance(item, Block):
                    for index in self._telling(count, len(item.starts), enough):
                        self._take(file, item, index, self._before + count + index)
                    count += len(item.starts)
                elif not is_noted:
                    where = "" if item.kind == "not-tfrecord" else f", record {item.record}:"
                    self.notes.append(f"{file.path}{where} {explain(file, item)}")
                    is_noted = True
                if count >= enough:
                    break
        return count, scanner.compression

    def _telling(self, first: int, count: int, enough: float) -> Iterator[int]:
        """The indexes, in a block of `count` records, of those that are parsed."""
        surveyed = self._share if enough == math.inf else 1
        start = self._before + first
        if first < surveyed or (start < self._wanted.stop and self._wanted.start < start + count):
            yield from (
                n for n in range(count) if first + n < surveyed or start + n in self._wanted
            )

    def _try_image(self, example: Example) -> None:
        from recordsmith.schema.items import RecordFault, decode_item, image_item  # NumPy.

        try:
            item = image_item(example, self._schema)
            self.first_image = item.extent
            if not self._schema.holds_files:
                decode_item(item, self._schema)
        except RecordFault as fault:
            if self.first_image and self._options.code:
                raise DataError(f"no reader would run: in the first record, {fault}") from fault
            self.notes += [f"in the first record, {fault}"] * bool(self.first_image)

    def _take(self, file: RecordFile, block: Block, index: int, number: int) -> None:
        payload = block.payload(index)
        head = record.recognise(payload, 0, len(payload))
        example = Example(record.features_of(head, payload)) if head else parse(payload)
        self.table.observe(example)
        if example and self._schema.image_key and not (self._schema.is_ours or self.first_image):
            self._try_image(example)
        place = Place(file, block.first_record + index, block.offset(index))
        if number in self._wanted:
            self.places.append(place)
        if number in self._shown:
            self.samples.append(_sample_json(place, payload, example))


def _sample_json(place: Place, payload: bytes, example: Example | None) -> Json:
    sample: Json = {
        "file": redacted(place.file.path),
        "record": place.record,
        "bytes": len(payload),
    }
    if example is None:
        return sample | {"features": None, "content": _shown_bytes(payload)}
    shown = {name: _shown(feature) for name, feature in sorted(example.features.items())}
    steps = {name: len(steps) for name, steps in sorted((example.feature_lists or {}).items())}
    return sample | {"features": shown} | ({"steps": steps} if steps else {})


def _shown(feature: Feature) -> Any:
    """A lone value as itself; of a long list, the beginning."""
    values: Sequence[Any] = [_shown_value(value) for value in feature.values[:_VALUES_SHOWN]]
    if len(feature.values) > _VALUES_SHOWN:
        return [*values, f"… {len(feature.values):,} values"]
    return values[0] if len(values) == 1 else values


def _shown_value(value: bytes | int | float) -> Any:
    if isinstance(value, bytes):
        return _shown_bytes(value)
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else str(value)
    return value


def _shown_bytes(value: bytes) -> str:
    text = value[:1024].decode(errors="replace")
    is_odd = [
        not (letter.isprintable() or letter.isspace()) or letter == "\ufffd" for letter in text
    ]
    if len(value) <= 1024 and 4 * sum(is_odd) <= len(text) and not picture_format(value):
        return shortened(text, 200)
    return f"<{len(value):,} bytes{f', {name}' if (name := picture_format(value)) else ''}>"

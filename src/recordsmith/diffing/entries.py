"""Reduces records to entries, the few numbers by which each is matched and compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest as digest_of

from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import FileReader, Place, blocks_at, changed
from recordsmith.dataset.sharing import map_blocks
from recordsmith.diffing.annotations import Annotation, CompactBoxes, CompactMask
from recordsmith.images.types import Array
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.decoding import decode_image, decode_raw
from recordsmith.schema.faults import RecordFault, attempt
from recordsmith.schema.images import ImageForm
from recordsmith.schema.masks import StoredMask
from recordsmith.schema.records import Fields, read_fields, read_records
from recordsmith.schema.schema import ImageField, Schema
from recordsmith.schema.targets import Target
from recordsmith.text import dimensions, to_bytes
from recordsmith.tfrecord.columns import parse_block
from recordsmith.tfrecord.framing import HEADER_BYTES
from recordsmith.tfrecord.scanner import Block
from recordsmith.workers import TaskContext

ENTRY = np.dtype(
    [
        ("name", "u8"),  # A digest; 0 without a name.
        ("content", "u8"),  # A digest of the pixels; of the stored bytes until those are known.
        ("form", "u8"),  # A key of `Entries.forms`, or one of the three below.
        ("target", "u8"),  # A key of `Entries.targets`.
        ("offset", "i8"),
        ("name_bytes", "u2"),
    ]
)
NO_PIXELS, NOT_YET_DECODED, BROKEN = range(3)
CompactTarget = Target | Annotation


class EntrySettings(NamedTuple):
    schema: Schema
    max_bytes: int
    max_pixels: int
    with_shapes: bool
    """Shapes count only if both datasets know theirs. Otherwise the values alone are compared."""
    columns: tuple[str, ...]
    """A kept column is compared only if both datasets have it."""


@dataclass
class Entries:
    """The entries of a block, which merge into those of a file and of a dataset."""

    tables: list[Array] = field(default_factory=list)
    cells: list[Array] = field(default_factory=list)
    """A cell is the digest of a record's value in a kept column."""
    names: bytearray = field(default_factory=bytearray)
    """The names are concatenated, since an object for each would double the memory."""
    targets: dict[int, CompactTarget] = field(default_factory=dict)
    forms: dict[int, str] = field(default_factory=dict)
    class_names: dict[int, str] = field(default_factory=dict)
    """The records themselves give their classes these names."""
    features: set[str] = field(default_factory=set)
    unreadable_targets: int = 0

    @property
    def rows(self) -> Array:
        if len(self.tables) != 1:
            self.tables = [np.concatenate([np.empty(0, ENTRY), *self.tables])]
        return self.tables[0]

    def merge(self, later: "Entries") -> None:
        self.tables += later.tables
        self.cells += later.cells
        self.names += later.names
        self.targets |= later.targets
        self.forms |= later.forms
        self.features |= later.features
        self.unreadable_targets += later.unreadable_targets
        for label, name in later.class_names.items():
            self.class_names.setdefault(label, name)


class DecodeTask(NamedTuple):
    settings: EntrySettings
    file: RecordFile
    offsets: Array
    """The offsets are in ascending order."""


def list_file(settings: EntrySettings, file: RecordFile, context: TaskContext) -> Entries:
    """Return the entries of a file, without decoding any image file."""
    entries, is_hashed = Entries(), file.listed is not None
    reader = FileReader(file, settings.max_bytes, is_hashed=is_hashed, advance=context.advance)
    blocks = reader.sound_blocks()
    for part in map_blocks(partial(_list_block, settings), blocks, context.map, reader):
        entries.merge(part)
    return entries


def decode_records(task: DecodeTask, context: TaskContext) -> Entries:
    """Decode some image files, and return entries with only `content` and `form` filled."""
    settings, file, offsets = task
    entries, (share, rest) = Entries(), divmod(file.size, len(offsets))
    places = (Place(file, 0, offset) for offset in offsets.tolist())
    blocks = (block for _, block in blocks_at(places, settings.max_bytes))
    for part in map_blocks(partial(_decode_block, settings), blocks, context.map):
        entries.merge(part)
        context.advance(share * len(part.rows))
    context.advance(rest)
    if len(entries.rows) != len(offsets):
        raise changed(file.path)
    return entries


def _list_block(settings: EntrySettings, block: Block) -> Entries:
    schema, rows = settings.schema, np.zeros(len(block.starts), ENTRY)
    cells = np.zeros((len(rows), len(settings.columns)), np.uint64)
    entries, names = Entries([rows], [cells]), [b""] * len(rows)
    for fields in read_fields(block, schema):
        indexes = list(fields.columns.indexes)
        for index, name in zip(indexes, fields.texts(schema.source_key), strict=True):
            names[index] = to_bytes(name or "")
        rows["target"][indexes] = _target_keys(entries, fields, settings)
        for column, key in enumerate(settings.columns):
            values = fields.columns.rows(key, schema.stored.features[key])
            cells[indexes, column] = [digest_of(b"\0".join(map(_as_text, row))) for row in values]
        entries.features.update(fields.columns.kinds, fields.columns.feature_lists)
        if schema.image:
            _add_images(entries, fields, schema.image, settings)
        else:
            rows["content"][indexes] = [*_feature_digests(block, fields, schema)]
    rows["offset"] = np.array(block.starts) + (block.base - HEADER_BYTES)
    rows["name"] = [digest_of(name) if name else 0 for name in names]
    rows["name_bytes"] = [*map(len, names)]
    entries.names += b"".join(names)
    return entries


def _decode_block(settings: EntrySettings, block: Block) -> Entries:
    rows = np.zeros(len(block.starts), ENTRY)
    entries = Entries([rows])
    image = settings.schema.image
    for index, record in enumerate(read_records(block, settings.schema)):
        pixels = attempt(decode_image, record.content, record.form, image, settings.max_pixels)
        if isinstance(pixels, np.ndarray):
            _add_pixels(entries, [index], pixels[None], settings)
        else:
            _add_bytes(entries, [index], [record.content], BROKEN)
    return entries


def _as_text(value: bytes | int | float) -> bytes:
    """Return a value as text, so that it compares equal when only its column's type has changed."""
    if isinstance(value, float):
        return str(np.float32(value)).removesuffix(".0").encode()
    return value if isinstance(value, bytes) else b"%d" % value


def _target_keys(entries: Entries, fields: Fields, settings: EntrySettings) -> list[int]:
    schema = settings.schema
    read: Sequence[CompactTarget | RecordFault] = fields.targets
    if schema.is_annotated:
        read = [_compact(entries, target, settings.max_pixels) for target in fields.targets]
    targets = [None if isinstance(one, RecordFault) else one for one in read]
    entries.unreadable_targets += targets.count(None) - fields.targets.count(None)
    keys = {target: digest_of(repr(target).encode()) for target in set(targets)}
    entries.targets |= {key: target for target, key in keys.items()}
    if schema.label and schema.label.name_key:
        for label, name in zip(targets, fields.texts(schema.label.name_key), strict=True):
            if name and isinstance(label, int):
                entries.class_names.setdefault(label, name)
    return [*map(keys.__getitem__, targets)]


def _compact(
    entries: Entries, target: Target | RecordFault, max_pixels: int
) -> CompactTarget | RecordFault:
    if isinstance(target, Boxes):
        for label, name in target.class_names.items():
            entries.class_names.setdefault(label, name)
        return CompactBoxes.of(target)
    if isinstance(target, StoredMask):
        return attempt(CompactMask.of, target, max_pixels)
    return target


def _add_images(
    entries: Entries, fields: Fields, image: ImageField, settings: EntrySettings
) -> None:
    by_form: dict[ImageForm | RecordFault, dict[int, bytes]] = defaultdict(dict)
    for index, content, form in zip(fields.columns.indexes, *fields.images, strict=True):
        by_form[form][index] = content
    for form, alike in by_form.items():
        indexes, contents = [*alike], [*alike.values()]
        if isinstance(form, RecordFault):
            _add_bytes(entries, indexes, contents, BROKEN)
        elif image.holds_files:
            _add_bytes(entries, indexes, contents, NOT_YET_DECODED)
        elif form.is_complete:
            _add_pixels(entries, indexes, decode_raw(b"".join(contents), form, image), settings)
        else:
            _add_bytes(entries, indexes, contents, NO_PIXELS)


def _add_bytes(entries: Entries, indexes: list[int], contents: Sequence[bytes], form: int) -> None:
    entries.rows["content"][indexes] = [*map(digest_of, contents)]
    entries.rows["form"][indexes] = form


def _add_pixels(
    entries: Entries, indexes: list[int], images: Array, settings: EntrySettings
) -> None:
    form = f"{dimensions(images.shape[1:])} {images.dtype}"
    key = digest_of(form.encode())
    seed = key if settings.with_shapes else 0
    pixels: Iterable[Any] = np.ascontiguousarray(images)
    entries.forms[key] = form
    entries.rows["content"][indexes] = [digest_of(image, seed) for image in pixels]
    entries.rows["form"][indexes] = key


def _feature_digests(block: Block, fields: Fields, schema: Schema) -> Iterator[int]:
    """Yield a digest of each record's features other than name and target, in any order."""
    columns, apart = fields.columns, {schema.source_key, *schema.describing_keys}
    keys = sorted(columns.kinds.keys() - apart)
    values = [columns.rows(key, columns.kinds[key]) for key in keys]
    for index, *row in zip(columns.indexes, *values, strict=True):
        if columns.payload == "other":
            yield digest_of(block.payload(index))
        else:
            steps = _steps(block.take([index])) if columns.feature_lists else []
            yield digest_of(repr((keys, row, steps)).encode())


def _steps(block: Block) -> list[tuple[str, list[tuple[Any, ...]]]]:
    """Return the feature lists of a block of one record; `Columns` mixes those of several."""
    (columns,) = parse_block(block)
    lists = sorted(columns.feature_lists.items())
    return [(key, [tuple(step.values[:]) for step in steps]) for key, steps in lists]

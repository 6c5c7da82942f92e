"""Turns a block of sound records into facts, by decoding, hashing and summing."""

import functools
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import xxhash

from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import place_in
from recordsmith.images.convert import dtype_name
from recordsmith.images.types import Array
from recordsmith.schema.decoding import decode_image, decode_raw, decode_together
from recordsmith.schema.faults import RecordFault, attempt
from recordsmith.schema.images import ImageForm
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.records import Fields, read_fields
from recordsmith.schema.schema import ImageField, Schema
from recordsmith.text import dimensions
from recordsmith.tfrecord.framing import HEADER_BYTES
from recordsmith.tfrecord.scanner import Block
from recordsmith.verifying.block_targets import BlockTargets
from recordsmith.verifying.facts import (
    COLUMNS,
    DIGEST,
    IS_MEASURED,
    LABEL,
    NO_LABEL,
    OFFSET,
    RECORD,
    Facts,
    grouped,
)
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.measures import Measure, Measurer
from recordsmith.verifying.pixel_stats import PixelAdder, constant_images

_SMALL_BYTES = 32 << 10
"""Smaller images are measured together, since a call to NumPy costs more than their pixels."""
_BATCH_BYTES = 1 << 20
_BATCH_FILES = 256
_NOT_FINITE = "the image holds NaN or infinity"


class MeasureSettings(NamedTuple):
    schema: Schema
    classes: ClassTable
    max_pixels: int
    measures: tuple[Measure, ...] = ()


def measure_block(
    settings: MeasureSettings, file: RecordFile, spanned: Container[int], block: Block
) -> Facts:
    """Return the facts of a block.

    `spanned` has the numbers of channels for which the file's sums already span all values.
    """
    measurement = _Measurement(settings, file, spanned, block)
    for fields in read_fields(block, settings.schema):
        measurement.add(fields)
    return measurement.finish()


class _Measurement:
    def __init__(
        self, settings: MeasureSettings, file: RecordFile, spanned: Container[int], block: Block
    ) -> None:
        self._settings, self._file, self._spanned, self._block = settings, file, spanned, block
        self._rows = np.zeros((len(block.starts), COLUMNS), np.int64)
        self._rows[:, RECORD] = np.fromiter(block.records, np.int64, len(block.records))
        self._rows[:, OFFSET] = np.array(block.starts) + (block.base - HEADER_BYTES)
        self._rows[:, LABEL] = NO_LABEL
        self._facts = Facts([self._rows])
        # Not a method: handed on, that would make a cycle, which keeps the block's bytes alive.
        self._note = functools.partial(_note, self._facts, file, block)
        self._adders: dict[tuple[str, int], PixelAdder] = {}
        self._digested: list[int] = []
        self._digests: list[int] = []
        self._measurer = Measurer(settings.measures)
        self._targets = BlockTargets(settings.schema, settings.classes, self._facts, self._note)
        self._annotations = None
        if settings.schema.is_annotated:
            from recordsmith.verifying.block_annotations import BlockAnnotations

            self._annotations = BlockAnnotations(
                settings.schema, settings.classes, settings.max_pixels, self._facts, self._note
            )

    def finish(self) -> Facts:
        # The lowest bit is set, so that no digest equals NO_DIGEST.
        self._rows[self._digested, DIGEST] = np.array(self._digests, np.uint64).view(np.int64) | 1
        self._targets.finish()
        if self._annotations:
            self._annotations.finish()
        indexes, values = self._measurer.finish()
        self._rows[indexes, IS_MEASURED] = 1
        self._facts.measures = {name: [rows] for name, rows in values.items()}
        for adder in self._adders.values():
            self._facts.add_sums(adder.sums())
        self._facts.violations.sort(key=lambda violation: violation.places[0].record)
        return self._facts

    def add(self, fields: Fields) -> None:
        schema, columns = self._settings.schema, fields.columns
        if not schema.is_ours:
            self._facts.features.observe(columns)
        if schema.payload == "other":
            return
        if columns.payload == "other":
            self._note(columns.indexes, "schema", str(fields.targets[0]))
            return
        if columns.quirk:
            message = f"TensorFlow refuses or misreads it: {columns.quirk}"
            self._note(columns.indexes, "schema", message)
        signature = frozenset(columns.kinds.items())
        self._facts.note_signature(signature, place_in(self._file, self._block, columns.indexes[0]))
        self._targets.add(fields)
        if self._annotations:
            self._annotations.add(fields)
        if schema.image:
            self._add_images(fields, schema.image)

    def _add_images(self, fields: Fields, field: ImageField) -> None:
        contents, forms = fields.images
        indexes_of = grouped(forms, fields.columns.indexes)
        for form, alike in grouped(forms, contents).items():
            indexes = indexes_of[form]
            if isinstance(form, RecordFault):
                self._note(indexes, form.rule, str(form))
            elif field.holds_files:
                self._add_files(indexes, alike, form, field)
            elif not form.is_complete:
                self._add_shapeless(indexes, alike, form)
            else:
                self._add_raw(indexes, alike, form, field)

    def _add_raw(
        self, indexes: Sequence[int], contents: Sequence[bytes], form: ImageForm, field: ImageField
    ) -> None:
        if len(contents[0]) < _SMALL_BYTES:
            is_as_stored = not (field.channels_first or field.bgr)
            images = decode_raw(b"".join(contents), form, field)
            self._measure(indexes, images, contents if is_as_stored else ())
            return
        # One by one, each is measured where it lies, and is in the cache after its first pass.
        for index, content in zip(indexes, contents, strict=True):
            self._measure([index], decode_raw(content, form, field))

    def _add_files(
        self, indexes: Sequence[int], files: Sequence[bytes], form: ImageForm, field: ImageField
    ) -> None:
        for start in range(0, len(files), _BATCH_FILES):
            batch = slice(start, start + _BATCH_FILES)
            images = decode_together(files[batch], form, field, self._settings.max_pixels)
            if images is None:
                self._add_each_file(indexes[batch], files[batch], form, field)
            else:
                self._measure(indexes[batch], images)

    def _add_each_file(
        self, indexes: Sequence[int], files: Sequence[bytes], form: ImageForm, field: ImageField
    ) -> None:
        small: dict[object, dict[int, Array]] = defaultdict(dict)
        for index, file in zip(indexes, files, strict=True):
            pixels: Any = attempt(decode_image, file, form, field, self._settings.max_pixels)
            if isinstance(pixels, RecordFault):
                self._note([index], pixels.rule, str(pixels))
            elif pixels.nbytes >= _SMALL_BYTES:
                self._measure([index], pixels[None])
            else:
                batch = small[pixels.shape, pixels.dtype]
                batch[index] = pixels
                if len(batch) * pixels.nbytes >= _BATCH_BYTES:
                    self._measure_together(batch)
        for batch in filter(None, small.values()):
            self._measure_together(batch)

    def _measure_together(self, batch: dict[int, Array]) -> None:
        self._measure([*batch], np.array([*batch.values()]))
        batch.clear()

    def _add_shapeless(
        self, indexes: Sequence[int], contents: Sequence[bytes], form: ImageForm
    ) -> None:
        self._facts.lengths.update(map(len, contents))
        self._digest(indexes, contents, _seed_of(None, None))
        if form.dtype and form.dtype.startswith("float"):
            for index, content in zip(indexes, contents, strict=True):
                if not np.isfinite(np.frombuffer(content, form.dtype)).all():
                    self._note([index], "image", _NOT_FINITE)

    def _measure(self, indexes: Sequence[int], images: Array, stored: Sequence[bytes] = ()) -> None:
        """Measure images of one shape.

        `stored` has their bytes if at hand, which hash more quickly.
        """
        images = np.ascontiguousarray(images)
        count, height, width, channels = images.shape
        dtype = dtype_name(images)
        self._digest(indexes, stored or images, _seed_of(images.shape[1:], dtype))
        self._facts.shapes[height, width, channels] += count
        self._facts.dtypes[dtype] += count
        if self._annotations:
            self._annotations.add_size(indexes, height, width)
        for number in constant_images(images):
            colour = ", ".join(f"{value:g}" for value in images[number, 0, 0].tolist()[:8])
            message = f"all {dimensions((height, width))} pixels are ({colour})"
            self._note([indexes[number]], "constant-image", message)
        if images.dtype.kind == "f":
            is_finite = np.isfinite(images).reshape(count, -1).all(axis=1)
            if not is_finite.all():
                self._note(np.array(indexes)[~is_finite].tolist(), "image", _NOT_FINITE)
                images, indexes = images[is_finite], np.array(indexes)[is_finite].tolist()
        if len(images):
            self._measurer.add(indexes, images)
            if (dtype, channels) not in self._adders:
                spans_all = channels in self._spanned
                self._adders[dtype, channels] = PixelAdder(images, spans_all=spans_all)
            self._adders[dtype, channels].add(images)

    def _digest(self, indexes: Sequence[int], contents: Iterable[Any], seed: int) -> None:
        self._digested += indexes
        self._digests += map(xxhash.xxh3_64_intdigest, contents, repeat(seed))


def _note(
    facts: Facts, file: RecordFile, block: Block, indexes: Iterable[int], rule: str, message: str
) -> None:
    places = (place_in(file, block, index) for index in indexes)
    facts.violations += (Violation(rule, message, (place,)) for place in places)


@functools.lru_cache(1024)
def _seed_of(shape: tuple[int, ...] | None, dtype: str | None) -> int:
    """Return a seed for digests, so that the same bytes in another shape are another image."""
    return xxhash.xxh3_64_intdigest(f"{shape}{dtype}".encode())

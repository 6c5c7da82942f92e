"""Implements the option `features`, which gives further features beside image and target."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.dataset.reading import FileReader, Place, damaged, place_in
from recordsmith.errors import DataError, UsageError
from recordsmith.loading.options import ANY_SIZE
from recordsmith.options import CLASSIFICATION
from recordsmith.schema.schema import BoxesField, Schema
from recordsmith.text import counted, from_bytes, listed
from recordsmith.tfrecord.columns import Columns, Row, parse_block
from recordsmith.tfrecord.example import Kind
from recordsmith.tfrecord.scanner import Block

SOURCE = "source"
_STAND_INS: dict[Kind, Any] = {"int64": None, "float": math.nan, "bytes": b""}
"""Integers have no stand-in for a missing value, since a model would take any for a real one."""
_DTYPES: dict[Kind, Any] = {"int64": np.int64, "float": np.float32}
_MOST_LISTED = 60


class FeatureField(NamedTuple):
    key: str
    kind: Kind
    shape: tuple[int | None, ...] = ()
    """The shape is () for one value. A list has its length here, or None if the records differ."""
    is_complete: bool = False
    """Every record is known to have a value."""
    missing: int | None = None
    """The user gave this stand-in for a missing integer."""

    @property
    def stand_in(self) -> Any:
        """Return the value for a record that has none, or None if such a record is an error."""
        return _STAND_INS[self.kind] if self.missing is None else self.missing


def find_features(
    dataset: DatasetFiles, schema: Schema, names: Sequence[str], missing: Mapping[str, int]
) -> dict[str, FeatureField]:
    """Return the fields by the user's names. Undeclared ones are looked up in all splits."""
    keys = {name: (schema.source_key or SOURCE) if name == SOURCE else name for name in names}
    fields = _declared(schema)
    if unknown := set(keys.values()) - set(fields):
        if schema.is_ours:
            _require_keys(dataset.name, unknown, {SOURCE, *schema.stored.kinds})
        fields |= _by_reading(dataset, schema, unknown)
    found = {
        name: fields[key]._replace(shape=(None,)) if _is_for_each_box(key, schema) else fields[key]
        for name, key in keys.items()
    }
    return found | {name: _with_missing(found[name], value) for name, value in missing.items()}


def _with_missing(field: FeatureField, value: int) -> FeatureField:
    if field.shape or field.kind != "int64":
        held = "lists" if field.shape else f"{field.kind} values"
        raise UsageError(
            f"missing is for features of one integer, and '{field.key}' holds {held}",
            advice="Leave it out. A missing float is NaN, and a missing text or list is empty.",
        )
    return field._replace(missing=int(value))


def check_none_missing(files: Iterable[RecordFile], fields: Mapping[str, FeatureField]) -> None:
    """Raise for the first record that lacks an integer which has no stand-in."""
    doubtful = {
        name: field
        for name, field in fields.items()
        if field.stand_in is None and not (field.shape or field.is_complete)
    }
    if doubtful:
        for file in files:
            for block in FileReader(file, ANY_SIZE).sound_blocks():
                read_features(file, block, doubtful)


def check_boxes_stay(schema: Schema, fields: Mapping[str, FeatureField], *, crops: bool) -> None:
    """Refuse a feature with a value for each box if a crop may drop some of the boxes."""
    for name, field in fields.items():
        if crops and _is_for_each_box(field.key, schema):
            raise UsageError(
                f"features: '{name}' has a value for each stored box, and a crop drops some boxes",
                advice='Leave that feature out, or do not crop: fit="contain" keeps every box.',
            )


def _is_for_each_box(key: str, schema: Schema) -> bool:
    return isinstance(schema.target, BoxesField) and key.startswith(("image/object/", "objects/"))


def _declared(schema: Schema) -> dict[str, FeatureField]:
    """Return the fields that are known to have one value at most."""
    if not schema.is_ours:
        source = schema.source_key
        return {source: FeatureField(source, "bytes")} if source else {}
    stored = schema.stored
    scalars = {*stored.own_kinds, *stored.scalars}
    if stored.task != CLASSIFICATION:
        scalars -= stored.target_kinds.keys()
    return {
        key: FeatureField(key, kind, is_complete=key in stored.own_kinds)
        for key, kind in stored.kinds.items()
        if key in scalars
    }


def _by_reading(dataset: DatasetFiles, schema: Schema, keys: set[str]) -> dict[str, FeatureField]:
    present = {SOURCE} if schema.source_key else set()
    kinds: dict[str, set[Kind]] = defaultdict(set)
    lengths: dict[str, set[int]] = defaultdict(set)
    for columns in _all_columns(dataset):
        present.update(columns.kinds)
        for key in keys:
            kind = columns.kinds.get(key, "unset")
            kinds[key] |= {kind} & _STAND_INS.keys()
            lengths[key].update(map(len, columns.rows(key, kind)))
    _require_keys(dataset.name, keys, present)
    for key in sorted(keys):
        if len(kinds[key]) > 1:
            found = " and ".join(sorted(kinds[key]))
            raise DataError(f"{dataset.name}: the feature '{key}' changes type between {found}")
    return {
        key: FeatureField(
            key, next(iter(kinds[key]), "bytes"), _shape(lengths[key]), 0 not in lengths[key]
        )
        for key in keys
    }


def _all_columns(dataset: DatasetFiles) -> Iterator[Columns]:
    for file in dataset.files:
        for block in FileReader(file).sound_blocks():
            yield from parse_block(block)


def _require_keys(name: str, keys: set[str], present: set[str]) -> None:
    if absent := sorted(keys - present):
        there = listed(sorted(present), _MOST_LISTED)
        raise UsageError(f"features: {name} has no feature '{absent[0]}', only {there}")


def _shape(lengths: set[int]) -> tuple[int | None, ...]:
    if max(lengths) <= 1:
        return ()
    return (max(lengths) if len(lengths) == 1 else None,)


def read_features(
    file: RecordFile, block: Block, fields: Mapping[str, FeatureField]
) -> list[dict[str, Any]]:
    """Return the features of each record, in the block's order."""
    found: list[dict[str, Any]] = [{} for _ in block.starts]
    for columns in parse_block(block):
        for name, field in fields.items():
            kind = columns.kinds.get(field.key, field.kind)
            for index, row in zip(columns.indexes, columns.rows(field.key, kind), strict=True):
                if row and (kind != field.kind or (len(row) > 1 and not field.shape)):
                    held = counted(len(row), f"{kind} value")
                    message = f"the feature '{field.key}' has {held}, unlike other records"
                    raise damaged(place_in(file, block, index), message)
                if not (row or field.shape) and field.stand_in is None:
                    raise _lacking(place_in(file, block, index), name)
                found[index][name] = _value(row, field)
    return found


def _lacking(place: Place, name: str) -> DataError:
    return damaged(
        place,
        f"the integer feature '{name}' has no value",
        f"Say what to give in its place, as with missing={{{name!r}: -1}}.",
    )


def _value(row: Row, field: FeatureField) -> Any:
    row = row if row or field.shape else (field.stand_in,)
    values = (
        [*map(from_bytes, row)] if field.kind == "bytes" else np.array(row, _DTYPES[field.kind])
    )
    return values if field.shape else values[0]

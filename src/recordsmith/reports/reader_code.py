"""Generates the code of a tf.data reader for the records that were inspected.

Whatever comes from the data enters the code through `ascii()`, and never enters a comment.
"""

from collections.abc import Mapping
from typing import Any

from recordsmith import storage
from recordsmith.inspecting.result import Inspection
from recordsmith.reports.reader_image import image_lines
from recordsmith.reports.reader_target import helpers, target_lines
from recordsmith.schema.feature_stats import FeatureStats
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    Schema,
)
from recordsmith.schema.stored import UNLABELLED
from recordsmith.text import redacted, to_bytes

_TYPES = {"bytes": "tf.string", "float": "tf.float32", "int64": "tf.int64", "unset": "tf.float32"}

_LOOKUP = """\
LABELS = tf.lookup.StaticHashTable(
    tf.lookup.KeyValueTensorInitializer([*CLASSES], [*CLASSES.values()], tf.string, tf.int64), -1
)
"""
_UNLABELLED = """\
    if split in {splits!a}:  # Without labels, which zeros would hide.
        pairs = records.map(parse, num_parallel_calls=tf.data.AUTOTUNE)
        return pairs.map(lambda image, labels: (image, labels * float('nan')))
"""
_READER = """\
{imports}\
import tensorflow as tf

# For each split: its files, and how each is compressed.
FILES = {{
{files}}}
{specs}{functions}

def parse(serialized):
{parsing}


def load(split):
    paths, compressions = map(list, zip(*FILES[split]))
    files = tf.data.Dataset.from_tensor_slices((paths, compressions))
    records = files.flat_map(tf.data.TFRecordDataset)
{unlabelled}\
    return records.map(parse, num_parallel_calls=tf.data.AUTOTUNE)


dataset = load({first!a})

if __name__ == "__main__":
    print(dataset.element_spec)
    print(sum(1 for split in FILES for _ in load(split)), "records")
"""


def render_reader(inspection: Inspection) -> str:
    by_split: dict[str, list[str]] = {}
    for file in inspection.files:
        path = redacted(storage.absolute(file.path))
        compression = "" if file.compression == "none" else file.compression.upper()
        literal = ascii(path if path.isprintable() else to_bytes(path))
        by_split.setdefault(file.split, []).append(f"        ({literal}, {compression!a}),\n")
    files = "".join(
        f"    {split!a}: [\n{''.join(rows)}    ],\n" for split, rows in by_split.items()
    )
    imports, functions = helpers(inspection._schema)
    return _READER.format(
        imports=imports,
        functions=functions,
        files=files,
        specs=_specs(inspection),
        parsing="\n".join(f"    {line}" for line in _parsing(inspection)),
        unlabelled=_unlabelled(inspection),
        first="train" if "train" in by_split else next(iter(by_split)),
    )


def _unlabelled(inspection: Inspection) -> str:
    """Return the code that tells unlabelled splits from empty label lists, if that is needed."""
    manifest = inspection._dataset.manifest
    splits = manifest.splits if manifest else {}
    bare = [name for name, split in splits.items() if not split.labelled]
    is_needed = bare and isinstance(inspection._schema.target, LabelListField)
    return _UNLABELLED.format(splits=bare) if is_needed else ""


def _fixed_count(stats: FeatureStats, records: int) -> int | None:
    is_fixed = stats.kinds[stats.kind] == records and stats.counts.least == stats.counts.most > 0
    return int(stats.counts.most) if is_fixed else None


def _specs(inspection: Inspection) -> str:
    table, label = inspection._table, inspection._schema.label
    if inspection._schema.payload == "other":
        return ""
    specs = {name: _spec(stats, table.payloads.total()) for name, stats in table.features.items()}
    if label and label.key in specs and "VarLen" in specs[label.key]:
        specs[label.key] = (
            _optional_label_spec(label, table.features[label.key]) or specs[label.key]
        )
    specs |= _lists_of(inspection._schema)
    lists = {name: f"VarLenFeature({_TYPES[s.kind]})" for name, s in table.feature_lists.items()}
    text = _constant("FEATURES", {name: f"tf.io.{specs[name]}" for name in sorted(specs)})
    if lists:
        text += _constant("FEATURE_LISTS", {name: f"tf.io.{lists[name]}" for name in sorted(lists)})
    target = inspection._schema.target
    if isinstance(target, LabelField | BoxesField) and target.is_text and inspection._contents:
        classes = inspection._contents.numbers_of_texts(ClassTable(inspection.classes))
        text += _constant("CLASSES", {to_bytes(name): number for name, number in classes.items()})
        text += _LOOKUP
    return text


def _lists_of(schema: Schema) -> dict[str, str]:
    """Return the specs of the features that must be parsed as lists of any length.

    Only the first of our own records are read, and later ones may leave these features empty. Boxes
    are lists even where every record has just one.
    """
    stored = schema.stored
    keys = [*stored.features, *([stored.target_key] if schema.is_ours and not schema.label else [])]
    kinds = {key: stored.kinds[key] for key in keys}
    if isinstance(schema.target, BoxesField):
        kinds |= (stored.target_kinds if schema.is_ours else {}) | schema.target.kinds
    elif isinstance(schema.target, MaskField):
        kinds[schema.target.key] = "bytes"
    return {key: f"VarLenFeature({_TYPES[kind]})" for key, kind in kinds.items()}


def _constant(name: str, rows: Mapping[Any, object]) -> str:
    lines = "".join(f"    {key!a}: {value},\n" for key, value in rows.items())
    return f"\n{name} = {{\n{lines}}}\n"


def _spec(stats: FeatureStats, records: int) -> str:
    count, kind = _fixed_count(stats, records), _TYPES[stats.kind]
    if count:
        return f"FixedLenFeature({[count] if count > 1 else []}, {kind})"
    return f"VarLenFeature({kind})"


def _optional_label_spec(field: LabelField, stats: FeatureStats) -> str | None:
    if field.one_hot_depth:
        depth = field.one_hot_depth
        return f"FixedLenFeature([{depth}], {_TYPES[field.kind]}, default_value=[0] * {depth})"
    absent = "" if field.is_text else UNLABELLED
    spec = f"FixedLenFeature([], {_TYPES[stats.kind]}, default_value={absent!a})"
    return spec if stats.counts.most <= 1 else None


def _parsing(inspection: Inspection) -> list[str]:
    schema, table = inspection._schema, inspection._table
    if schema.payload == "other" or not (table.features or table.feature_lists):
        return ["return serialized  # These records hold no features that TensorFlow can parse."]
    if table.feature_lists:
        return ["return tf.io.parse_single_sequence_example(serialized, FEATURES, FEATURE_LISTS)"]
    lines = ["record = tf.io.parse_single_example(serialized, FEATURES)"]
    field = schema.image
    stats = table.features.get(field.key) if field else None
    count = stats and _fixed_count(stats, table.payloads.total())
    is_irregular = stats and stats.kind == "bytes" and (count != 1 or not stats.lengths.least)
    if not field or not stats or is_irregular:
        return [*lines, "return record"]
    if field.is_opaque:
        return [*lines, "return record  # The images are in a form that TensorFlow cannot load."]
    lines += image_lines(inspection, field, f"record[{field.key!a}]" + ("" if count else ".values"))
    return lines + target_lines(inspection, field)

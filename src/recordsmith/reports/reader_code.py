"""Generates the code of a tf.data reader for the records that were inspected.

Whatever comes from the data enters the code through `ascii()`, and never enters a comment.
"""

from collections.abc import Mapping
from typing import Any, assert_never

from recordsmith import storage
from recordsmith.inspecting.result import Inspection
from recordsmith.options import OpenShape
from recordsmith.schema.feature_stats import FeatureStats
from recordsmith.schema.guess_shape import ShapeGuess
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import (
    BoxesField,
    ImageField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
    Schema,
)
from recordsmith.schema.stored import IGNORED, UNLABELLED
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
_DECODE_MASK = """

def decode_mask(file):
    # TensorFlow would give a palette's colours, so a grey palette takes its place.
    def with_grey_palette():
        greys = b'PLTE' + bytes(number for number in range(256) for _ in 'rgb')
        palette = struct.pack('>I', 768) + greys + struct.pack('>I', zlib.crc32(greys))
        before, pixels = tf.unstack(tf.strings.split(file, 'IDAT', 1), 2)
        header, length = tf.strings.substr(before, 0, 33), tf.strings.substr(before, -4, 4)
        return tf.strings.join([header, palette, length, 'IDAT', pixels])

    def numbers(content, dtype):
        pixels = tf.io.decode_image(content, dtype=dtype, expand_animations=False)
        return tf.cast(pixels[..., 0], tf.int32)

    head = tf.cast(tf.io.decode_raw(file, tf.uint8, fixed_length=26), tf.int32)
    is_png, bits, has_palette = head[0] == 0x89, head[24], head[25] == 3
    grey = tf.cond(is_png & has_palette, with_grey_palette, lambda: file)
    mask = tf.cond(
        is_png & (bits == 16), lambda: numbers(grey, tf.uint16), lambda: numbers(grey, tf.uint8)
    )
    is_stretched = is_png & ~has_palette & (bits < 8)  # To reach 255.
    return tf.cond(is_stretched, lambda: mask // (255 // (2**bits - 1)), lambda: mask)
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
    schema = inspection._schema
    has_foreign_masks = isinstance(schema.target, MaskField) and not schema.is_ours
    return _READER.format(
        imports="import struct\nimport zlib\n\n" if has_foreign_masks else "",
        functions=_DECODE_MASK if has_foreign_masks else "",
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
        specs[label.key] = _optional_label_spec(label, table.features[label.key])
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


def _optional_label_spec(field: LabelField, stats: FeatureStats) -> str:
    """Return the spec of a label that some records lack."""
    if field.one_hot_depth:
        depth = field.one_hot_depth
        return f"FixedLenFeature([{depth}], {_TYPES[field.kind]}, default_value=[0] * {depth})"
    if stats.counts.most > 1:
        return f"VarLenFeature({_TYPES[stats.kind]})"
    absent = "" if field.is_text else UNLABELLED
    return f"FixedLenFeature([], {_TYPES[stats.kind]}, default_value={absent!a})"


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
    lines += _image_lines(
        inspection, field, f"record[{field.key!a}]" + ("" if count else ".values")
    )
    return lines + _target_lines(inspection, field)


def _image_lines(inspection: Inspection, field: ImageField, value: str) -> list[str]:
    lines = []
    if field.storage == "base64":
        lines.append(f"text = tf.strings.regex_replace({value}, '[+]', '-')")
        value = "tf.io.decode_base64(tf.strings.regex_replace(text, '/', '_'))"
    shape, dtype = _shape_and_type(inspection, field)
    if field.holds_files:
        lines += _from_file(value, shape[2] or 3, dtype)
    elif field.knows_pixels:
        lines += _from_values(field, value, shape, dtype)
    else:
        guesses = inspection._details["image"]["could_be"]
        fitting = ", or ".join(str(ShapeGuess(**guess)) for guess in guesses).replace("×", "x")
        remarks = ["# The shape or the type is not stored, so the image stays flat."]
        remarks += [f"# What would fit: {fitting}."] if fitting else []
        return [*lines, f"image = {_values(field, value, dtype)}", *remarks]
    return [*lines, f"image = tf.ensure_shape(image, {list(shape)})"]


def _shape_and_type(inspection: Inspection, field: ImageField) -> tuple[OpenShape, str]:
    """Return the shape and dtype that the loaders would find for the images."""
    contents = inspection._contents
    if contents and contents.dtype:
        return contents.shape(), contents.dtype
    return field.promise.shape if field.promise else (None, None, None), field.dtype or "uint8"


def _from_file(value: str, channels: int, dtype: str) -> list[str]:
    other = f"tf.io.decode_image(file, {channels}, tf.{dtype}, expand_animations=False)"
    if dtype != "uint8" or channels == 4:
        return [f"file = {value}", f"image = {other}"]
    return [
        f"file = {value}",
        "image = tf.cond(",
        "    tf.io.is_jpeg(file),",
        f"    lambda: tf.io.decode_jpeg(file, {channels}, dct_method='INTEGER_ACCURATE'),",
        f"    lambda: {other},",
        ")",
    ]


def _values(field: ImageField, value: str, dtype: str) -> str:
    reader = "tf.io.parse_tensor" if field.storage == "tensor" else "tf.io.decode_raw"
    return f"{reader if field.kind == 'bytes' else 'tf.cast'}({value}, tf.{dtype})"


def _from_values(field: ImageField, value: str, shape: OpenShape, dtype: str) -> list[str]:
    lines = []
    if field.storage == "npy":
        lines.append(f"header, values = tf.unstack(tf.strings.split({value}, '\\n', 1), 2)")
        value = "values"
    lines.append(f"image = {_values(field, value, dtype)}")
    height, width = map(str, shape[:2]) if all(shape[:2]) else ("height", "width")
    lines += [] if all(shape[:2]) else _side_lines(field)
    if field.channels_first:
        lines.append(f"image = tf.transpose(tf.reshape(image, [-1, {height}, {width}]), [1, 2, 0])")
    else:
        lines.append(f"image = tf.reshape(image, [{height}, {width}, -1])")
    if field.bgr and (channels := shape[2] or 0) >= 3:
        lines.append(f"image = tf.gather(image, {[2, 1, 0, *range(3, channels)]}, axis=2)")
    return lines


def _side_lines(field: ImageField) -> list[str]:
    if field.storage == "npy":
        text = "tf.strings.split(tf.strings.split(header, '(')[-1], ')')[0]"
        sides = f"tf.strings.to_number(tf.strings.split({text}, ','), tf.int64)"
    elif field.storage == "tensor":
        sides = "tf.shape(image)"
    elif field.shape_key:
        sides = f"record[{field.shape_key!a}]"
    else:
        return [f"height, width = record[{field.height_key!a}], record[{field.width_key!a}]"]
    first = int(field.states_channels_first)
    return [f"sides = {sides}", f"height, width = sides[{first}], sides[{first + 1}]"]


def _target_lines(inspection: Inspection, image: ImageField) -> list[str]:
    match field := inspection._schema.target:
        case LabelField():
            return _label_lines(field, inspection._table.features[field.key])
        case LabelListField():
            depth = max(inspection.classes, default=-1) + 1
            return [
                f"each = tf.one_hot(record[{field.key!a}].values, {depth})",
                "return image, tf.minimum(tf.reduce_sum(each, axis=0), 1)  # Multi-hot.",
            ]
        case NumbersField():
            count = len(field.names)
            return [
                f"target = record[{field.key!a}].values",
                f"missing = tf.fill([{count} - tf.size(target)], float('nan'))  # If it has none.",
                f"return image, tf.ensure_shape(tf.concat([target, missing], 0), [{count}])",
            ]
        case BoxesField():
            return _box_lines(field)
        case MaskField():
            return _mask_lines(field, is_ours=inspection._schema.is_ours)
        case None:
            return [f"return {{**record, {image.key!a}: image}}"]
        case _:
            assert_never(field)


def _label_lines(field: LabelField, stats: FeatureStats) -> list[str]:
    value = f"record[{field.key!a}]"
    if field.one_hot_depth:
        label = f"tf.where(tf.reduce_max({value}) > 0, tf.argmax({value}), {UNLABELLED})"
    elif stats.counts.most > 1 or field.kind in ("int64", "unset"):
        label = value
    else:
        label = f"LABELS.lookup({value})" if field.is_text else f"tf.cast({value}, tf.int64)"
    return [f"return image, {label}"]


def _box_lines(field: BoxesField) -> list[str]:
    if len(field.corner_keys) == 1:
        lines = [f"boxes = tf.reshape(record[{field.key!a}].values, [-1, 4])"]
    else:
        sides = (f"    record[{key!a}].values," for key in field.corner_keys)
        lines = ["sides = [", *sides, "]", "boxes = tf.stack(sides, axis=1)"]
    if field.is_text:
        labels = f"LABELS.lookup(record[{field.name_key!a}].values)"
    elif field.label_key:
        labels = f"record[{field.label_key!a}].values"
    else:
        labels = "tf.ones(tf.shape(boxes)[:1], tf.int64)  # The records name no classes."
    return [
        *lines,
        f"labels = {labels}",
        "# Each box is ymin, xmin, ymax, xmax, as shares of the height and the width.",
        "return image, {'boxes': tf.clip_by_value(boxes, 0.0, 1.0), 'labels': labels}",
    ]


def _mask_lines(field: MaskField, *, is_ours: bool) -> list[str]:
    lines = [f"mask_file = tf.strings.reduce_join(record[{field.key!a}].values)"]
    if is_ours:
        lines.append("mask = tf.cast(tf.io.decode_png(mask_file, 1)[..., 0], tf.int32)")
    else:
        lines += [
            "mask = tf.cond(",
            "    mask_file == '',",
            f"    lambda: tf.fill(tf.shape(image)[:2], {IGNORED}),",
            "    lambda: decode_mask(mask_file),",
            ")",
        ]
    return [
        *lines,
        f"# Each pixel has the number of its class, or {IGNORED} if it is to be ignored.",
        "return image, tf.ensure_shape(mask, image.shape[:2])",
    ]

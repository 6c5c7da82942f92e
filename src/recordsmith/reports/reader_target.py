"""Generates the lines of a reader that give a record's target as the loaders do."""

from typing import assert_never

from recordsmith.inspecting.result import Inspection
from recordsmith.schema.feature_stats import FeatureStats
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


def helpers(schema: Schema) -> tuple[str, str]:
    """Return the imports and functions that the generated lines need for other people's masks."""
    if isinstance(schema.target, MaskField) and not schema.is_ours:
        return "import struct\nimport zlib\n\n", _DECODE_MASK
    return "", ""


def target_lines(inspection: Inspection, image: ImageField) -> list[str]:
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

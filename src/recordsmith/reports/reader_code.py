"""A tf.data reader for the very records that were inspected.

Whatever comes from the data enters the code through `ascii()`, and never enters a comment.
"""

from recordsmith import storage
from recordsmith.inspecting.job import Inspection
from recordsmith.schema.feature_stats import FeatureFacts
from recordsmith.schema.schema import Schema
from recordsmith.text import dimensions, redacted, to_bytes

_TYPES = {"bytes": "tf.string", "float": "tf.float32", "int64": "tf.int64", "unset": "tf.float32"}

_READER = """\
import tensorflow as tf

# For each split: its files, and how each is compressed.
FILES = {{
{files}}}
{specs}

def parse(serialized):
{parsing}


def load(split):
    paths, compressions = map(list, zip(*FILES[split]))
    files = tf.data.Dataset.from_tensor_slices((paths, compressions))
    records = files.flat_map(tf.data.TFRecordDataset)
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
    return _READER.format(
        files=files,
        specs=_specs(inspection),
        parsing="\n".join(f"    {line}" for line in _parsing(inspection)),
        first="train" if "train" in by_split else next(iter(by_split)),
    )


def _fixed_count(facts: FeatureFacts, records: int) -> int | None:
    is_fixed = facts.kinds[facts.kind] == records and facts.counts.least == facts.counts.most > 0
    return int(facts.counts.most) if is_fixed else None


def _specs(inspection: Inspection) -> str:
    table, records = inspection._table, inspection._table.payloads.total()
    if inspection._schema.payload == "other":
        return ""
    rows = []
    for name, facts in sorted(table.features.items()):
        count, kind = _fixed_count(facts, records), _TYPES[facts.kind]
        spec = (
            f"FixedLenFeature({[count] if count > 1 else []}, {kind})"
            if count
            else f"VarLenFeature({kind})"
        )
        if name == inspection._schema.label_key and not count and facts.counts.most <= 1:
            absent = "" if facts.kind == "bytes" else -1
            spec = f"FixedLenFeature([], {kind}, default_value={absent!a})"
        rows.append(f"    {name!a}: tf.io.{spec},\n")
    text = f"\nFEATURES = {{\n{''.join(rows)}}}\n"
    if table.feature_lists:
        lists = sorted(table.feature_lists.items())
        rows = [
            f"    {name!a}: tf.io.VarLenFeature({_TYPES[facts.kind]}),\n" for name, facts in lists
        ]
        text += f"\nFEATURE_LISTS = {{\n{''.join(rows)}}}\n"
    return text


def _parsing(inspection: Inspection) -> list[str]:
    schema, table = inspection._schema, inspection._table
    if schema.payload == "other" or not (table.features or table.feature_lists):
        return ["return serialized  # These records hold no features that TensorFlow can parse."]
    if table.feature_lists:
        return ["return tf.io.parse_single_sequence_example(serialized, FEATURES, FEATURE_LISTS)"]
    lines = ["record = tf.io.parse_single_example(serialized, FEATURES)"]
    image = table.features.get(schema.image_key or "")
    records = table.payloads.total()
    if image is None or (
        image.kind == "bytes" and (_fixed_count(image, records) != 1 or not image.lengths.least)
    ):
        return [*lines, "return record"]
    lines += _decoding(inspection, is_sparse=_fixed_count(image, records) is None)
    if schema.label_key:
        return [*lines, f"return image, record[{schema.label_key!a}]"]
    return [*lines, f"return {{**record, {schema.image_key!a}: image}}"]


def _decoding(inspection: Inspection, *, is_sparse: bool) -> list[str]:
    schema = inspection._schema
    value = f"record[{schema.image_key!a}]" + (".values" if is_sparse else "")
    lines = []
    if schema.storage == "base64":
        lines.append(f"text = tf.strings.regex_replace({value}, '[+]', '-')")
        value = "tf.io.decode_base64(tf.strings.regex_replace(text, '/', '_'))"
    if schema.storage == "tensor":
        return [f"image = tf.io.parse_tensor({value}, tf.{schema.dtype})"]
    return lines + (_from_file if schema.holds_files else _from_values)(inspection, value)


def _from_file(inspection: Inspection, value: str) -> list[str]:
    schema, known = inspection._schema, inspection._details["shape"]
    stated = inspection.features.get(schema.channels_key or "", {}).get("range")
    channels = known[2] if known else stated[1] if stated and stated[1] in (1, 3, 4) else 3
    dtype = "uint16" if schema.dtype == "uint16" else "uint8"
    options = f"channels={channels}, dtype=tf.{dtype}, expand_animations=False"
    lines = [f"image = tf.io.decode_image({value}, {options})"]
    return lines + ([f"image = tf.ensure_shape(image, {known})"] if known else [])


def _from_values(inspection: Inspection, value: str) -> list[str]:
    schema, known = inspection._schema, inspection._details["shape"]
    operation = "tf.io.decode_raw" if schema.storage in ("raw", "base64") else "tf.cast"
    line = f"image = {operation}({value}, tf.{schema.dtype or 'uint8'})"
    if schema.knows_pixels:
        return [
            line,
            f"image = tf.reshape(image, {known if known and all(known) else _shape(schema)})",
        ]
    guesses = inspection._details["image"]["could_be"]
    fitting = ", or ".join(f"{dimensions(fit['shape'])} {fit['dtype']}" for fit in guesses)
    remark = [f"# What would fit: {fitting.replace('×', 'x')}."] if fitting else []
    return [line, "# The shape or the type is not stored, so the image stays flat.", *remark]


def _shape(schema: Schema) -> str:
    if schema.shape:
        return str(list(schema.shape))
    if schema.shape_key:
        return f"[record[{schema.shape_key!a}][0], record[{schema.shape_key!a}][1], -1]"
    channels = f"record[{schema.channels_key!a}]" if schema.channels_key else schema.channels
    return f"[record[{schema.height_key!a}], record[{schema.width_key!a}], {channels}]"

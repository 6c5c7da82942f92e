"""Generates the lines of a reader that turn a record's image into a tensor."""

from recordsmith.inspecting.result import Inspection
from recordsmith.options import OpenShape
from recordsmith.schema.guess_shape import ShapeGuess
from recordsmith.schema.schema import ImageField


def image_lines(inspection: Inspection, field: ImageField, value: str) -> list[str]:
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
    reader = {"tensor": "tf.io.parse_tensor"}.get(field.storage, "tf.io.decode_raw")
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

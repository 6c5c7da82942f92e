"""A record's values, short enough to show."""

import math
from typing import Any

from recordsmith.dataset.reading import Place
from recordsmith.images.identify import picture_format
from recordsmith.text import Json, redacted, shortened
from recordsmith.tfrecord.columns import Row, parse_block
from recordsmith.tfrecord.scanner import Block

VALUES_SHOWN = 8


def sample_json(place: Place, block: Block) -> Json:
    """Of a block of one record."""
    (columns,) = parse_block(block)
    size = block.ends[0] - block.starts[0]
    sample = {"file": redacted(place.file.path), "record": place.record, "bytes": size}
    if columns.payload == "other":
        return sample | {"features": None, "content": _shown_bytes(block.payload(0))}
    shown = {key: _shown(columns.rows(key, kind)[0]) for key, kind in sorted(columns.kinds.items())}
    steps = {name: len(steps) for name, steps in sorted(columns.feature_lists.items())}
    return sample | {"features": shown} | ({"steps": steps} if steps else {})


def _shown(row: Row) -> Any:
    """A lone value as itself; of a long list, the beginning."""
    values = [_shown_value(value) for value in row[:VALUES_SHOWN]]
    if len(row) > VALUES_SHOWN:
        return [*values, f"… {len(row):,} values"]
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

"""Speeds up lookups of single records, most of which repeat an earlier label and form."""

from collections.abc import Sequence

from recordsmith.schema.schema import ImageField
from recordsmith.tfrecord.scanner import Block
from recordsmith.tfrecord.templates import cut_records


def outline(block: Block, keys: Sequence[str], field: ImageField) -> tuple[object, bytes]:
    """Return a key for all that decides how a block's one record is read, and its image.

    `keys` are the schema's `describing_keys`. Records with equal outlines have the same label, form
    and faults. The outline is None where the record is not that simple.
    """
    ((signature, (_, (values,))),) = cut_records(block).items()
    is_plain = field.storage in ("raw", "encoded")
    if not (signature and is_plain and signature.kinds.get(field.key) == "bytes"):
        return None, b""
    cells = signature.constants | dict(zip(signature.varying, values, strict=True))
    content = cells[field.key]
    size = 0 if field.holds_files else len(content)
    key = signature, size, *map(cells.get, keys)
    return key, bytes(content) if field.holds_files else content

"""The classes that boxes name, and the boxes or the mask of a record that is shown."""

from collections.abc import Mapping

from recordsmith.schema.boxes import Boxes, read_boxes
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.masks import Mask, decode_mask
from recordsmith.schema.schema import BoxesField
from recordsmith.schema.stored import IGNORED
from recordsmith.schema.targets import Target
from recordsmith.text import Json
from recordsmith.tfrecord.columns import parse_block
from recordsmith.tfrecord.scanner import Block


def stated_classes(block: Block, field: BoxesField) -> dict[int, str]:
    """Those whose boxes have both a label and a name."""
    found = (boxes for columns in parse_block(block) for boxes in read_boxes(columns, field))
    readable = (boxes for boxes in found if isinstance(boxes, Boxes))
    return {label: name for boxes in readable for label, name in boxes.class_names.items()}


def annotation_json(
    target: Target | RecordFault, classes: Mapping[int, str], max_pixels: int
) -> Json:
    """Raises the fault of one that cannot be read."""
    match target:
        case RecordFault():
            raise target
        case Boxes():
            return {"boxes": _boxes(target, classes)}
        case Mask():
            return {"mask": _mask(target, classes, max_pixels)}
        case _:
            return {}


def _boxes(boxes: Boxes, classes: Mapping[int, str]) -> list[Json]:
    numbers, rows = ClassTable(classes).numbers(()), []
    for place, (stored, corners) in enumerate(zip(boxes.classes, boxes.corners, strict=True)):
        stated = boxes.names[place] if boxes.names else None
        rows.append(
            {
                "label": numbers.get(stored) if isinstance(stored, str) else stored,
                "name": stored if isinstance(stored, str) else classes.get(stored, stated),
                "box": [float(f"{side:.7g}") for side in corners],
            }
        )
    return rows


def _mask(mask: Mask, classes: Mapping[int, str], max_pixels: int) -> Json:
    from recordsmith.images.runs import Runs  # Only this needs NumPy.

    values = decode_mask(mask, max_pixels)
    pixels = Runs.of(values).pixels()
    ignored = 0 if IGNORED in classes else pixels.pop(IGNORED, 0)
    rows = [{"label": n, "name": classes.get(n), "pixels": count} for n, count in pixels.items()]
    return {"shape": list(values.shape), "classes": rows, "ignored": ignored}

"""Checks the boxes of a dry run as the pack would, from the headers of the images alone."""

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.images.geometry import Transform
from recordsmith.images.pipeline import transform_of
from recordsmith.images.types import BadImage
from recordsmith.packing.plan import Plan
from recordsmith.packing.skipping import check_faults
from recordsmith.packing.writing.batch import ItemBatch
from recordsmith.packing.writing.boxes import move_boxes, stated_boxes
from recordsmith.packing.writing.stats import EncodeStats
from recordsmith.text import from_bytes
from recordsmith.workers import Pool, TaskContext

_TASK_ITEMS = 256


def check_boxes(plan: Plan, pool: Pool) -> None:
    numbers, total = plan.all_items.numbers, EncodeStats(skipped=[*plan.source.rejected])
    chunks = [numbers[n : n + _TASK_ITEMS] for n in range(0, len(numbers), _TASK_ITEMS)]
    for stats in pool.run(_checked, map(plan.all_items.take, chunks), len(chunks)):
        total.add(stats)
    total.skipped.sort()
    check_faults(plan, total, "the pack would stop")


def _checked(batch: ItemBatch, context: TaskContext) -> EncodeStats:
    assert batch.objects
    stats, names = EncodeStats(), map(from_bytes, batch.items.sources())
    boxes = stated_boxes(batch.objects, batch.features)
    images = zip(names, boxes, batch.items.headers(), strict=True)
    for number, (name, stated, header) in enumerate(images):
        if header is None:  # Only decoding can tell whether it is a bad image.
            stats.boxes += len(stated.boxes)
            continue
        size = header.height, header.width
        transform = transform_of(size, header.orientation, batch.encode_settings.image)
        if stated.size == size[::-1] != transform.upright:
            # A PNG's orientation can follow its pixels, beyond the bytes that give its header.
            transform = _decoded_transform(batch, number) or transform
        try:
            stats.add_annotation(name, move_boxes(stated, transform).outcome(b""))
        except BadImage as error:
            stats.skipped.append(Skipped(name, str(error)))
    return stats


def _decoded_transform(batch: ItemBatch, number: int) -> Transform | None:
    settings = batch.encode_settings
    _, (image,) = batch.items.take(np.array([number])).encoded(settings.image, settings.max_pixels)
    return None if isinstance(image, BadImage) else image.transform

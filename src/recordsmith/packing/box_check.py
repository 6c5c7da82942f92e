"""Checks the boxes of a dry run as the pack would, from the headers of the images alone."""

from recordsmith.dataset.manifest import Skipped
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
    for name, stated, header in zip(names, boxes, batch.items.headers(), strict=True):
        if header is None:  # Only decoding can tell whether it is a bad image.
            stats.boxes += len(stated.boxes)
            continue
        size = header.height, header.width
        transform = transform_of(size, header.orientation, batch.encode_settings.image)
        try:
            stats.add_annotation(name, move_boxes(stated, transform).outcome(b""))
        except BadImage as error:
            stats.skipped.append(Skipped(name, str(error)))
    return stats

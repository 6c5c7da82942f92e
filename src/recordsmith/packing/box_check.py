"""Checks the boxes of a dry run as the pack would, and decodes only images that seem at fault."""

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.images.pipeline import transform_of
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import BadImage, Header
from recordsmith.packing.plan import Plan
from recordsmith.packing.prescan import chunks_of
from recordsmith.packing.writing.batch import ItemBatch
from recordsmith.packing.writing.boxes import MovedBoxes, StatedBoxes, move_boxes, stated_boxes
from recordsmith.packing.writing.stats import EncodeStats
from recordsmith.text import from_bytes
from recordsmith.workers import Pool, TaskContext

_TASK_ITEMS = 256


def checked_shards(plan: Plan, pool: Pool) -> list[EncodeStats]:
    """Return what would become of each shard's images and boxes."""
    chunks = [
        (place, numbers)
        for place, shard in enumerate(plan.shards)
        for numbers in chunks_of(np.sort(shard.numbers), _TASK_ITEMS)  # Source order reads faster.
    ]
    batches = (plan.all_items.take(numbers) for _, numbers in chunks)
    totals = [EncodeStats() for _ in plan.shards]
    for (place, _), stats in zip(chunks, pool.run(_checked, batches, len(chunks)), strict=True):
        totals[place].add(stats)
    return totals


def _checked(batch: ItemBatch, context: TaskContext) -> EncodeStats:
    assert batch.objects
    stats, names = EncodeStats(), map(from_bytes, batch.items.sources())
    boxes = stated_boxes(batch.objects, batch.features)
    images = zip(names, boxes, batch.items.headers(), strict=True)
    for number, (name, stated, header) in enumerate(images):
        moved = header and _moved_by_header(stated, header, batch.encode_settings.image)
        if not moved:
            context.advance(0)  # Decoding is slow, so see first whether the job has been stopped.
        try:
            # The image itself may be damaged, or have its orientation after its pixels.
            moved = moved or _moved_by_decoding(stated, batch, number)
        except BadImage as error:
            stats.skipped.append(Skipped(name, str(error)))
            continue
        stats.records += 1
        stats.add_annotation(name, moved.outcome(b""))
    return stats


def _moved_by_header(
    stated: StatedBoxes, header: Header, settings: ImageSettings
) -> MovedBoxes | None:
    """Return the moved boxes, or None if any does not suit an image with this header."""
    transform = transform_of((header.height, header.width), header.orientation, settings)
    try:
        moved = move_boxes(stated, transform)
    except BadImage:
        return None
    return None if moved.bad_boxes else moved


def _moved_by_decoding(stated: StatedBoxes, batch: ItemBatch, number: int) -> MovedBoxes:
    settings = batch.encode_settings
    _, (image,) = batch.items.take(np.array([number])).encoded(settings.image, settings.max_pixels)
    if isinstance(image, BadImage):
        raise image
    return move_boxes(stated, image.transform)

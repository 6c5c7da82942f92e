"""Finds what earlier runs of a pack have done, and whether it still holds."""

import os
from collections.abc import Iterable
from functools import partial
from itertools import compress

import numpy as np

from recordsmith import storage
from recordsmith.dataset.manifest import EXCLUDED, Manifest, Skipped
from recordsmith.output.staged import RECEIPT_SUFFIX
from recordsmith.output.staging import Staging
from recordsmith.packing.plan import Plan
from recordsmith.packing.prescan import content_sum
from recordsmith.packing.writing.batch import ItemBatch
from recordsmith.packing.writing.encoding import encode_batch
from recordsmith.packing.writing.shard import Receipt
from recordsmith.text import listed
from recordsmith.workers import Pool, TaskContext


def finished_shards(plan: Plan, staging: Staging, scratch: str) -> dict[str, Receipt]:
    """Return the receipts by the shards' names, and delete all other old work."""
    shards = plan.shards if staging.has_receipts() else []
    wanted = {plan.task(s, staging.folder).id + RECEIPT_SUFFIX: s.name for s in shards}
    names = sorted(wanted.keys() & staging.names()) if wanted else []
    read = storage.store_for(staging.folder).each(partial(_sound_receipt, staging), names)
    receipts = {name: receipt for name, receipt in zip(names, read, strict=True) if receipt}
    files = [file.name for receipt in receipts.values() for file in receipt.files]
    # In a store, copies of scratch files lie here for a cluster's workers.
    own = [name for name in staging.names() if name.startswith(os.path.basename(scratch))]
    staging.keep_only([*receipts, *files, *own])
    return {wanted[name]: receipt for name, receipt in receipts.items()}


def _sound_receipt(staging: Staging, name: str) -> Receipt | None:
    """Return a shard's receipt if its files are all still as they were written, or else None."""
    try:
        receipt = Receipt.from_bytes(storage.read(staging.path(name)))
        return receipt if all(map(staging.holds, receipt.files)) else None
    except (ValueError, TypeError, KeyError):
        return None


def difference_from(old: Manifest, plan: Plan, pool: Pool) -> str | None:
    """Say how the dataset at the output differs from the planned one, as in "other classes"."""
    if changed := _changed_options(old, plan):
        return f"other options ({listed(changed)})"
    if changes := _excluded(old.left_out) ^ _excluded(plan.source.left_out):
        return f"other exclusions ({listed(sorted(changes), 3)})"
    if names := _no_longer_skipped(plan, old, pool):
        return f"other images: it skipped {listed(names, 3)}, which can now be packed"
    if old.classes != plan.source.classes:
        return "other classes"
    if old.schema != plan.schema:
        return "other features"
    contents = 0 if plan.is_copy else content_sum(pool, plan.source.items)
    if plan.source_digest(contents) != old.source_digest:
        return "other images or groups" if plan.options.grouping else "other images"
    return None


def _excluded(left_out: Iterable[Skipped]) -> set[str]:
    return {name for name, reason in left_out if reason == EXCLUDED}


def _changed_options(old: Manifest, plan: Plan) -> list[str]:
    before = {**(old.settings.to_json() if old.settings else {}), **old.arrangement}
    before.update(schema=old.schema.preset, compression=old.compression, extension=old.extension)
    options, extension = plan.options, plan.output.extension
    now = {**({} if plan.is_copy else plan.image_settings.to_json()), **options.arrangement()}
    now.update(schema=options.schema, compression=plan.compression, extension=extension)
    # A manifest may lack an option that was not given.
    changed = (key for key in now | before if (now.get(key) or None) != (before.get(key) or None))
    return [key.replace("_", "-") for key in changed]


def _no_longer_skipped(plan: Plan, old: Manifest, pool: Pool) -> list[str]:
    """Return the images that the old dataset left out and this plan would pack.

    A manifest does not record limits such as --max-pixels, so the images are tried again.
    """
    # A table that names a file twice has it once among the rejected, and once in a shard.
    source = plan.source
    skipped = {name for name, _ in set(old.skipped) - set(source.rejected)}
    if not skipped:
        return []
    suspects = [(number, name) for number, name in enumerate(source.names()) if name in skipped]
    singles = (plan.all_items.take(np.array([number])) for number, _ in suspects)
    verdicts = pool.run(_can_be_packed, singles, len(suspects))
    return [name for _, name in compress(suspects, verdicts)]


def _can_be_packed(single: ItemBatch, context: TaskContext) -> bool:
    return encode_batch(single).stats.records == 1

"""The shards that earlier runs of a pack have finished."""

import os
from functools import partial

from recordsmith import storage
from recordsmith.output.staged import RECEIPT_SUFFIX
from recordsmith.output.staging import Staging
from recordsmith.packing.plan import Plan
from recordsmith.packing.shard import Receipt


def finished_shards(plan: Plan, staging: Staging, scratch: str) -> dict[str, Receipt]:
    """By the shards' names. All other old work is deleted."""
    shards = plan.shards if staging.has_receipts() else []
    wanted = {plan.task(s, staging.folder).id + RECEIPT_SUFFIX: s.name for s in shards}
    names = sorted(wanted.keys() & staging.names()) if wanted else []
    read = storage.store_for(staging.folder).each(partial(_sound_receipt, staging), names)
    receipts = {name: receipt for name, receipt in zip(names, read, strict=True) if receipt}
    files = [file.name for receipt in receipts.values() for file in receipt[:2] if file]
    staging.keep_only([*receipts, *files, os.path.basename(scratch)])
    return {wanted[name]: receipt for name, receipt in receipts.items()}


def _sound_receipt(staging: Staging, name: str) -> Receipt | None:
    """None unless its files are all still as they were written."""
    try:
        receipt = Receipt.from_bytes(storage.read(staging.path(name)))
        return receipt if all(map(staging.holds, filter(None, receipt[:2]))) else None
    except (ValueError, TypeError, KeyError):
        return None

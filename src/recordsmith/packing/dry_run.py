"""Tells what a pack would give, and shows how it reads the source, without writing anything."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.folder import Folder
from recordsmith.dataset.manifest import Manifest
from recordsmith.options import REGRESSION
from recordsmith.output.staged import Staged
from recordsmith.packing.plan import Plan
from recordsmith.packing.plan_warnings import replacement_warnings
from recordsmith.packing.result import PackResult
from recordsmith.packing.skipping import check_faults
from recordsmith.packing.summary import manifest_of, result_of, total_stats
from recordsmith.packing.writing.shard import Receipt
from recordsmith.packing.writing.stats import EncodeStats
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import listed
from recordsmith.workers import Pool

_EXAMPLES = 3


def forecast(plan: Plan, pool: Pool) -> PackResult:
    result, output = _expected_result(plan, _expected_receipts(plan, pool)), plan.output
    old = Folder(output.folder).manifests.get(output.stem) if plan.options.overwrite else None
    warnings = replacement_warnings(plan, old if isinstance(old, Manifest) else None)
    return replace(result, warnings=(*result.warnings, *warnings), _preview=_preview(plan))


def _expected_receipts(plan: Plan, pool: Pool) -> list[Receipt]:
    """Return a receipt for each shard, or raise if boxes or their images would stop the pack."""
    if not plan.source.objects or plan.is_copy:
        return _receipts(plan, [EncodeStats(len(shard.numbers)) for shard in plan.shards])
    from recordsmith.packing.box_check import checked_shards

    receipts = _receipts(plan, checked_shards(plan, pool))
    check_faults(plan, total_stats(plan, receipts), "the pack would stop")
    return receipts


def _receipts(plan: Plan, stats: list[EncodeStats]) -> list[Receipt]:
    extremes = [(1, 1, plan.image_settings.channels)] * 2  # The result gets the true shape.
    return [
        Receipt(Staged("", plan.expected_bytes(shard), ""), None, replace(one, extremes=extremes))
        for shard, one in zip(plan.shards, stats, strict=True)
    ]


def _expected_result(plan: Plan, receipts: list[Receipt]) -> PackResult:
    """Return the result as far as it is known without packing."""
    items, settings = plan.source.items, plan.image_settings
    size = settings.target_size(*items.shape[:2]) if items.shape else settings.size
    height, width = size or (None, None)
    manifest = manifest_of(plan, receipts)
    if manifest.settings:
        manifest = replace(manifest, shape=(height, width, settings.channels))
    return result_of(plan, manifest, "dry-run")


class Preview(NamedTuple):
    provenance: tuple[tuple[str, str], ...]
    counts: dict[str, Counter[int]]
    """For each split, this counts the images or boxes of each label."""
    examples: list[tuple[str, str, str]]
    """Each has an image's split, its name and its target."""


def _preview(plan: Plan) -> Preview:
    source, splits = plan.source, plan.splits
    counts = {split: Counter(_labels(source, numbers)) for split, numbers in splits.items()}
    examples = [row for split in splits for row in _examples(source, split, splits[split])]
    return Preview(source.provenance, {} if source.task == REGRESSION else counts, examples)


def _labels(source: Source, numbers: Numbers) -> list[int]:
    values = source.labels[numbers] if source.target is None else source.target.take(numbers).values
    return [*values.tolist()]


def _examples(source: Source, split: str, numbers: Numbers) -> Iterator[tuple[str, str, str]]:
    """Yield images from all over a split, which are likely of different classes."""
    places = np.linspace(0, len(numbers) - 1, min(_EXAMPLES, len(numbers))).astype(int)
    chosen = np.sort(numbers)[places]
    for place, name in enumerate(source.names(chosen)):
        values = _labels(source, chosen[place : place + 1])
        if source.labels[chosen[place]] < 0:
            yield split, name, "no label"
        elif source.task == REGRESSION:
            yield split, name, listed((f"{value:g}" for value in values), 6)
        else:
            yield split, name, listed((source.classes.get(n, n) for n in values), 6) or "none"

"""The manifest and the result of a pack, from its plan and its receipts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from recordsmith.dataset.manifest import Manifest, Shard, Split
from recordsmith.images.pipeline import ENLARGED
from recordsmith.output.staged import Staged
from recordsmith.packing import tfds
from recordsmith.packing.plan import Plan
from recordsmith.packing.plan_warnings import plan_warnings, saving_space
from recordsmith.packing.result import ClassName, PackedSplit, PackResult
from recordsmith.packing.splitting.groups import grouping_hint
from recordsmith.packing.writing.shard import Receipt
from recordsmith.packing.writing.stats import EncodeStats
from recordsmith.text import dimensions, listed

_MANY_TIMES = 4


def total_stats(plan: Plan, receipts: Sequence[Receipt]) -> EncodeStats:
    total = EncodeStats(skipped=list(plan.source.rejected))
    for receipt in receipts:
        total.add(receipt.stats)
    total.skipped.sort()
    assert total.records + len(total.skipped) == plan.wanted
    return total


def sidecar_names(plan: Plan) -> tuple[str, ...]:
    indexes = [plan.output.index_name(s.name) for s in plan.shards if plan.options.dali_index]
    label_map = [plan.output.label_map_name] if plan.has_label_map else []
    return (
        *indexes,
        *label_map,
        *(tfds.file_names(plan.encode_settings.schema) if plan.options.tfds else ()),
    )


def manifest_of(plan: Plan, receipts: Sequence[Receipt]) -> Manifest:
    total = total_stats(plan, receipts)
    shards: dict[str, list[Shard]] = {split: [] for split in plan.splits}
    for planned, (staged, _, stats) in zip(plan.shards, receipts, strict=True):
        shards[planned.split].append(Shard(planned.name, stats.records, *staged[1:]))
    is_copy, shape = plan.encode_settings.is_copy, zip(*total.extremes, strict=True)
    height, width, channels = [None] * 3 if is_copy else (a if a == b else None for a, b in shape)
    return Manifest(
        classes=plan.source.classes,
        splits={name: Split(tuple(rows), plan.is_labelled(name)) for name, rows in shards.items()},
        extension=plan.output.extension,
        compression=plan.compression,
        settings=None if is_copy else plan.encode_settings.settings,
        schema=plan.encode_settings.schema,
        shape=(height, width, channels),
        arrangement=plan.options.arrangement(),
        source_format=plan.source.format,
        source_digest=plan.source_digest(total.content_sum),
        conversions={k: n for k, n in sorted(total.conversions.items()) if k != ENLARGED},
        skipped=tuple(total.skipped),
        left_out=tuple(sorted(plan.source.left_out)),
        bad_boxes=tuple(sorted(total.bad_boxes)),
        left_out_counts=plan.source.left_out_counts,
        sidecars=sidecar_names(plan),
    )


def forecast(plan: Plan) -> PackResult:
    """The result as far as it is known without packing."""
    shape = (1, 1, plan.encode_settings.settings.channels)
    receipts = [
        Receipt(
            Staged("", plan.expected_bytes(s), ""),
            None,
            EncodeStats(len(s.numbers), extremes=[shape]),
        )
        for s in plan.shards
    ]
    items, settings = plan.source.items, plan.encode_settings.settings
    size = settings.target_size(*items.shape[:2]) if items.shape else settings.size
    height, width = size or (None, None)
    manifest = manifest_of(plan, receipts)
    if manifest.settings:
        manifest = replace(manifest, shape=(height, width, settings.channels))
    return result_of(plan, manifest, "dry-run")


def result_of(
    plan: Plan,
    manifest: Manifest,
    status: Literal["written", "unchanged", "dry-run"],
    receipts: Sequence[Receipt] = (),
) -> PackResult:
    source, output = plan.source, plan.output
    size = sum(shard.size for shard in manifest.shards)
    enlarged = sum(receipt.stats.conversions[ENLARGED] for receipt in receipts)
    remarks = {"source": source.detail, "format": _format(plan)}
    remarks["groups"] = plan.groups.described() if plan.groups else ""
    remarks["targets"] = listed(source.target_names, 10)
    remarks["kept"] = listed((f"{key} ({one.kind})" for key, one in source.features.items()), 20)
    remarks["dropped"] = listed(source.dropped_columns, 20)
    if hint := grouping_hint(source, plan.splits, plan.options):
        remarks["group hint"] = hint
    boxes = sum(receipt.stats.boxes for receipt in receipts)
    remarks["boxes"] = f"{boxes:,}" if source.objects and receipts else ""
    remarks["like"] = plan.update.remark if plan.update else ""
    if not manifest.settings:
        remarks["copied"] = "whole, with their own features"
    elif None in manifest.shape and receipts:
        least, most = map(dimensions, total_stats(plan, receipts).extremes)
        remarks["shape"] = f"mixed, from {least} to {most}"
    if None in manifest.shape and manifest.settings and status != "dry-run":
        how = (
            "give --size 224 in place of --shorter-side"
            if plan.options.shorter_side
            else "add --size 224"
        )
        remarks["shape hint"] = f"The shapes differ. To batch them as they are, {how}."
    is_files = source.items.shape is None and not source.records
    if size > _MANY_TIMES * source.input_bytes and is_files and plan.options.encoding == "raw":
        times = f"Raw pixels take {size / source.input_bytes:,.0f} times the space of the input."
        remarks["size hint"] = f"{times} {saving_space(plan)}".rstrip()
    return PackResult(
        status=status,
        records=manifest.records,
        classes=tuple(ClassName(*row) for row in manifest.classes.items()),
        splits={
            name: PackedSplit(split.records, tuple(output.path(s.name) for s in split.shards))
            for name, split in manifest.splits.items()
        },
        skipped=manifest.skipped,
        task=source.task,
        left_out=dict(Counter(reason for _, reason in manifest.left_out))
        | manifest.left_out_counts,
        manifest=output.path(output.manifest_name),
        source_format=source.format,
        shape=manifest.shape,
        input_bytes=source.input_bytes,
        output_bytes=size,
        conversions=manifest.conversions | ({ENLARGED: enlarged} if enlarged else {}),
        passed_over=source.passed_over,
        warnings=tuple(plan_warnings(plan)),
        _remarks=remarks,
    )


def _format(plan: Plan) -> str:
    settings = plan.encode_settings.settings
    compression = "" if plan.compression == "none" else f", {plan.compression}"
    return f"{settings.dtype}, {settings.encoding}{compression}"

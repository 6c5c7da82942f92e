"""Builds the manifest and the result of a pack from its plan and its receipts."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from recordsmith.dataset.manifest import Manifest, Shard, Split
from recordsmith.options import OpenShape, Shape
from recordsmith.output.existing import tfds_names
from recordsmith.packing.plan import Plan
from recordsmith.packing.plan_warnings import plan_warnings
from recordsmith.packing.result import ClassName, PackedSplit, PackResult
from recordsmith.packing.writing.shard import Receipt
from recordsmith.packing.writing.stats import EncodeStats
from recordsmith.text import dimensions, listed, redacted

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
    tfds = tfds_names(plan.schema) if plan.options.tfds else []
    return *indexes, *label_map, *tfds


def manifest_of(plan: Plan, receipts: Sequence[Receipt]) -> Manifest:
    total = total_stats(plan, receipts)
    shards: dict[str, list[Shard]] = {split: [] for split in plan.splits}
    for planned, receipt in zip(plan.shards, receipts, strict=True):
        file, records = receipt.shard, receipt.stats.records
        shards[planned.split].append(Shard(planned.name, records, file.size, file.sha256))
    return Manifest(
        classes=plan.source.classes,
        splits={name: Split(tuple(rows), plan.is_labelled(name)) for name, rows in shards.items()},
        extension=plan.output.extension,
        compression=plan.compression,
        settings=None if plan.is_copy else plan.image_settings,
        schema=plan.schema,
        shape=(None, None, None) if plan.is_copy else _common_shape(*total.extremes),
        arrangement=plan.options.arrangement(),
        source_format=plan.source.format,
        source_digest=plan.source_digest(total.content_sum),
        conversions=dict(sorted(total.conversions.items())),
        skipped=tuple(total.skipped),
        left_out=tuple(sorted(plan.source.left_out)),
        bad_boxes=tuple(sorted(total.bad_boxes)),
        left_out_counts=plan.source.left_out_counts,
        sidecars=sidecar_names(plan),
        exclusions=plan.division.exclusions,
        groups=plan.division.group_digests,
        legend=plan.legend,
    )


def _common_shape(least: Shape, most: Shape) -> OpenShape:
    height, width, channels = (a if a == b else None for a, b in zip(least, most, strict=True))
    return height, width, channels


def result_of(
    plan: Plan,
    manifest: Manifest,
    status: Literal["written", "unchanged", "dry-run"],
    receipts: Sequence[Receipt] = (),
) -> PackResult:
    source, output = plan.source, plan.output
    size = sum(shard.size for shard in manifest.shards)
    left_out = Counter(reason for _, reason in manifest.left_out)
    remarks = _remarks(plan, manifest, receipts)
    hints = {
        "group hint": _group_hint(plan),
        "shape hint": "" if status == "dry-run" else _shape_hint(plan, manifest),
        "size hint": _size_hint(plan, size),
    }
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
        left_out=dict(left_out) | manifest.left_out_counts,
        manifest=output.path(output.manifest_name),
        source_format=source.format,
        shape=manifest.shape,
        input_bytes=source.input_bytes,
        output_bytes=size,
        conversions=manifest.conversions,
        passed_over=source.passed_over,
        warnings=tuple(plan_warnings(plan)),
        _remarks=remarks | {key: hint for key, hint in hints.items() if hint},
    )


def _remarks(plan: Plan, manifest: Manifest, receipts: Sequence[Receipt]) -> dict[str, str]:
    source, settings = plan.source, plan.image_settings
    compression = "" if plan.compression == "none" else f", {plan.compression}"
    boxes = sum(receipt.stats.boxes for receipt in receipts)
    groups, changes = plan.division.groups, plan.division.changes
    is_by_lock = plan.lock and plan.lock.ledger
    remarks = {
        "source": source.detail,
        "format": f"{settings.dtype}, {settings.encoding}{compression}",
        "groups": groups.described() if groups else "",
        "targets": listed(source.target_names, 10),
        "kept": listed((f"{key} ({one.kind})" for key, one in source.features.items()), 20),
        "dropped": listed(source.dropped_columns, 20),
        "boxes": f"{boxes:,}" if source.objects and receipts else "",
        "like": changes.remark if changes and not is_by_lock else "",
        "lock": _lock_remark(plan),
    }
    if not manifest.settings:
        remarks["copied"] = "whole, with their own features"
    elif None in manifest.shape and receipts:
        least, most = map(dimensions, total_stats(plan, receipts).extremes)
        remarks["shape"] = f"mixed, from {least} to {most}"
    return remarks


def _lock_remark(plan: Plan) -> str:
    lock, changes = plan.lock, plan.division.changes
    if lock is None:
        return ""
    return f"{redacted(lock.path)}: {changes.remark if changes and lock.ledger else 'new'}"


def _group_hint(plan: Plan) -> str:
    if plan.options.grouping or not plan.options.new_splits:
        return ""
    instead = " in place of --split-by order" * (plan.options.split_by == "order")
    return (
        "Look-alikes and other related images may lie in different splits. To keep them "
        f"together, use --group-similar, --group-column or --group-pattern{instead}."
    )


def _shape_hint(plan: Plan, manifest: Manifest) -> str:
    if None not in manifest.shape or not manifest.settings:
        return ""
    instead = "give --size 224 in place of --shorter-side"
    how = instead if plan.options.shorter_side else "add --size 224"
    return f"The shapes differ. To batch them as they are, {how}."


def _size_hint(plan: Plan, size: int) -> str:
    source = plan.source
    is_files = source.items.shape is None and not source.records
    if not (
        size > _MANY_TIMES * source.input_bytes and is_files and plan.options.encoding == "raw"
    ):
        return ""
    times = f"Raw pixels take {size / source.input_bytes:,.0f} times the space of the input."
    return f"{times} {saving_space(plan)}".rstrip()


def saving_space(plan: Plan) -> str:
    """Return advice on an option that shrinks raw pixels and suits the other options, or ''."""
    settings, options = plan.image_settings, plan.options
    if settings.encoding != "raw" or plan.is_copy:
        return ""
    if settings.dtype == "float32" or settings.channels not in (1, 3, 4):
        can_compress = plan.compression == "none" and not options.dali_index and not options.tfds
        return "--compression gzip makes them smaller, and loses nothing." if can_compress else ""
    if settings.dtype == "uint16" or settings.channels == 4 or settings.stack_channels:
        return "--encoding png makes them smaller, and loses nothing."
    if (
        settings.size
        or settings.shorter_side
        or options.transpose
        or str(options.channels) != "auto"
        or plan.source.items.shape
    ):
        return "--encoding jpeg makes them far smaller, and --encoding png loses nothing."
    return "--encoding original keeps the files' own bytes."

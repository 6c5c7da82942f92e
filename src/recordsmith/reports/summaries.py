"""Renders what `pack`, `unpack` and `repair` print when they are done."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from recordsmith.options import ANNOTATED_TASKS, CLASSIFICATION, DETECTION
from recordsmith.reports.layout import as_text, filled_rows, section, table
from recordsmith.text import byte_size, classes_line, counted, dimensions, redacted

if TYPE_CHECKING:
    from recordsmith.packing.result import PackResult
    from recordsmith.repairing.job import RepairResult
    from recordsmith.unpacking.job import UnpackResult

_LISTED = 20


def pack_title(result: "PackResult") -> str:
    records = counted(result.records, "record")
    shards = counted(sum(len(split.shards) for split in result.splits.values()), "shard")
    return {
        "written": f"Packed {records} into {shards}",
        "unchanged": f"Already complete and up to date: {records} in {shards}",
        "dry-run": f"Would pack {records} into {shards}; nothing was written",
    }[result.status]


def pack_facts(result: "PackResult") -> list[list[str]]:
    remarks, is_dry = result._remarks, result.status == "dry-run"
    shape = "each image's own" if is_dry and None in result.shape else dimensions(result.shape)
    ratio = result.output_bytes / max(1, result.input_bytes)
    output, source = byte_size(result.output_bytes), byte_size(result.input_bytes)
    size = f"{output}, {ratio:,.2f}× the input's {source}"
    speed = f"{result.seconds:,.1f} s, {result.records / result.seconds:,.0f} images/s"
    resumed = f"kept {counted(result.resumed_shards, 'finished shard')}"
    if "copied" in remarks:
        images = ["copied", remarks["copied"]]
    else:
        images = ["images", f"{remarks.get('shape', shape)}, {remarks['format']}"]
    return filled_rows(
        ["source", remarks["source"]],
        ["task", "" if result.task == CLASSIFICATION else result.task],
        ["classes", classes_line(result.classes)],
        ["targets", remarks["targets"]],
        ["kept columns", remarks["kept"]],
        ["dropped columns", remarks["dropped"]],
        *([name, _split(*split)] for name, split in result.splits.items()),
        ["groups", remarks["groups"]],
        ["boxes", remarks["boxes"]],
        ["like", remarks["like"]],
        ["lock", remarks["lock"]],
        images,
        ["left out", _left_out(result)],
        ["converted", _counts(result.conversions)],
        ["passed over", _counts(result.passed_over)],
        ["size", f"about {size}" if is_dry else size],
        ["resumed", resumed if result.resumed_shards else ""],
        ["speed", speed if result.status == "written" else ""],
        ["manifest", "" if is_dry else redacted(result.manifest)],
    )


def pack_hints(result: "PackResult") -> list[str]:
    remarks = result._remarks
    return [remarks[key] for key in ("shape hint", "size hint", "group hint") if key in remarks]


def packing(result: "PackResult") -> str:
    lines = [pack_title(result), *table(pack_facts(result)), *_preview(result)]
    what = "Bad" if result.status == "dry-run" else "Skipped, and listed in the manifest"
    lines += _first_rows(f"{what}: {counted(len(result.skipped), 'image')}", result.skipped)
    hints = pack_hints(result)
    return as_text([*lines, "", *hints] if hints else lines)


def _preview(result: "PackResult") -> list[str]:
    if result._preview is None:
        return []
    provenance, counts, examples = result._preview
    names = dict(result.classes) or {n: str(n) for n in sorted(set().union(*counts.values()))}
    rows = [
        [f"{label}: {name}", *(f"{some[label]:,}" for some in counts.values())]
        for label, name in names.items()
    ]
    what = "Boxes" if result.task == DETECTION else "Images"
    by_class = table([["", *counts], *rows], range(1, 1 + len(counts))) if rows and counts else []
    return [
        *section("Read as", table(provenance)),
        *section(f"{what} of each class", by_class),
        *section("For example", table(examples)),
    ]


def _split(records: int, shards: Sequence[str]) -> str:
    more = f" and {len(shards) - 1:,} more" if len(shards) > 1 else ""
    return f"{counted(records, 'record')} in {redacted(shards[0])}{more}"


def _left_out(result: "PackResult") -> str:
    count = sum(result.left_out.values())
    found = result.records + len(result.skipped) + count
    return f"{count:,} of the {found:,} images found ({_counts(result.left_out)})" if count else ""


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{what}: {count:,}" for what, count in counts.items())


def _first_rows(title: str, rows: Sequence[Sequence[str]]) -> list[str]:
    return section(title, table(rows[:_LISTED]), len(rows), "; --json lists all")


def unpacking(result: "UnpackResult") -> str:
    title = f"Unpacked {counted(result.records, 'image')} into {redacted(result.folder)}"
    rows = [[name, counted(count, "image")] for name, count in result.splits.items()]
    rows += map(list, result._companions.items())
    return as_text([title, *table(rows), *_how_to_repack(result)])


def _how_to_repack(result: "UnpackResult") -> list[str]:
    if result.warnings:
        files = counted(len(result.warnings), "stored file")
        title = f"{files} could not be read as the record describes, and came out unchanged:"
        return _first_rows(title, [[line] for line in result.warnings])
    if not (command := result._pack_command):
        text = "The images are whole, but pack could not make the same pixels and labels of them."
        return ["", text]
    if lines := [f"  {line}" for line in result._differences]:
        return [*section("Packed again, the records differ:", lines), f"Pack with: {command}"]
    return ["", f"The same pixels and labels come back with: {command}"]


def repairing(result: "RepairResult") -> str:
    lost = f"{'' if result.lost_is_exact else 'at least '}{counted(result.lost, 'record')}"
    shards = counted(len(result.shards), "shard")
    title = f"Copied {counted(result.records, 'intact record')} into {shards}"
    rows = [["lost", lost], ["manifest", redacted(result.manifest)]]
    damage = [
        [
            redacted(loss.file),
            "" if loss.record is None else f"record {loss.record} at offset {loss.offset}",
            loss.reason + (f"; {loss.bytes:,} bytes dropped" if loss.bytes else ""),
        ]
        for loss in result.damage
    ]
    lines = [title, *table(rows), *_first_rows("Damage", damage)]
    if result._task in ANNOTATED_TASKS:
        lines += "", "Any bad box or mask was copied as it is. `recordsmith verify` finds those."
    return as_text(lines)

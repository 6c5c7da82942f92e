"""`repair`: every record whose checksums hold, copied byte for byte into new shards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import DatasetFiles, RecordFile, explain, scanning
from recordsmith.dataset.manifest import Manifest, Shard, Split
from recordsmith.dataset.naming import Output
from recordsmith.errors import DataError, UsageError, machine_errors
from recordsmith.options import (
    MAX_BYTES,
    PathLike,
    Progress,
    check_whole,
    parse_bytes,
)
from recordsmith.options.keywords import with_keywords
from recordsmith.output.existing import OVERWRITE_ADVICE, find_existing
from recordsmith.output.staged import Staged, stage
from recordsmith.output.staging import staging_for
from recordsmith.text import redacted
from recordsmith.tfrecord.framing import FOOTER_BYTES, HEADER_BYTES
from recordsmith.tfrecord.scanner import Block, Damage
from recordsmith.workers import Context, ProgressCounter, open_pool


@dataclass(frozen=True, kw_only=True)
class RepairOptions:
    overwrite: bool = False
    max_bytes: int | str = MAX_BYTES
    workers: int | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        check_whole("--workers", self.workers)


class Loss(NamedTuple):
    file: str
    reason: str
    record: int | None = None
    offset: int | None = None
    bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class RepairResult:
    records: int
    lost: int
    lost_is_exact: bool
    """Without a manifest, nobody can tell how many records a damaged stretch held."""
    damage: tuple[Loss, ...]
    shards: tuple[str, ...]
    manifest: str

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "damage": [loss._replace(file=redacted(loss.file))._asdict() for loss in self.damage],
            "shards": list(map(redacted, self.shards)),
            "manifest": redacted(self.manifest),
        }


class _Task(NamedTuple):
    file: RecordFile
    folder: str
    compression: str
    max_bytes: int


class _Copy(NamedTuple):
    file: RecordFile
    staged: Staged
    records: int
    damage: list[Loss]
    is_exact: bool
    """Whether each loss is exactly one record."""


@with_keywords(RepairOptions)
def repair(dataset: PathLike, output: PathLike, options: RepairOptions) -> RepairResult:
    """Copy every intact record of `dataset` into new shards. The originals are only read."""
    with machine_errors():
        found, target = discover_one(dataset), Output.parse(output)
        if not found.files:
            found.require_whole()
        _protect_originals(found, target)
        compression = "gzip" if target.is_gzip else "none"
        max_bytes = parse_bytes("--max-bytes", options.max_bytes)
        with staging_for(target) as staging, open_pool(options.workers, processes=False) as pool:
            staging.finish()
            existing = find_existing(target, found.splits, ())
            if not options.overwrite and (existing.manifest or existing.unlisted_files):
                raise DataError(f"{target.location} is in the way", advice=OVERWRITE_ADVICE)
            tasks = [_Task(file, staging.folder, compression, max_bytes) for file in found.files]
            counter = ProgressCounter(options.progress, sum(file.size for file in found.files))
            copies = pool.run(_copy_intact, tasks, len(tasks), counter.advance)
            damage = [loss for copy in copies for loss in copy.damage] + _missing(found, copies)
            if not any(copy.records for copy in copies):
                lines = [f"{loss.file}: {loss.reason}" for loss in damage[:20]]
                raise DataError(f"no record of {found.name} is intact", lines)
            manifest, moves = _arrange(found, target, compression, copies)
            staging.publish(manifest, moves, find_existing(target, manifest.splits, moves).names)

    lost, is_exact = _count_lost(found, copies)
    return RepairResult(
        records=manifest.records,
        lost=lost,
        lost_is_exact=is_exact,
        damage=tuple(damage),
        shards=tuple(map(target.path, moves)),
        manifest=target.path(target.manifest_name),
    )


def _protect_originals(dataset: DatasetFiles, output: Output) -> None:
    target = storage.info(output.folder or ".")
    pattern = output.shard_pattern(dataset.splits)
    paths = [*(file.path for file in dataset.files), *(gap.path for gap in dataset.gaps)]
    for path in filter(None, [*paths, dataset.manifest_path]):
        folder, name = storage.split(path)
        if name == output.manifest_name or pattern.fullmatch(name):
            home = storage.info(folder or ".")
            is_same = target and home and target.stamp and target.stamp == home.stamp
            if is_same or storage.absolute(folder) == storage.absolute(output.folder):
                raise UsageError(
                    f"{output.location} would replace the original {path}",
                    advice="Choose another name or folder; repair never touches the originals.",
                )


def _copy_intact(task: _Task, context: Context) -> _Copy:
    file, counts = task.file, []
    found: list[Damage] = []

    def intact() -> Iterator[bytes]:
        with scanning(file, task.max_bytes) as scanner:
            for item in scanner:
                context.advance(0)
                if isinstance(item, Block):
                    counts.append(len(item.starts))
                    yield item.data[item.starts[0] - HEADER_BYTES : item.ends[-1] + FOOTER_BYTES]
                elif item.kind != "risky":
                    found.append(item)

    staged = stage(task.folder, intact(), task.compression)
    context.advance(file.size)
    losses = [Loss(file.path, explain(file, d), d.record, d.offset, d.lost_bytes) for d in found]
    return _Copy(file, staged, sum(counts), losses, all(d.is_one_record for d in found))


def _missing(dataset: DatasetFiles, copies: Sequence[_Copy]) -> list[Loss]:
    """What only the manifest or the numbering reveals."""
    losses = [
        Loss(
            gap.path,
            gap.message + "; it was not copied" * bool(dataset.manifest and not gap.listed),
        )
        for gap in dataset.gaps
    ]
    for file, _, records, damage, _ in copies:
        if file.listed and records != file.listed.records and not damage:
            reason = f"has {records:,} records; the manifest says {file.listed.records:,}"
            losses.append(Loss(file.path, reason))
        elif file.listed and not damage and storage.sha256(file.path) != file.listed.sha256:
            reason = "is intact and was copied, but it is not the shard that the manifest lists"
            losses.append(Loss(file.path, reason))
    return losses


def _count_lost(dataset: DatasetFiles, copies: Sequence[_Copy]) -> tuple[int, bool]:
    absent = [gap for gap in dataset.gaps if gap.rule == "missing-shard"]
    if dataset.manifest:
        shortfalls = (max(0, c.file.listed.records - c.records) for c in copies if c.file.listed)
        return sum(shortfalls) + sum(gap.listed.records for gap in absent if gap.listed), True
    damage = [loss for copy in copies for loss in copy.damage]
    is_exact = not dataset.gaps and all(copy.is_exact for copy in copies)
    return sum(loss.bytes > 0 for loss in damage) + len(absent), is_exact


def _arrange(
    dataset: DatasetFiles, output: Output, compression: str, copies: Sequence[_Copy]
) -> tuple[Manifest, dict[str, str]]:
    """A new shard for each old one that still has records."""
    by_split = {s: [c for c in copies if c.records and c.file.split == s] for s in dataset.splits}
    by_split = {split: kept for split, kept in by_split.items() if kept}
    old, splits, moves = dataset.manifest, {}, {}
    for split, kept in by_split.items():
        shards = []
        for number, copy in enumerate(kept):
            name = output.shard_name(split if len(by_split) > 1 else None, number, len(kept))
            shards.append(Shard(name, copy.records, copy.staged.size, copy.staged.sha256))
            moves[name] = copy.staged.name
        splits[split] = Split(tuple(shards), old.splits[split].labelled if old else True)
    fresh = Manifest(
        classes=dataset.classes,
        splits=splits,
        extension=output.extension,
        compression=compression,
        settings=None,
    )
    return (replace(fresh, settings=old.settings, shape=old.shape) if old else fresh), moves

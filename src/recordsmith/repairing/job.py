"""Copies every record whose checksums hold, byte for byte, into new shards."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from recordsmith import storage
from recordsmith.dataset.discovery import discover, discover_one
from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.dataset.find_schema import find_schema
from recordsmith.dataset.manifest import Manifest, Shard, Split
from recordsmith.dataset.naming import Output
from recordsmith.dataset.reading import FileReader
from recordsmith.display import Displayed, short_repr
from recordsmith.errors import DataError, machine_errors
from recordsmith.options import DETECTION, PathLike
from recordsmith.options.keywords import with_keywords
from recordsmith.options.shared import CommandOptions, ReadOptions, WorkerOptions
from recordsmith.output.existing import OVERWRITE_ADVICE, find_existing
from recordsmith.output.inputs import Inputs, identity
from recordsmith.output.staged import Staged, stage
from recordsmith.output.staging import Staging, staging_for
from recordsmith.progress import step
from recordsmith.schema.label_map import label_map
from recordsmith.text import Json, counted, redacted
from recordsmith.tfrecord.framing import FOOTER_BYTES, HEADER_BYTES
from recordsmith.workers import Pool, TaskContext, open_pool


@dataclass(frozen=True, kw_only=True)
class RepairOptions(WorkerOptions, CommandOptions):
    overwrite: bool = False


class Loss(NamedTuple):
    file: str
    reason: str
    record: int | None = None
    offset: int | None = None
    bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class RepairResult(Displayed):
    records: int
    lost: int
    lost_is_exact: bool
    """Without a manifest, nobody can tell how many records a damaged stretch held."""
    damage: tuple[Loss, ...]
    shards: tuple[str, ...]
    manifest: str
    _task: str | None = field(default=None, repr=False, compare=False)

    def __repr__(self) -> str:
        lost = f"{'' if self.lost_is_exact else 'at least '}{self.lost:,} lost"
        return short_repr(f"repair {self.manifest}", counted(self.records, "record"), lost)

    def to_json(self) -> Json:
        return {
            "records": self.records,
            "lost": self.lost,
            "lost_is_exact": self.lost_is_exact,
            "damage": [loss._replace(file=redacted(loss.file))._asdict() for loss in self.damage],
            "shards": list(map(redacted, self.shards)),
            "manifest": redacted(self.manifest),
        }


class _Task(NamedTuple):
    file: RecordFile
    folder: str | None
    """With None, the task works out what the copy would be and writes nothing."""
    compression: str
    max_bytes: int


class _Copy(NamedTuple):
    file: RecordFile
    staged: Staged
    records: int
    damage: list[Loss]
    is_exact: bool
    """Each loss is exactly one record."""


@with_keywords(RepairOptions)
def repair(dataset: PathLike, output: PathLike, options: RepairOptions) -> RepairResult:
    """Copy every intact record of `dataset` into new shards. The originals are only read."""
    with machine_errors():
        target = Output.parse(output)
        found = _originals(dataset, target)
        paths = [*(file.path for file in found.files), *(gap.path for gap in found.gaps)]
        inputs = Inputs([*paths, found.manifest_path, *found.label_maps])
        inputs.check_apart_from(target, found.splits)
        task = find_schema(found, ReadOptions(), options.byte_limit).task
        label_map = _kept_label_map(found, task)
        with (
            staging_for(target, inputs) as staging,
            open_pool(options.workers, processes=False) as pool,
        ):
            run = _Run(found, label_map, staging, pool, options)
            copies = run.finish_earlier() or run.write()
        damage = _damage(found, copies)

    manifest, moves = _arrange(found, target, copies)
    lost, is_exact = _count_lost(found, copies)
    return RepairResult(
        records=manifest.records,
        lost=lost,
        lost_is_exact=is_exact,
        damage=tuple(damage),
        shards=tuple(map(target.path, moves)),
        manifest=target.path(target.manifest_name),
        _task=task,
    )


def _originals(dataset: PathLike, output: Output) -> DatasetFiles:
    """Find the dataset to repair, ignoring an interrupted repair in the same folder."""
    unfinished = identity(output.path(output.stem))
    others = [one for one in discover(dataset) if one.files or identity(one.name) != unfinished]
    found = others[0] if len(others) == 1 else discover_one(dataset)
    if not found.files:
        found.require_whole()
    return found


@dataclass(frozen=True)
class _Run:
    dataset: DatasetFiles
    label_map: bytes | None
    staging: Staging
    pool: Pool
    options: RepairOptions

    def finish_earlier(self) -> list[_Copy] | None:
        """Publish an interrupted run's work, and return its copies if it was this repair."""
        if not self.staging.has_journal():
            return None
        # Reading comes first, so that another interruption still leaves the journal.
        copies, output = self._copy(None), self.staging.output
        manifest, moves = self._arrange_with_label_map(copies, None)
        self.staging.finish()
        existing = find_existing(output, manifest.splits, moves)
        is_same = existing.manifest and existing.manifest.to_bytes() == manifest.to_bytes()
        return copies if is_same and existing.is_sound() else None

    def write(self) -> list[_Copy]:
        self._replaced(self.dataset.splits, ())  # To refuse before the long part.
        copies = self._copy(self.staging.folder)
        manifest, moves = self._arrange_with_label_map(copies, self.staging.folder)
        self.staging.publish(manifest, moves, self._replaced(manifest.splits, moves))
        return copies

    def _arrange_with_label_map(
        self, copies: list[_Copy], folder: str | None
    ) -> tuple[Manifest, dict[str, str]]:
        """Return the manifest and the moves, including a label map that is staged in `folder`."""
        manifest, moves = _arrange(self.dataset, self.staging.output, copies)
        if self.label_map is None:
            return manifest, moves
        name = self.staging.output.label_map_name
        staged = stage(folder, [self.label_map])
        return replace(manifest, sidecars=(name,)), moves | {name: staged.name}

    def _replaced(self, splits: Collection[str], names: Collection[str]) -> set[str]:
        output = self.staging.output
        existing = find_existing(output, splits, names)
        if not self.options.overwrite and (existing.manifest or existing.unlisted_files):
            raise DataError(f"{output.location} is in the way", advice=OVERWRITE_ADVICE)
        return existing.names

    def _copy(self, folder: str | None) -> list[_Copy]:
        files, max_bytes = self.dataset.files, self.options.byte_limit
        tasks = [_Task(f, folder, _compression(self.staging.output), max_bytes) for f in files]
        name = "Repairing" if folder else "Checking the earlier repair"
        with step(self.options.progress, name, sum(file.size for file in files)) as advance:
            copies = self.pool.run(_copy_intact, tasks, len(tasks), advance)
        if not any(copy.records for copy in copies):
            lines = [f"{loss.file}: {loss.reason}" for loss in _damage(self.dataset, copies)[:20]]
            raise DataError(f"no record of {self.dataset.name} is intact", lines)
        return copies


def _compression(output: Output) -> str:
    return "gzip" if output.is_gzip else "none"


def _copy_intact(task: _Task, context: TaskContext) -> _Copy:
    file, reader = task.file, FileReader(task.file, task.max_bytes, advance=context.advance)
    runs = (b.data[b.starts[0] - HEADER_BYTES : b.ends[-1] + FOOTER_BYTES] for b in reader.blocks())
    staged = stage(task.folder, runs, task.compression)
    found = [damage for damage in reader.damage if damage.kind != "risky"]
    losses = [Loss(file.path, d.message, d.record, d.offset, d.lost_bytes) for d in found]
    return _Copy(file, staged, reader.records, losses, all(d.is_one_record for d in found))


def _damage(dataset: DatasetFiles, copies: Sequence[_Copy]) -> list[Loss]:
    return [loss for copy in copies for loss in copy.damage] + _missing(dataset, copies)


def _missing(dataset: DatasetFiles, copies: Sequence[_Copy]) -> list[Loss]:
    """Return the losses that only the manifest or the numbering of the shards reveals."""
    losses = []
    for gap in dataset.gaps:
        remark = "; it was not copied" if dataset.manifest and not gap.listed else ""
        losses.append(Loss(gap.path, gap.message + remark))
    for copy in copies:
        file, records = copy.file, copy.records
        if copy.damage or not file.listed:
            continue
        if records != file.listed.records:
            reason = f"has {records:,} records; the manifest says {file.listed.records:,}"
            losses.append(Loss(file.path, reason))
        elif storage.sha256(file.path) != file.listed.sha256:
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
    dataset: DatasetFiles, output: Output, copies: Sequence[_Copy]
) -> tuple[Manifest, dict[str, str]]:
    """Return the manifest and the moves. Each old shard with records left gives a new one."""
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
    return _manifest(dataset, output, splits), moves


def _manifest(dataset: DatasetFiles, output: Output, splits: dict[str, Split]) -> Manifest:
    new: dict[str, Any] = {
        "splits": splits,
        "extension": output.extension,
        "compression": _compression(output),
    }
    if dataset.manifest is None:
        return Manifest(classes=dataset.classes, settings=None, **new)
    # --like needs all that the pack decided. Without the digest, no pack takes the copy as whole.
    return replace(dataset.manifest, source_digest="", sidecars=(), **new)


def _kept_label_map(dataset: DatasetFiles, task: str | None) -> bytes | None:
    """Return the label map for repaired shards, or None if they get none.

    A single original is kept as it is, since it may say more than the classes do.
    """
    originals = {storage.read(path) for path in _label_map_paths(dataset) if storage.info(path)}
    if len(originals) == 1:
        return originals.pop()
    # A label map cannot hold TFDS's classes, which count from 0.
    fits = dataset.classes and dataset.classes.get(0, "background") == "background"
    return label_map(dataset.classes) if fits and (originals or task == DETECTION) else None


def _label_map_paths(dataset: DatasetFiles) -> list[str]:
    if not (dataset.manifest and dataset.manifest_path):
        return [*dataset.label_maps]
    folder, names = storage.split(dataset.manifest_path)[0], dataset.manifest.sidecars
    return [storage.join(folder, name) for name in names if name.endswith(".label_map.pbtxt")]

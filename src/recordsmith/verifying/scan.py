"""Turns one file into facts. This is the task that every kind of worker runs for `verify`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.ranges import ByteRange, byte_ranges
from recordsmith.dataset.reading import FileReader, Place, changed, is_compressed
from recordsmith.dataset.sharing import map_blocks
from recordsmith.tfrecord.framing import dali_index_fault
from recordsmith.tfrecord.scanner import BLOCK_BYTES, Block, Damage
from recordsmith.verifying.block_facts import MeasureSettings, measure_block
from recordsmith.verifying.facts import OFFSET, Facts, FileFacts
from recordsmith.verifying.findings import Violation
from recordsmith.workers import TaskContext


class ScanTask(NamedTuple):
    file: RecordFile
    absolute: RecordFile
    """This is the same file by its absolute path, for workers with another working folder."""
    settings: MeasureSettings
    max_bytes: int


def scan_file(task: ScanTask, context: TaskContext) -> FileFacts:
    scan = _Scan(task, context)
    # A digest must be taken from start to end, so a listed shard is read in one pass anyway.
    suits_ranges = not task.file.listed and not storage.is_url(task.file.path)
    if suits_ranges and not is_compressed(task.absolute):
        scan.read_ranges()
    return scan.finish()


class _Scan:
    def __init__(self, task: ScanTask, context: TaskContext) -> None:
        self._task, self._context = task, context
        self._facts = Facts()
        self._records = self._done_bytes = 0
        self._spanned: set[int] = set()  # It grows as blocks come back, and spares later ones work.
        self._measure = partial(measure_block, task.settings, task.file, self._spanned)

    def read_ranges(self) -> None:
        """Have the workers read the file by themselves, as far as it is sound."""
        file = self._task.absolute
        before = storage.info(file.path)
        measure = partial(_measure_range, self._measure, self._task.max_bytes)
        for stop, part in self._context.map(measure, byte_ranges(file, BLOCK_BYTES)):
            if part is None:
                break
            part.renumber(self._records)
            self._add(part)
            self._context.advance(stop - self._done_bytes)
            self._done_bytes = stop
        if storage.info(file.path) != before:
            raise changed(file.path)

    def finish(self) -> FileFacts:
        """Read whatever the ranges have left, and return the file's facts."""
        file, facts = self._task.file, self._facts
        reader = FileReader(
            self._task.absolute,
            self._task.max_bytes,
            block_bytes=BLOCK_BYTES,
            is_hashed=file.listed is not None,
            advance=self._context.advance,
            done_bytes=self._done_bytes,
        )
        if not 0 < self._done_bytes == file.size:
            for part in map_blocks(self._measure, reader.blocks(), self._context.map, reader):
                self._add(part)
        facts.join_measures()
        facts.violations += (_as_violation(file, damage) for damage in reader.damage)
        is_damaged = any(damage.kind != "risky" for damage in reader.damage)
        if (index := self._task.absolute.index_path) and not is_damaged:
            facts.violations += self._index_faults(storage.read(index), reader.end)
        return FileFacts(file, facts, reader.compression, reader.sha256, is_damaged)

    def _add(self, part: Facts) -> None:
        self._records += len(part.rows)
        self._facts.merge(part)
        self._spanned.update(n for n, sums in self._facts.sums.items() if sums.spans_all)

    def _index_faults(self, index: bytes, end: int) -> Iterator[Violation]:
        file, bounds = self._task.file, [*self._facts.rows[:, OFFSET].tolist(), end]
        if fault := dali_index_fault(index, bounds):
            message = f"its index {file.index_path} is wrong: {fault}"
            yield Violation("manifest", message, file=file.path)


def _measure_range(
    measure: Callable[[Block], Facts], max_bytes: int, byte_range: ByteRange
) -> tuple[int, Facts | None]:
    block = byte_range.block(max_bytes)
    return byte_range.stop, measure(block) if block else None


def _as_violation(file: RecordFile, damage: Damage) -> Violation:
    if damage.kind == "not-tfrecord":
        return Violation(damage.kind, damage.message, file=file.path)
    places = (Place(file, damage.record, damage.offset),)
    if damage.kind == "risky":
        return Violation("corrupt", damage.message, places, severity="warning")
    return Violation(damage.kind, damage.message, places)

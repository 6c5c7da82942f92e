"""Turns one file into facts. This is the task that every kind of worker runs for `verify`."""

from functools import partial
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import FileReader, Place
from recordsmith.dataset.sharing import map_blocks
from recordsmith.tfrecord.framing import dali_index_fault
from recordsmith.tfrecord.scanner import BLOCK_BYTES, Damage
from recordsmith.verifying.block_facts import MeasureSettings, measure_block
from recordsmith.verifying.facts import OFFSET, Facts, FileFacts
from recordsmith.verifying.findings import Violation
from recordsmith.workers import TaskContext

_RAW_BLOCK_BYTES = 2 * BLOCK_BYTES
"""Without --deep, raw pixels are measured so quickly that the fixed cost of each block counts."""


class ScanTask(NamedTuple):
    file: RecordFile
    absolute: RecordFile
    """This is the same file by its absolute path, for workers with another working folder."""
    settings: MeasureSettings
    max_bytes: int


def scan_file(task: ScanTask, context: TaskContext) -> FileFacts:
    file, facts = task.file, Facts()
    image = task.settings.schema.image
    is_quick = image and not image.holds_files and not task.settings.measures
    reader = FileReader(
        task.absolute,
        task.max_bytes,
        block_bytes=_RAW_BLOCK_BYTES if is_quick else BLOCK_BYTES,
        is_hashed=file.listed is not None,
        advance=context.advance,
    )
    spanned: set[int] = set()  # It grows as blocks come back, and spares later ones some work.
    measure = partial(measure_block, task.settings, file, spanned)
    for part in map_blocks(measure, reader.blocks(), context.map, reader):
        facts.merge(part)
        spanned.update(channels for channels, sums in facts.sums.items() if sums.spans_all)
    facts.join_measures()
    facts.violations += (_as_violation(file, damage) for damage in reader.damage)
    is_damaged = any(damage.kind != "risky" for damage in reader.damage)
    if task.absolute.index_path and not is_damaged:
        bounds = [*facts.rows[:, OFFSET].tolist(), reader.end]
        if fault := dali_index_fault(storage.read(task.absolute.index_path), bounds):
            message = f"its index {file.index_path} is wrong: {fault}"
            facts.violations.append(Violation("manifest", message, file=file.path))
    return FileFacts(file, facts, reader.compression, reader.sha256, is_damaged)


def _as_violation(file: RecordFile, damage: Damage) -> Violation:
    if damage.kind == "not-tfrecord":
        return Violation(damage.kind, damage.message, file=file.path)
    places = (Place(file, damage.record, damage.offset),)
    if damage.kind == "risky":
        return Violation("corrupt", damage.message, places, severity="warning")
    return Violation(damage.kind, damage.message, places)

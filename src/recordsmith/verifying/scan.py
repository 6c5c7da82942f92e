"""One file to facts: the task that every kind of worker runs for `verify`."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

from recordsmith import storage
from recordsmith.dataset.files import RecordFile, explain
from recordsmith.schema.schema import Schema
from recordsmith.tfrecord.framing import FOOTER_BYTES
from recordsmith.tfrecord.scanner import BLOCK_BYTES, Block, Damage, Scanner
from recordsmith.verifying.facts import OFFSET, Facts, FileFacts, Problem
from recordsmith.verifying.measure import measure_block
from recordsmith.workers import Context

_ENCODED_BLOCK_BYTES = 256 << 10
"""Decoding is slow, so smaller blocks share the work out more evenly."""


class ScanTask(NamedTuple):
    file: RecordFile
    schema: Schema
    max_pixels: int
    max_bytes: int


class _Reading:
    """Hashes a file, and reports progress, as it is read."""

    def __init__(self, stream: BinaryIO, context: Context, *, is_hashed: bool) -> None:
        self._stream, self._context = stream, context
        self._digest = hashlib.sha256() if is_hashed else None

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        if self._digest:
            self._digest.update(data)
        self._context.advance(len(data))
        return data

    def finish(self) -> str | None:
        while self._digest and self.read(BLOCK_BYTES):
            pass
        return self._digest.hexdigest() if self._digest else None


def scan_file(task: ScanTask, context: Context) -> FileFacts:
    file, facts, damage = task.file, Facts(), Facts()
    ends = [0]

    def blocks(scanner: Scanner) -> Iterator[Block]:
        for item in scanner:
            if isinstance(item, Block):
                ends[0] = item.base + item.ends[-1] + FOOTER_BYTES
                yield item
            else:
                damage.note(_as_problem(file, item))

    measure = partial(measure_block, task.schema, task.max_pixels)
    block_bytes = _ENCODED_BLOCK_BYTES if task.schema.storage == "encoded" else BLOCK_BYTES
    with storage.open_file(file.path) as stream:
        reading = _Reading(stream, context, is_hashed=file.listed is not None)
        scanner = Scanner(reading.read, file.size, task.max_bytes, block_bytes)
        for part in context.map(measure, blocks(scanner)):
            facts.merge(part)
        sha256 = reading.finish()
    is_damaged = any(not problem.is_warning for problem in damage.problems)
    facts.merge(damage)
    offsets = facts.rows[:, OFFSET]
    if (
        file.index_path
        and not is_damaged
        and (fault := _index_fault(file.index_path, offsets.tolist() + ends))
    ):
        facts.note(Problem("manifest", f"its index {file.index_path} is wrong: {fault}"))
    return FileFacts(file, facts, scanner.compression, sha256, is_damaged)


def _as_problem(file: RecordFile, damage: Damage) -> Problem:
    if damage.kind == "not-tfrecord":
        return Problem(damage.kind, explain(file, damage))
    is_risk = damage.kind == "risky"
    rule = "corrupt" if is_risk else damage.kind
    return Problem(rule, damage.message, damage.record, damage.offset, is_warning=is_risk)


def _index_fault(path: str, bounds: list[int]) -> str | None:
    lines = [line.split() for line in storage.read(path).splitlines() if line.strip()]
    if len(lines) != len(bounds) - 1:
        return f"it has {len(lines):,} lines for {len(bounds) - 1:,} records"
    for number, line in enumerate(lines):
        offset, length = bounds[number], bounds[number + 1] - bounds[number]
        if line != [b"%d" % offset, b"%d" % length]:
            return f"line {number + 1} should be '{offset} {length}'"
    return None

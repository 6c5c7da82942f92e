"""Defines the tasks that workers run for `diff`: listing a file, and decoding some images."""

from functools import partial
from typing import NamedTuple

from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import FileReader, Place, blocks_at
from recordsmith.dataset.sharing import map_blocks
from recordsmith.diffing.entries import Entries, EntrySettings, decode_block, list_block
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.workers import TaskContext


class ListTask(NamedTuple):
    file: RecordFile
    settings: EntrySettings
    max_bytes: int


class DecodeTask(NamedTuple):
    file: RecordFile
    settings: EntrySettings
    max_bytes: int
    offsets: Array
    """The offsets are in ascending order."""


def list_file(task: ListTask, context: TaskContext) -> Entries:
    file, entries = task.file, Entries()
    reader = FileReader(file, task.max_bytes, is_hashed=bool(file.listed), advance=context.advance)
    for part in map_blocks(
        partial(list_block, task.settings), reader.sound_blocks(), context.map, reader
    ):
        entries.merge(part)
    return entries


def decode_records(task: DecodeTask, context: TaskContext) -> Entries:
    entries, share = Entries(), task.file.size // len(task.offsets)
    places = (Place(task.file, 0, offset) for offset in task.offsets.tolist())
    blocks = (block for _, block in blocks_at(places, task.max_bytes))
    for part in map_blocks(partial(decode_block, task.settings), blocks, context.map):
        entries.merge(part)
        context.advance(share * len(part.rows))
    context.advance(task.file.size % len(task.offsets))
    if len(entries.rows) != len(task.offsets):
        raise DataError(f"{task.file.path} changed while it was read", advice="Compare again.")
    return entries

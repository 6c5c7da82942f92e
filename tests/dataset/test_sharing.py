import pickle

import pytest

from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.reading import FileReader
from recordsmith.dataset.sharing import map_blocks
from recordsmith.errors import DataError
from tests.support import frame, put

PAYLOADS = [bytes([n]) * 3000 for n in range(9)]


def payloads_in(block):
    return [block.payload(index) for index in range(len(block.starts))]


def shared_out(on_the_way):
    def share_out(work, items):
        for sent in map(pickle.dumps, items):
            on_the_way(sent)
            yield work(pickle.loads(sent))

    put("a.tfrecord", frame(*PAYLOADS))
    reader = FileReader(discover_one("a.tfrecord").files[0], block_bytes=10_000)
    return [p for part in map_blocks(payloads_in, reader.blocks(), share_out, reader) for p in part]


def test_blocks_of_a_local_file_travel_without_their_bytes():
    messages = []
    assert shared_out(messages.append) == PAYLOADS
    assert len(messages) > 1
    assert max(map(len, messages)) < 1000


def test_a_worker_notices_that_the_file_has_changed():
    with pytest.raises(DataError, match="changed while it was read"):
        shared_out(lambda _: put("a.tfrecord", frame(*reversed(PAYLOADS))))

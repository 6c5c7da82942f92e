import hashlib
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import FileReader
from recordsmith.tfrecord.scanner import Block, Scanner
from tests.support import frame, put

changes = st.tuples(st.integers(0, 2000), st.integers(0, 30), st.binary(max_size=3))


@settings(max_examples=200)
@given(
    st.lists(st.binary(max_size=200), min_size=1, max_size=9),
    st.lists(changes, max_size=3),
    st.integers(1, 300),
)
def test_a_reader_that_rewinds_sees_what_a_stream_shows(payloads, changes, block_bytes):
    content = bytearray(frame(b"first", *payloads))
    for place, removed, added in changes:
        place = 21 + place % (len(content) - 20)
        content[place : place + removed] = added
    file, advances = RecordFile(str(put("shard", bytes(content))), "train", len(content)), []
    reader = FileReader(file, block_bytes=block_bytes, is_hashed=True, advance=advances.append)
    streamed = Scanner(io.BytesIO(content).read, len(content), block_bytes=block_bytes)
    items = list(reader)
    assert items == list(streamed)
    assert isinstance(items[0], Block)
    assert reader.sha256 == hashlib.sha256(content).hexdigest()
    assert sum(advances) == len(content)

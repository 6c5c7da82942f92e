import io

from recordsmith.tfrecord.columns import parse_block
from recordsmith.tfrecord.example import parse
from recordsmith.tfrecord.scanner import Block, Scanner
from tests.support import frame


def block_of(*payloads):
    content = frame(*payloads)
    return Block.joined([*Scanner(io.BytesIO(content).read, len(content), block_bytes=1 << 24)])


def assert_columns_equal_protobuf(*payloads):
    """`repr` makes NaN equal to itself."""
    found = {}
    for columns in parse_block(block_of(*payloads)):
        for row, index in enumerate(columns.indexes):
            features = {
                k: (kind, list(columns.rows(k, kind)[row])) for k, kind in columns.kinds.items()
            }
            found[index] = columns.payload != "other" and (sorted(features.items()), columns.quirk)
    assert sorted(found) == list(range(len(payloads)))
    for index, plain in enumerate(map(parse, payloads)):
        features = plain and {k: (f.kind, list(f.values)) for k, f in plain.features.items()}
        assert repr(found[index]) == repr(bool(plain) and (sorted(features.items()), plain.quirk))

from hypothesis import given
from hypothesis import strategies as st

from recordsmith.schema.feature_stats import FeatureTable
from recordsmith.tfrecord.columns import parse_block
from tests.support import example
from tests.tfrecord.helpers import block_of

rows = st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 2), min_size=1, max_size=3)


@given(st.lists(st.tuples(rows, st.integers(1, 4)), min_size=1, max_size=5))
def test_integers_count_as_often_as_they_repeat(repeated):
    records = [row for row, times in repeated for _ in range(times)]
    table = FeatureTable()
    for columns in parse_block(block_of(*(example({"n": row}) for row in records))):
        table.observe(columns)
    found, values = table.features["n"].to_json(), [value for row in records for value in row]
    assert found["present"] == len(records)
    assert found["values"] == [min(map(len, records)), max(map(len, records))]
    assert found["range"] == [min(values), max(values)]
    assert found["mean"] == sum(values) / len(values)

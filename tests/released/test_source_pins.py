"""Every kind of source keeps the records, the order and the splits that it had when released."""

import difflib
import json

import pytest

from tests.released.source_pins import CASES, PINS, describe

PINNED = json.loads(PINS.read_bytes())


def lines_of(pin):
    """List each record as its shard, name, [target] and digest, and then the summary."""
    records = [f"{shard}: {line}" for shard, lines in pin["shards"].items() for line in lines]
    facts = dict(pin["summary"])
    if facts["source_format"] == "parquet":  # Each version of pyarrow writes files of another size.
        del facts["input_bytes"]
    summary = [f"{key}: {json.dumps(value, sort_keys=True)}" for key, value in facts.items()]
    return [*records, *summary, f"source digest: {pin['digest']}"]


@pytest.mark.parametrize("case", sorted({*CASES, *PINNED}))
def test_a_source_packs_as_released(case):
    pinned, now = lines_of(PINNED[case]), lines_of(describe(case))
    if now != pinned:
        changes = difflib.unified_diff(pinned, now, "pinned", "now", n=1, lineterm="")
        pytest.fail("\n".join(changes), pytrace=False)

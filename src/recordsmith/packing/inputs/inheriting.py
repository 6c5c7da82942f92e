"""Merges the options that a pack inherits, from a dataset or a file, with those that are given."""

from typing import Any

from recordsmith.packing.options import DECLARED, USUAL_CHANNELS, Keywords


def with_usual_channels(options: Keywords) -> dict[str, Any]:
    """Drop a number of channels that --channels cannot take, such as that of stacked channels."""
    return {k: v for k, v in options.items() if k != "channels" or str(v) in USUAL_CHANNELS}


def overridden(inherited: Keywords, given: Keywords) -> dict[str, Any]:
    """Return the given options, and the inherited ones that do not conflict with them."""
    new = [
        key for key in given if key in DECLARED and given[key] not in (False, inherited.get(key))
    ]
    displaced = {other for key in new for other in DECLARED[key].displaces}
    if "schema" in new and given["schema"] == "recordsmith":
        displaced -= set(DECLARED["schema"].displaces)
    return {**{key: value for key, value in inherited.items() if key not in displaced}, **given}

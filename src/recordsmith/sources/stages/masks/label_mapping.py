"""Reads `label_mapping` in Ultralytics' YAML, which gives each value of the masks its class."""

import re
from typing import NamedTuple

from recordsmith.errors import DataError
from recordsmith.schema.stored import IGNORED
from recordsmith.sources.tables.yaml_fields import yaml_fields, yaml_names
from recordsmith.text import nfc


class LabelMapping(NamedTuple):
    names: dict[int, str]
    labels: dict[int, int]
    """This gives the label of each value, or `IGNORED`. A value that it lacks is its own label."""


def parse_label_mapping(text: str, where: str) -> LabelMapping | None:
    """Return a YAML text's `label_mapping`, or None if it has none."""
    fields = yaml_fields(text, where) if re.search(r"(?m)^label_mapping *:", text) else {}
    if not isinstance(stated := fields.get("label_mapping"), dict) or not stated:
        return None
    names = {label: nfc(name) for label, name in yaml_names(fields.get("names"), where).items()}
    meanings = {str(label): label for label in names}
    meanings |= dict.fromkeys(("ignore_label", "null", "~", "", str(IGNORED)), IGNORED)
    for value, label in stated.items():
        if not (
            re.fullmatch("-?[0-9]{1,9}", value) and isinstance(label, str) and label in meanings
        ):
            raise DataError(
                f"{where}: label_mapping has no class of 'names' for '{value}'",
                advice="Give each value of the masks the number of a name, or ignore_label.",
            )
    return LabelMapping(names, {int(value): meanings[stated[value]] for value in stated})

"""Reads the YAML of YOLO's datasets, within limits on its size and depth."""

import re
from typing import Any

from recordsmith.errors import DataError
from recordsmith.text import byte_size

LARGEST = 1 << 20
_DEEPEST = 32


def yaml_fields(text: str, where: str) -> dict[str, Any]:
    """Parse YAML as only text, lists and dicts, so the classes 'no' and '007' stay as they are.

    An alias is one more reference to its value, and nothing here follows those to any depth.
    """
    import yaml

    if len(text) > LARGEST:
        raise DataError(f"{where} is larger than {byte_size(LARGEST)}, so it is not read")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                raise DataError(f"{where} nests more than {_DEEPEST} deep, so it is not read")
        fields = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise DataError(
            f"{where}{f', line {mark.line + 1}' if mark else ''} is no YAML: {reason}"
        ) from None
    return fields if isinstance(fields, dict) else {}


def yaml_text(value: Any) -> str:
    """Return text without the lone surrogates that YAML allows, and '' for anything else."""
    return value.strip().encode(errors="replace").decode() if isinstance(value, str) else ""


def yaml_names(names: Any, where: str) -> dict[int, str]:
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict):
        return {}
    if not all(re.fullmatch("[0-9]{1,9}", key) and yaml_text(name) for key, name in names.items()):
        raise DataError(
            f"{where}: 'names' is neither a list of names, nor numbers with a name each",
            advice="Write it as names: [cat, dog]",
        )
    return {int(key): yaml_text(name) for key, name in names.items()}

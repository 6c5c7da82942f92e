"""Parses the templates of --match and --annotations, such as '*/{split}/{label}/*.jpg'."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from recordsmith.errors import UsageError
from recordsmith.text import nfc

WHOLE_PATH = "It must fit the whole path. * stays within one name, and ** spans folders."
_FIELD = r"\{([^\W\d]\w*)\}"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}


class Template(NamedTuple):
    text: str
    pattern: re.Pattern[str]
    names: tuple[str, ...]
    """These name the field of each capture. A name may stand twice."""

    def fields(self, path: str, wrapper: str = "") -> dict[str, str] | None:
        """Return the value of each field, if the path fits with or without its `wrapper`."""
        if (match := self._match(path, wrapper)) is None:
            return None
        parts = defaultdict(list)
        for name, part in zip(self.names, match.groups(), strict=True):
            parts[name].append(part)
        return {name: "/".join(values) for name, values in parts.items()}

    def without(self, names: Collection[str], path: str, wrapper: str) -> str:
        """Return the path with nothing in place of these fields, or '' if it does not fit."""
        if (match := self._match(path, wrapper)) is None:
            return ""
        path = match.string
        spans = (match.span(n) for n, name in enumerate(self.names, 1) if name in names)
        ends = [0, *chain.from_iterable(spans), len(path)]
        return "".join(path[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))

    def _match(self, path: str, wrapper: str) -> re.Match[str] | None:
        fits = self.pattern.fullmatch
        return fits(nfc(path.removeprefix(wrapper))) or (fits(nfc(path)) if wrapper else None)


def has_fields(text: str) -> bool:
    return re.search(_FIELD, text) is not None


def parse_template(option: str, text: object) -> Template:
    """Parse a template.

    A field takes as little as it can, so '{age}_*' finds 25 in '25_0_1.jpg'.
    """
    if not (isinstance(text, str) and text):
        raise UsageError(f"{option} takes a template such as '{{label}}/*.jpg', not {text!r}")
    plain = nfc(text).replace("\\", "/").removeprefix("./")
    if re.search(r"[{}]", re.sub(_FIELD, "", plain)) or "}{" in plain:
        raise UsageError(
            f"{option} {text}: braces stand around the name of a field, as in {{label}}, and "
            "something must stand between two fields"
        )
    extension = match[0] if (match := re.search(r"\.\w+$", plain)) else ""
    parts = re.split(r"(\{\w+\}|\*\*/|\*\*|\*)", plain.removesuffix(extension))
    pattern = "".join(
        _WILDCARDS.get(part, "([^/]+?)") if n % 2 else re.escape(part)
        for n, part in enumerate(parts)
    )
    # Cameras write .JPG beside .jpg, and that must not leave an image out.
    pattern += f"(?i:{re.escape(extension)})"
    return Template(text, re.compile(pattern, re.S), tuple(re.findall(_FIELD, plain)))

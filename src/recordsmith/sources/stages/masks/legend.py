"""Parses a legend, which names the numbers or colours in masks, as text, CSV, JSON or YAML."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from recordsmith.errors import DataError
from recordsmith.schema.stored import IGNORED
from recordsmith.sources.tables.lines import SEPARATORS, csv_rows
from recordsmith.sources.tables.yaml_fields import yaml_fields, yaml_names
from recordsmith.text import nfc, shortened

_NAME = r"(class|label|category)?_?names?|title|class|label|category|readable"
_NUMBER = r"(pixel|gr[ae]y|class|label)?_?(value|id|index|idx|number)|pixel|gr[ae]y"
_COLOUR = r"(hex_?)?colou?r(_?(rgb|hex|code))?|rgb(_?values?)?|hex(_?code)?"
_CHANNELS = ("r|red", "g|green", "b|blue")
_LISTS = r"classes|labels|categories|names|id2label"
_HEX = r"(?:#|\b0x)([0-9a-fA-F]{6})\b"
# The last three numbers in a row, so that an id may go before them.
_TRIPLE = r"(?:rgb)?[(\[]?\b(\d{1,3})[,;|\s]+(\d{1,3})[,;|\s]+(\d{1,3})\b(?![,;|\s]+\d+\b)[)\]]?"
_AROUND = " \t,;:|=\"'"
_HEADER_WITHIN = 3


class LegendRow(NamedTuple):
    name: str
    number: int | None = None
    colour: int | None = None


class LabelMapping(NamedTuple):
    """Holds `label_mapping` of Ultralytics' YAML, which gives the masks' values their classes."""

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


def parse_legend(text: str, where: str) -> list[LegendRow]:
    """Return the rows, or none for a plain list of names."""
    text = nfc(text).strip()
    is_json = re.match(r'\{\s*["}]|\[\s*["{\]]', text)
    rows = _of_json(text, where) if is_json else _of_table(text, where) or _of_lines(text, where)
    seen: dict[object, str] = {}
    for name, number, colour in rows:
        key = f"the number {number}" if colour is None else f"the colour {colour_name(colour)}"
        if seen.setdefault(key, name) != name:
            raise DataError(f"{where} gives {key} to both '{seen[key]}' and '{name}'")
    return rows


def colour_name(colour: int) -> str:
    return f"#{colour:06x}" if colour < 1 << 24 else "transparent"


def _of_json(text: str, where: str) -> list[LegendRow]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{where} is not valid JSON: {error}") from None
    inner = _field(document, _LISTS) if isinstance(document, dict) else None
    entries = inner if isinstance(inner, list | dict) else document
    if isinstance(entries, dict):
        fields = [_of_pair(key, value) for key, value in entries.items()]
    else:
        fields = [
            one if isinstance(one, dict) else {"name": one, "id": place}
            for place, one in enumerate(entries)
        ]
    palette = _field(document, "palette|colou?rs") if entries is inner else None
    if isinstance(palette, list) and len(palette) == len(fields):
        fields = [{**one, "colour": colour} for one, colour in zip(fields, palette, strict=True)]
    return [_row(one, f"{where}, class {place}") for place, one in enumerate(fields, 1)]


def _of_pair(key: str, value: Any) -> dict[str, Any]:
    """Return the fields of a JSON pair, in which the name may be the key or the value."""
    is_code = key.isdecimal() or _colour(key) is not None
    name, code = (value, key) if is_code and isinstance(value, str | dict) else (key, value)
    fields = {"id" if str(code).isdecimal() else "colour": code, "name": name}
    if isinstance(value, dict):
        return {**value, **{k: v for k, v in fields.items() if v is not value}}
    return fields


def _of_table(text: str, where: str) -> list[LegendRow]:
    """Parse rows under a header that names the columns."""
    lines = [line for line in text.splitlines() if line.strip(_AROUND)][:_HEADER_WITHIN]
    for separator in SEPARATORS:
        if not any(_is_header(line.split(separator)) for line in lines):
            continue
        rows = (row for row in csv_rows(text, separator, where) if "".join(row[1]).strip())
        header = next((cells for _, cells in rows if _is_header(cells)), [])
        body = [*rows]
        if all(len(cells) <= len(header) for _, cells in body):
            return [_row(dict(zip(header, c, strict=False)), f"{where}, line {n}") for n, c in body]
    return []


def _is_header(cells: list[str]) -> bool:
    fields = dict.fromkeys(cells, True)
    return bool(_field(fields, _NAME) and _field(fields, f"{_NUMBER}|{_COLOUR}|{_CHANNELS[0]}"))


def _field(fields: Mapping[str, Any], pattern: str) -> Any:
    keys = (key for key in fields if re.fullmatch(pattern, _plain(key)))
    return next((fields[key] for key in keys if fields[key] not in (None, "")), None)


def _plain(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip(_AROUND + "#").lower())


def _row(fields: Mapping[str, Any], where: str) -> LegendRow:
    name = _field(fields, "name|readable") or _field(fields, _NAME)
    number = _as_text(_field(fields, _NUMBER))
    channels = [_field(fields, channel) for channel in _CHANNELS]
    stated = _field(fields, _COLOUR) if None in channels else channels
    colour = _colour(stated)
    if not (isinstance(name, str) and name.strip()):
        raise _unreadable(where, "there is no name")
    has_number = re.fullmatch("[0-9]{1,9}", number)
    if colour is None and not has_number:
        raise _unreadable(where, f"'{name}' has no number, and no colour that can be read")
    return LegendRow(name.strip(), int(number) if has_number else None, colour)


def _as_text(value: Any) -> str:
    """Return a value as text, with 7 for the 7.0 that pandas writes."""
    return re.sub(r"(?<=\d)\.0+\b", "", str(value).strip())


def _colour(value: Any) -> int | None:
    text = " ".join(map(_as_text, value[:3])) if isinstance(value, list) else _as_text(value)
    colour, rest = _cut_colour(re.sub(r"^(?=[0-9a-fA-F]{6}$)", "#", text))
    return None if rest else colour


def _cut_colour(line: str) -> tuple[int | None, str]:
    """Return the colour in a line, and the rest of the line."""
    if match := re.search(_HEX, line):
        colour = int(match[1], 16)
    elif (match := re.search(_TRIPLE, line)) and max(map(int, match.groups())) < 256:
        colour = int.from_bytes(map(int, match.groups()))
    else:
        return None, line
    # CVAT lists a class's parts and actions after its colour.
    after = "" if re.fullmatch(":[^:]*:[^:]*", line[match.end() :]) else line[match.end() :]
    parts = line[: match.start()].strip(_AROUND), after.strip(_AROUND)
    has_remark = not any(part.isdecimal() for part in parts) and all(parts)
    return colour, parts[0] if has_remark else ",".join(filter(None, parts))


def _of_lines(text: str, where: str) -> list[LegendRow]:
    lines = [*_lines(text)]
    is_coded = [row.colour is not None or row.number is not None for _, row in lines]
    has_colours = any(row.colour is not None for _, row in lines)
    if not has_colours and not (lines and all(is_coded[1:]) and is_coded[-1]):
        return []
    lines = lines[is_coded.index(True) :]  # Below a title.
    if has_colours and any(row.number is None for _, row in lines):  # As in '3 storeys'.
        lines = [*_lines(text, has_numbers=False)][-len(lines) :]
    for number, row in lines:
        if not row.name or (has_colours and row.colour is None):
            shown = shortened(text.splitlines()[number - 1].strip(), 40)
            raise _unreadable(f"{where}, line {number}", f"'{shown}' lacks a name or a colour")
    return [row for _, row in lines]


def _lines(text: str, *, has_numbers: bool = True) -> Iterator[tuple[int, LegendRow]]:
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line.strip(_AROUND) or (line.startswith("#") and not re.match(_HEX, line)):
            continue
        colour, rest = _cut_colour(line)
        rest = rest.strip(_AROUND)
        match = re.fullmatch(r"(?P<number>[0-9]{1,9})[,;:|=\s]+(?P<name>.+)", rest) or re.fullmatch(
            r"(?P<name>.+)[,;:|=\t] *(?P<number>[0-9]{1,9})", rest
        )
        if match and has_numbers:
            yield number, LegendRow(match["name"].strip(_AROUND), int(match["number"]), colour)
        else:
            yield number, LegendRow(rest, None, colour)


def _unreadable(where: str, why: str) -> DataError:
    return DataError(
        f"{where}: {why}",
        advice="Give each class a name and its colour or number, as in 'road,#804080', "
        "'road,128,64,128' or '7,road'.",
    )

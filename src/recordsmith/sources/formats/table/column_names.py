"""Finds columns by their names, whatever the letter case and the separators."""

import re

from recordsmith.sources.source import SourceOptions

# In order of preference, in lower case and without separators.
_USUAL_NAMES = {
    "path": "path filepath imagepath imgpath filepaths relativepath filename file imagefile "
    "imagefilename fname filenames imagename imgname image img images imageid imgid id idcode name",
    "label": "label class classname labelname category labels target classid labelid categoryid "
    "breed species diagnosis tags y",
    "split": "split subset partition set dataset usage",
}
_GROUP_NAME = (
    r"(patient|subject|person|participant|individual|user|driver|writer|case|study|series|exam"
    r"|lesion|slide|video|clip|scene|sequence|session|group)(id|uid|instanceuid|no|number|name)?|pid"
)
"""Of a column whose equal values likely mean images that belong in one split."""


def column_place(
    cells: list[str], role: str, given: str | None, taken: int | None = None
) -> int | None:
    if given in cells:
        return cells.index(given or "")
    plain = [plain_name(c) if n != taken and not _is_torn(c) else "" for n, c in enumerate(cells)]
    wanted = [plain_name(given)] if given else _USUAL_NAMES[role].split()
    return next((plain.index(name) for name in wanted if name and name in plain), None)


def label_places(
    cells: list[str], options: SourceOptions, path: int | None = None
) -> tuple[int, ...]:
    """The places of the label columns; none unless all are there. A name may hold commas."""
    if not options.label_column:
        place = column_place(cells, "label", None, taken=path)
        return () if place is None else (place,)
    parts, places = options.label_column.split(","), list[int]()
    while parts:
        names = (",".join(parts[:end]) for end in range(len(parts), 0, -1))
        found = ((name, column_place(cells, "label", name, taken=path)) for name in names)
        name, place = next((pair for pair in found if pair[1] is not None), ("", None))
        if place is None:
            return ()
        places.append(place)
        del parts[: name.count(",") + 1]
    return tuple(dict.fromkeys(places))


def is_group_name(name: str) -> bool:
    return re.fullmatch(_GROUP_NAME, plain_name(name)) is not None


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _is_torn(name: str) -> bool:
    """As 'y]' is, the end of an unquoted 'spacing[x,y]'."""
    return name.endswith(("]", ")")) and not {"[", "("} & {*name}

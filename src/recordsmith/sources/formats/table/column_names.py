"""Finds columns by their names, whatever the letter case and the separators."""

import re
from collections.abc import Sequence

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
    names: Sequence[str], role: str, given: str | None = None, taken: int | None = None
) -> int | None:
    """Of the column that was `given` by name; or else of the one with the role's usual name."""
    if given is not None and (given or "" in names):  # pandas leaves its index without a name.
        return named_place(names, given, taken)
    return _first_place(names, _USUAL_NAMES[role].split(), taken)


def named_place(names: Sequence[str], name: str, taken: int | None = None) -> int | None:
    return names.index(name) if name in names else _first_place(names, [plain_name(name)], taken)


def _first_place(names: Sequence[str], wanted: Sequence[str], taken: int | None) -> int | None:
    plain = [
        "" if place == taken or _is_torn(name) else plain_name(name)
        for place, name in enumerate(names)
    ]
    return next((plain.index(name) for name in wanted if name and name in plain), None)


def label_places(
    names: Sequence[str], options: SourceOptions, path: int | None = None
) -> tuple[int, ...]:
    """The places of the label columns; none unless all are there."""
    if not options.label_column:
        place = column_place(names, "label", taken=path)
        return () if place is None else (place,)
    parts, places = options.label_column.split(","), list[int]()
    while parts:
        for end in range(len(parts), 0, -1):  # The longest first, since a name may hold commas.
            if (place := named_place(names, ",".join(parts[:end]), path)) is not None:
                places.append(place)
                del parts[:end]
                break
        else:
            return ()
    return tuple(dict.fromkeys(places))


def kept_columns(names: Sequence[str], options: SourceOptions) -> list[str]:
    """Those of --keep-columns. One split may lack some, which its records then leave empty."""
    wanted = options.keep_columns
    return [name for name in wanted if not options.split or named_place(names, name) is not None]


def given_columns(options: SourceOptions) -> list[str]:
    given = (options.path_column, options.label_column, options.split_column)
    return [name for names in given if names for name in names.split(",")]


def is_group_name(name: str) -> bool:
    return re.fullmatch(_GROUP_NAME, plain_name(name)) is not None


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _is_torn(name: str) -> bool:
    """As 'y]' is, the end of an unquoted 'spacing[x,y]'."""
    return name.endswith(("]", ")")) and not {"[", "("} & {*name}

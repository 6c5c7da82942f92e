"""Finds columns by their names, whatever the letter case and the separators."""

import re
from collections.abc import Sequence

from recordsmith.errors import DataError
from recordsmith.sources.options import SourceOptions
from recordsmith.text import listed

PLAIN_SPLIT_NAMES = ("split", "subset", "partition")
# In order of preference, in lower case and without separators.
_USUAL_NAMES = {
    "path": "path filepath imagepath imgpath filepaths relativepath filename file imagefile "
    "imagefilename fname filenames imagename imgname image img images imageid imgid id idcode name",
    "label": "label class classname labelname category labels target classid labelid categoryid "
    "breed species diagnosis tags y",
    "split": " ".join([*PLAIN_SPLIT_NAMES, "set", "dataset", "usage"]),
}
_GROUP_NAME = (
    r"(patient|subject|person|participant|individual|user|driver|writer|case|study|series|exam"
    r"|lesion|slide|video|clip|scene|sequence|session|group)(id|uid|instanceuid|no|number|name)?|pid"
)
SPLIT_FLAG_NAME = (
    r"(is|in|for)?[\W_]?(?P<split>train(ing)?|val|valid(ation)?|test(ing)?)([\W_]?(set|image|img))?"
)
"""A column of such a name says yes or no to one split."""


def column_place(
    names: Sequence[str], role: str, given: str | None = None, taken: int | None = None
) -> int | None:
    """Return the place of the column that was `given`, or else of one with a usual name."""
    if given is not None and (given or "" in names):  # pandas leaves its index without a name.
        return named_place(names, given, taken)
    return _first_place(names, _USUAL_NAMES[role].split(), taken)


def named_place(names: Sequence[str], name: str, taken: int | None = None) -> int | None:
    return names.index(name) if name in names else _first_place(names, [plain_name(name)], taken)


def find_column(names: Sequence[str], given: str, where: str) -> str:
    """Return the source's own spelling of a column that the user has named."""
    place = named_place(names, given)
    if place is None:
        raise no_column(where, given, names)
    return names[place]


def no_column(where: str, name: str, names: Sequence[str]) -> DataError:
    return DataError(f"{where} has no column '{name}', only: {listed(names, 12) or 'images'}")


def _first_place(names: Sequence[str], wanted: Sequence[str], taken: int | None) -> int | None:
    plain = [
        "" if place == taken or _is_torn(name) else plain_name(name)
        for place, name in enumerate(names)
    ]
    return next((plain.index(name) for name in wanted if name and name in plain), None)


def label_places(
    names: Sequence[str], given: str | None, path: int | None = None
) -> tuple[int, ...]:
    """Return the places of the label columns, or none unless all that were given are there."""
    if not given:
        place = column_place(names, "label", taken=path)
        return () if place is None else (place,)
    parts, places = given.split(","), list[int]()
    most_parts = 1 + max((name.count(",") for name in names), default=0)
    while parts:
        for end in range(min(len(parts), most_parts), 0, -1):  # A name may hold commas.
            if (place := named_place(names, ",".join(parts[:end]), path)) is not None:
                places.append(place)
                del parts[:end]
                break
        else:
            return ()
    return tuple(dict.fromkeys(places))


def is_group_name(name: str) -> bool:
    """Return whether equal values in such a column likely mean images that belong together."""
    return re.fullmatch(_GROUP_NAME, plain_name(name)) is not None


def may_hold_splits(name: str) -> bool:
    is_usual = plain_name(name) in (*_USUAL_NAMES["split"].split(), "phase", "mode")
    return is_usual or re.fullmatch(SPLIT_FLAG_NAME, name.lower()) is not None


def may_hold_labels(name: str, options: SourceOptions) -> bool:
    """Return whether a column could be chosen for the labels, while the others are unknown."""
    is_given = options.label_columns and plain_name(name) in plain_name(options.label_columns)
    return bool(is_given or label_places([name], None))


def is_wanted(name: str, options: SourceOptions) -> bool:
    """Return whether a reader must load a column for the later steps, apart from the labels."""
    given = (options.split_column, *options.further_columns)
    is_given = any(named_place([name], one) is not None for one in given if one)
    return is_given or is_group_name(name) or may_hold_splits(name)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _is_torn(name: str) -> bool:
    """Return whether a name is the end of one that a comma split, as 'y]' is of 'spacing[x,y]'."""
    return name.endswith(("]", ")")) and not {"[", "("} & {*name}

"""Says which files gave a source its images, labels and splits, for --dry-run to show."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from recordsmith.dataset.naming import TRAIN
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.paths import common_folder
from recordsmith.sources.rows import Rows
from recordsmith.text import counted, from_bytes, listed


def provenance(
    search: Search, rows: Rows, read: Sequence[str], used: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield where images, labels and splits came from. `used` has the files `read`, and lists."""
    own = listed(map(search.tree.shown, read), 4) or rows.origins.where
    yield from provenance_of_rows(search.context, rows, own, [n for n in used if n not in read])
    if unused := [*_unused(search, rows, used)]:
        yield "not used", listed(unused, 8)


def provenance_of_rows(
    context: Context, rows: Rows, own: str, lists: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    """Yield where images, labels and splits came from. `own` names what the rows were read from."""
    yield "images from", _folders(rows.tree.shown(""), rows.paths) if rows.tree else own
    yield "labels from", _labels(context, rows, own, lists)
    yield "splits from", _splits(context, rows, own)


def _folders(top: str, paths: Sequence[str]) -> str:
    above = common_folder(paths)
    counts = Counter(
        path.removeprefix(above).partition("/")[0]
        for path in paths
        if "/" in path.removeprefix(above)
    )
    inner = f": {listed((f'{name}/ ({n:,})' for name, n in counts.items()), 6)}" if counts else ""
    return f"{counted(len(paths), 'file')} in {top.rstrip('/') or '.'}/{above}{inner}"


def _labels(context: Context, rows: Rows, own: str, lists: Sequence[str]) -> str:
    if rows.masks is not None:
        return f"masks such as {from_bytes(rows.masks.sources()[0])}" if len(rows) else "masks"
    if rows.objects:
        return listed(dict.fromkeys(filter(None, _files(rows))), 4) or own
    if context.options.label_pattern and not context.options.label_column:
        return "the files' names"
    if not rows.label_columns:
        return "nowhere"
    if rows.format == "folders" and rows.classes:
        further = [name for name in lists if not (rows.lists and name in rows.lists.files)]
        return listed(["the folders' names", *further])
    return _columns(context, rows.label_columns, own) if rows.column_names else own


def _splits(context: Context, rows: Rows, own: str) -> str:
    if context.given_split:
        return f"{context.given_split}=SOURCE"
    if rows.lists:
        return listed(rows.lists.files)
    if rows.split_column:
        return _columns(context, [rows.split_column], own)
    if {*rows.splits} <= {TRAIN}:
        return "nowhere; all is train"
    return own if rows.format == "samples" else "the names of folders or files"


def _columns(context: Context, names: Sequence[str], own: str) -> str:
    template, what = context.options.template, listed(names, 6)
    if template and names[0] in template.names:
        return f"the field {what} of --match"
    joined = [table.where for table in context.joined if names[0] in table.columns]
    return f"{'columns' if len(names) > 1 else 'column'} {what} of {listed(joined) or own}"


def _files(rows: Rows) -> list[str]:
    return [] if rows.origins.files is None else rows.origins.files.tolist()


def _unused(search: Search, rows: Rows, used: Collection[str]) -> Iterator[str]:
    if rows.format == "webdataset" and not used:  # The other files are its samples' fields.
        return
    known = {*used, *_files(rows)}
    for file in search.inventory.others() if search.inventory else ():
        if file.name not in known and search.tree.shown(file.name) not in known:
            yield file.name

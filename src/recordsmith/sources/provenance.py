"""Says which files gave a source its images, labels and splits, for --dry-run to show."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from recordsmith.dataset.naming import TRAIN
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.paths import common_folder
from recordsmith.sources.rows import Rows
from recordsmith.text import counted, from_bytes, listed


def provenance(
    search: Search, rows: Rows, read: Sequence[str], used: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield where images, labels and splits came from, given the files `read` and all
    those `used`.
    """
    own = listed(map(search.tree.shown, read), 4) or rows.origins.where
    yield "images from", _folders(rows.tree.shown(""), rows.paths) if rows.tree else own
    yield "labels from", _labels(search, rows, own, [name for name in used if name not in read])
    yield "splits from", _splits(search, rows, own)
    if unused := [*_unused(search, rows, used)]:
        yield "not used", listed(unused, 8)


def _folders(top: str, paths: Sequence[str]) -> str:
    above = common_folder(paths)
    counts = Counter(
        path.removeprefix(above).partition("/")[0]
        for path in paths
        if "/" in path.removeprefix(above)
    )
    inner = f": {listed((f'{name}/ ({n:,})' for name, n in counts.items()), 6)}" if counts else ""
    return f"{counted(len(paths), 'file')} in {top.rstrip('/') or '.'}/{above}{inner}"


def _labels(search: Search, rows: Rows, own: str, lists: Sequence[str]) -> str:
    if rows.masks is not None:
        return f"masks such as {from_bytes(rows.masks.sources()[0])}" if len(rows) else "masks"
    if rows.objects:
        return listed(dict.fromkeys(filter(None, _files(rows))), 4)
    if search.options.label_pattern and not search.options.label_column:
        return "the files' names"
    if not rows.label_columns:
        return "nowhere"
    if rows.format == "folders" and rows.classes:
        further = [name for name in lists if not (rows.lists and name in rows.lists.files)]
        return listed(["the folders' names", *further])
    return _columns(search, rows.label_columns, own) if rows.column_names else own


def _splits(search: Search, rows: Rows, own: str) -> str:
    context = search.context
    if context.given_split:
        return f"{context.given_split}=SOURCE"
    if rows.lists:
        return listed(rows.lists.files)
    if rows.split_column:
        return _columns(search, [rows.split_column], own)
    return "nowhere; all is train" if {*rows.splits} <= {TRAIN} else "the names of folders or files"


def _columns(search: Search, names: Sequence[str], own: str) -> str:
    template, what = search.options.template, listed(names, 6)
    if template and names[0] in template.names:
        return f"the field {what} of --match"
    joined = [table.where for table in search.context.joined if names[0] in table.columns]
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

"""From SOURCE to a listing: trying each kind of input on it."""

from collections.abc import Iterable
from dataclasses import replace
from pkgutil import resolve_name

from recordsmith import storage
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources import formats
from recordsmith.sources.items import RowItems
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.opening import open_tree
from recordsmith.sources.tree.patterns import matching_tree
from recordsmith.sources.walk import Walk
from recordsmith.text import listed


def open_source(location: str, options: SourceOptions) -> Source:
    texts = options.texts
    try:
        source = _read(location, options)
    except DataError as error:  # A garbled table shows as missing columns, files or classes.
        message, details, advice = error.args
        error.args = message, (*details, *texts.doubts, *options.offers), advice
        raise
    _check_options_fit(source, location, options)
    if options.transpose and not source.records:
        source = _transposed(source, location)
    warnings = (*texts.doubts, *options.offers, *source.warnings)
    return replace(source.with_detail(*texts.notes), warnings=warnings)


def _check_options_fit(source: Source, location: str, options: SourceOptions) -> None:
    kind = next(kind for kind in formats.KINDS if source.format in kind.titles)
    columns = options.path_column or options.label_column or options.split_column
    if (columns or options.images) and not kind.has_columns:
        raise UsageError(
            f"--images and the column options are for label tables; {location} is none"
        )
    if options.images and kind.is_container:
        raise UsageError(f"--images is for label tables; {location} holds its images itself")
    if options.stack_channels and not kind.has_image_files:
        raise UsageError("--stack-channels is for image files")


def _transposed(source: Source, location: str) -> Source:
    if not isinstance(source.items, RowItems):
        raise UsageError(f"--transpose is for bare pixels, as in IDX files; {location} has none")
    return replace(source, items=source.items.transposed())


def _read(location: str, options: SourceOptions) -> Source:
    kinds = [kind for kind in formats.KINDS if options.format in ("auto", *kind.titles)]
    kinds.sort(key=lambda kind: not kind.is_asked_first)
    if matches := matching_tree(location):
        readers = (kind.tree_reader for kind in kinds if kind.is_container)
        if source := _first(readers, Walk(matches, options)):
            return source
    is_name = bool(location) and (storage.info(location) is None or is_records_file(location))
    if is_name and (source := _first((kind.name_reader for kind in kinds), location, options)):
        return source
    tree, file = open_tree(location, options.scratch, options.max_bytes)
    if file:
        if source := _first((kind.file_reader for kind in kinds), tree, file, options):
            return source
        what = describe(tree.reader.read([file], HEAD_BYTES)[0]) or "of no known kind"
        raise _not_understood(f"{tree.shown(file.name)} is {what}", options)
    walk = Walk(tree, options)
    may_be_listed = walk.root.has_pictures or options.images or options.format != "auto"
    tried = [kind.tree_reader for kind in kinds if may_be_listed or not kind.lists_pictures]
    if source := _first([*tried, *(kind.last_resort for kind in kinds)], walk):
        return source
    raise _not_understood(f"{tree.location} holds {_contents(walk)}", options)


def is_records_file(location: str) -> bool:
    """A shard or a manifest. One that is compressed must not be taken for an archive."""
    entry = storage.info(location) if location else None
    if entry is None or entry.kind != "file":
        return False
    from recordsmith.dataset.loose_files import is_part_of_dataset

    return is_part_of_dataset(location)


def _first(readers: Iterable[str | None], *arguments: object) -> Source | None:
    """What the first reader gives that does not pass. Each is imported when its turn comes."""
    sources = (resolve_name(f"{formats.__name__}.{name}")(*arguments) for name in readers if name)
    return next(filter(None, sources), None)


def _contents(walk: Walk) -> str:
    if walk.root.has_pictures:
        names = listed((file.name for file in walk.tables()), 3)
        hint = f" (if {names} has their labels, give it as SOURCE)" if names else ""
        return f"images, but no class folders{hint}"
    rejected = [f"{name}: {why}" for node in walk.root.all() for name, why in node.rejected]
    if rejected:
        return f"no images ({listed(rejected, 3)})"
    others = [file.name for file in walk.others()]
    return f"no images (only {listed(others, 3)})" if others else "no images"


def _not_understood(what: str, options: SourceOptions) -> DataError:
    if options.format != "auto":
        return DataError(f"{what}; nothing in it fits --source-format {options.format}")
    layouts = [*(kind.layout for kind in formats.KINDS), "a zip or tar archive of any of these"]
    return DataError(f"{what}. These layouts are understood:", layouts)

"""Opens each SOURCE argument, and combines them into one `Source`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.errors import DataError, UsageError
from recordsmith.options import CLASSIFICATION, MULTI_LABEL, PACKED_DTYPES, check_choice
from recordsmith.options.declaring import flag_name
from recordsmith.sources.choosing import Choice, choose, idle_options, not_understood
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.drafting import draft_of, draft_of_rows
from recordsmith.sources.items import RowItems
from recordsmith.sources.items.masked import MaskedItems
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.paths import common_folder
from recordsmith.sources.registry import FORMAT_OPTIONS, FORMATS, SAMPLES, Format
from recordsmith.sources.rows import Rows
from recordsmith.sources.source import Draft, Source, nothing_to_pack
from recordsmith.sources.stages.classes import number_classes
from recordsmith.sources.stages.finishing import left_out_warnings
from recordsmith.sources.stages.repeats import account_for_shared_files
from recordsmith.sources.stages.splits import as_named
from recordsmith.sources.tree.patterns import matching_tree
from recordsmith.sources.vocabulary import split_named, split_of_folder
from recordsmith.text import listed

if TYPE_CHECKING:
    from recordsmith.sources.formats.samples.collecting import Samples

_RECORDS = next(format for format in FORMATS if format.module == "records")


class SourceArgument(NamedTuple):
    location: str
    split: str | None = None
    """The user has put all of the source in this split."""
    options: Mapping[str, Any] = {}
    """A configuration gives these options to this source alone."""
    samples: "Samples | None" = None
    """If the source is a Python object, `location` is only its name in messages."""


def open_sources(arguments: Sequence[SourceArgument], context: Context) -> Source:
    """List all that the sources hold."""
    if context.options.source_format != "auto" and all(one.samples for one in arguments):
        raise UsageError("source_format is for paths, not for samples", advice="Leave it out.")
    try:
        opened = [*_each_source(arguments, context)]
        drafts = [draft for _, draft in opened]
        _refuse_idle_options(opened, context.options, {*FORMAT_OPTIONS} - context.inherited)
        _check_choices(drafts, context.options)
        source = _as_asked(_combined(drafts, context), context.options)
    except DataError as error:
        for warning in dict.fromkeys(context.notes.guessed_encodings):
            error.add_note(warning)
        raise
    notes = context.notes
    warnings = (*notes.guessed_encodings, *source.warnings, *left_out_warnings(source))
    return replace(
        source,
        warnings=tuple(dict.fromkeys((*warnings, *notes.warnings))),
        detail=", ".join(dict.fromkeys(filter(None, [source.detail, *notes.details]))),
    )


def _each_source(
    arguments: Sequence[SourceArgument], context: Context
) -> Iterator[tuple[Format, Draft]]:
    named = _splits_in_names(arguments)
    for key, alike in groupby(range(len(arguments)), lambda n: _shard_group(arguments[n]) or n):
        places = [*alike]
        first, *others = (arguments[place] for place in places)
        own = _context_of(first, None if others else named[places[0]], context)
        if first.samples:
            format, drafts = _read_samples(first.samples, first.location, own)
        elif isinstance(key, tuple) and len(arguments) > 1:  # The shell has expanded a glob.
            format, drafts = _RECORDS, _read_shards([one.location for one in (first, *others)], own)
        else:
            format, drafts = _open(first.location, own)
        _refuse_idle_options([(format, draft) for draft in drafts], own.options, first.options)
        yield from ((format, _completed(draft, own)) for draft in drafts)


def _context_of(argument: SourceArgument, named_split: str | None, context: Context) -> Context:
    own = replace(
        context,
        options=replace(context.options, **argument.options),
        given_split=argument.split,
        named_split=named_split,
        notes=context.notes.blank(),
    )
    if not own.options.join:
        return own
    from recordsmith.sources.detect.joins import read_joined

    return replace(own, joined=[read_joined(path, own) for path in own.options.joined_paths])


def _read_samples(samples: "Samples", name: str, context: Context) -> tuple[Format, list[Draft]]:
    from recordsmith.sources.formats.samples import read, read_table

    if samples.write_table:
        format, rows = read_table(samples.write_table, context)
    else:
        format, (rows, task) = SAMPLES, read(samples, name, context)
        context = replace(context, options=replace(context.options, task=task))
    return format, [draft_of_rows(name, format, rows, context)]


def _read_shards(locations: list[str], context: Context) -> list[Draft]:
    from recordsmith.dataset.discovery import discover
    from recordsmith.sources.formats import records

    return [draft for one in discover(locations) for draft in records.read(one, context)]


def open_dataset(dataset: DatasetFiles, context: Context) -> Source:
    """List the records of an earlier pack."""
    from recordsmith.sources.formats import records

    return _combined(records.read(dataset, context), context)


def _splits_in_names(arguments: Sequence[SourceArgument]) -> list[str | None]:
    """Return the split that each of several sources is named for, like 'cats_test.csv'."""
    if len(arguments) == 1:
        return [None]
    paths = [storage.absolute(argument.location).rstrip("/") for argument in arguments]
    above = common_folder(paths)
    return [split_named(path) or split_of_folder(path.removeprefix(above)) for path in paths]


def _shard_group(argument: SourceArgument) -> tuple[object, ...] | None:
    """Return the same value for the shards that share a folder, a split and their options."""
    location, split, options, samples = argument
    is_shard = not samples and _is_records_file(location)
    return (storage.split(location)[0], split, options) if is_shard else None


def _is_records_file(location: str) -> bool:
    """Recognise a shard or a manifest. A compressed shard must not be taken for an archive."""
    entry = storage.info(location) if location else None
    if entry is None or entry.kind != "file":
        return False
    from recordsmith.dataset.loose_files import is_part_of_dataset

    return is_part_of_dataset(location)


def _open(location: str, context: Context) -> tuple[Format, list[Draft]]:
    if matches := matching_tree(location):
        search = Search(matches, None, context.inventory(matches), context)
        if choice := choose(search, [format for format in FORMATS if format.takes_glob]):
            return choice.format, _drafted(location, search, choice)
    # Only a dataset can be named by a path that does not exist: a glob, or an earlier OUTPUT.
    is_name = bool(location) and (storage.info(location) is None or _is_records_file(location))
    if is_name and context.options.source_format in ("auto", *_RECORDS.titles):
        from recordsmith.sources.formats.records import read_named

        if drafts := read_named(location, context):
            return _RECORDS, _named_as_given(location, drafts)
    tree, file = context.open(location)
    search = Search(tree, file, None if file else context.inventory(tree), context)
    if (choice := choose(search)) is None:
        raise not_understood(search)
    return choice.format, _drafted(location, search, choice)


def _drafted(location: str, search: Search, choice: Choice) -> list[Draft]:
    if isinstance(choice.result, Rows):
        return [draft_of(location, search, choice)]
    return _named_as_given(location, choice.result)


def _named_as_given(location: str, drafts: list[Draft]) -> list[Draft]:
    """Have messages call a dataset of records what the user called it."""
    return drafts if len(drafts) > 1 else [drafts[0]._replace(location=location)]


def _completed(draft: Draft, context: Context) -> Draft:
    """Apply what holds for this source alone: its named split, its options and its notes."""
    source, notes = draft.source, context.notes
    if not len(source.items):
        noun = "record" if source.records else "image"
        raise nothing_to_pack(draft.location, source.rejected, noun)
    if source.records and (split := as_named(source.splits, draft.location, context)):
        source = replace(source, splits={split: np.arange(len(source.items))})
    if context.options.transpose and isinstance(source.items, RowItems):
        source = replace(source, items=source.items.transposed())
    title = _RECORDS.titles["records"] if source.records else source.detail
    detail = ", ".join(dict.fromkeys([title, *notes.details]))
    source = replace(source, detail=detail).with_warnings(*notes.warnings)
    # Records have been through the options that --like takes from them.
    is_renamed = source.records and "rename_class" in context.inherited
    return draft._replace(source=source, renames={} if is_renamed else context.options.renames)


def _refuse_idle_options(
    opened: Sequence[tuple[Format, Draft]], options: SourceOptions, checked: Collection[str]
) -> None:
    """Refuse any of the `checked` options that none of these sources uses."""
    idle = {*checked}.intersection(*(idle_options(format, options) for format, _ in opened))
    if name := next((name for name in FORMAT_OPTIONS if name in idle), None):
        kinds = (f"{d.location} holds {format.titles[d.source.format]}" for format, d in opened)
        raise UsageError(
            f"{flag_name(name)} does not apply to any SOURCE: {listed(dict.fromkeys(kinds))}",
            advice="Leave it out, or name another reading with --source-format.",
        )


def _check_choices(drafts: Sequence[Draft], options: SourceOptions) -> None:
    if options.labels == "coarse" and all(draft.source.format != "cifar100" for draft in drafts):
        raise UsageError("--labels coarse applies to CIFAR-100 only")
    if options.dtype and not any(draft.source.records for draft in drafts):
        check_choice("--dtype", options.dtype, PACKED_DTYPES)


def _combined(drafts: list[Draft], context: Context) -> Source:
    """Settle what must be the same for all the sources, and make one of them."""
    if any(draft.joined for draft in drafts):
        from recordsmith.sources.stages.added_columns import account_for_joins

        account_for_joins(drafts, context)
    drafts, legend = account_for_shared_files(drafts, context), None
    if any(isinstance(draft.source.items, MaskedItems) for draft in drafts):
        from recordsmith.sources.stages.masks.settling import settle_mask_values

        drafts, legend = settle_mask_values(drafts, context)
    if len(drafts) == 1:
        return _numbered(drafts, context, legend)[0].source
    from recordsmith.sources.stages.joined_classes import join_classes
    from recordsmith.sources.stages.joining import check_tasks, joined

    check_tasks(drafts)
    return joined(join_classes(_numbered(drafts, context, legend), context))


def _numbered(drafts: list[Draft], context: Context, legend: dict[int, str] | None) -> list[Draft]:
    if not any(draft.renames for draft in drafts):
        return number_classes(drafts, context, legend)
    from recordsmith.sources.stages.renaming import number_renamed

    return number_renamed(drafts, context, legend)


def _as_asked(source: Source, options: SourceOptions) -> Source:
    """Give the source the task of --task, and check that it has the columns to keep."""
    kept = {*source.features, *(key for one in source.records for key in one.origin.carried)}
    if lacking := [name for name in options.kept_columns if name not in kept]:
        others = f", only: {listed(source.dropped_columns, 12)}" if source.dropped_columns else ""
        raise UsageError(f"--keep-columns: no SOURCE has a further column '{lacking[0]}'{others}")
    if options.task in ("auto", source.task):
        return source
    if (source.task, options.task) == (CLASSIFICATION, MULTI_LABEL):
        return source.with_task(MULTI_LABEL)
    raise UsageError(
        f"--task {options.task}: the source is for {source.task}",
        advice="Leave out --task, or give a table with the targets as SOURCE.",
    )

"""From the SOURCE arguments to one `Source` of all that they hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from recordsmith import storage
from recordsmith.errors import UsageError
from recordsmith.options import PACKED_DTYPES, check_choice
from recordsmith.output.recognising import is_no_shard
from recordsmith.packing.inputs.arguments import SourceArgument
from recordsmith.packing.inputs.request import Request
from recordsmith.packing.skipping import nothing_to_pack
from recordsmith.sources.classes import nfc, title_warning
from recordsmith.sources.detect import is_records_file, open_source
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.text import listed

_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.\w+)$", re.IGNORECASE)


def source_options(request: Request, scratch: str) -> SourceOptions:
    options, output = request.options, request.output
    own_names = (
        output.staging_name,
        output.manifest_name,
        output.label_map_name,
        f"{output.stem}.index",
    )
    shards = output.shard_pattern(options.new_splits)

    def is_output(name: str) -> bool:
        if not shards.fullmatch(name):
            return name in own_names
        entry = storage.info(output.path(name))
        return entry is not None and entry.kind == "file" and not is_no_shard(output.path(name))

    return SourceOptions(
        scratch=scratch,
        format=options.source_format,
        task=options.task,
        classes=storage.locate(options.classes) if options.classes else None,
        labels=options.labels,
        stack_channels=options.stacked,
        path_column=options.path_column,
        label_column=options.label_columns,
        label_pattern=options.label_pattern,
        split_column=options.split_column,
        columns=(options.group_column,) if options.group_column else (),
        keep_columns=options.kept_columns,
        images=storage.locate(options.images) if options.images else None,
        annotations=storage.locate(options.annotations) if options.annotations else None,
        transpose=options.transpose,
        text_encoding=options.text_encoding,
        # The default type is that of the new records, and says nothing of the old ones.
        reading=replace(options.reading, dtype=request.keywords.get("dtype")),
        dtype=options.packed_dtype,
        max_pixels=options.max_pixels,
        workers=options.workers,
        progress=options.progress,
        max_bytes=options.byte_limit,
        output_folder=storage.absolute(output.folder),
        is_output=is_output,
    )


def list_sources(
    arguments: Sequence[SourceArgument],
    options: SourceOptions,
    only_classes: Sequence[str],
    *,
    is_legend: bool,
) -> Source:
    """With `is_legend`, the classes give the values of masks a meaning, which records have."""
    if is_legend and options.classes:
        arguments = [one._replace(has_own_classes=_holds_records(one)) for one in arguments]
    if not (only_classes and options.classes):
        return _joined(arguments, options)
    # The file need not list the classes that are left out, unless it gives numbers their names.
    source = _joined(arguments, replace(options, classes=None))
    has_them = set(map(nfc, only_classes)) <= set(source.class_table().values())
    return source if has_them else _joined(arguments, options)


def _holds_records(argument: SourceArgument) -> bool:
    from recordsmith.dataset.discovery import discover

    try:
        return any(dataset.manifest for dataset in discover(argument.location))
    except UsageError:
        return False


def _options_for(argument: SourceArgument, options: SourceOptions) -> SourceOptions:
    classes = None if argument.has_own_classes else options.classes
    return replace(options, split=argument.split, classes=classes)


def _joined(arguments: Sequence[SourceArgument], options: SourceOptions) -> Source:
    if len(arguments) == 1:
        source = _open(arguments[0], options)
    else:
        from recordsmith.sources.joined_classes import NamedSource
        from recordsmith.sources.joining import joined

        source = joined([NamedSource(*pair) for pair in _each_source(arguments, options)])
        if options.classes and 0 in source.present_labels():  # One source need not have it too.
            untrue = title_warning(source.classes[0], options.classes)
            source = replace(source, warnings=tuple(w for w in source.warnings if w != untrue))
    if not source.records and replace(options.reading, dtype=None).is_given:
        raise UsageError(
            "--image-key, --label-key, --shape, --channels-first and --bgr are for TFRecords, "
            "and no SOURCE is such"
        )
    if not source.records and options.reading.dtype:
        check_choice("--dtype", options.reading.dtype, PACKED_DTYPES)
    if options.task == "auto" and not options.keep_columns:
        return source
    from recordsmith.sources.targets.asked import as_asked

    return as_asked(source, options)


def _each_source(
    arguments: Sequence[SourceArgument], options: SourceOptions
) -> Iterator[tuple[str, Source]]:
    from recordsmith.dataset.discovery import discover
    from recordsmith.sources.formats.records.reading import read_dataset

    has_tables = any(map(_could_be_table, arguments))
    for key, alike in groupby(arguments, _shard_group):
        first, *others = alike
        if isinstance(key, tuple):  # The shell has expanded a glob of shards.
            for dataset in discover([one.location for one in (first, *others)]):
                source = read_dataset(dataset, _options_for(first, options))
                yield dataset.name, _in_its_split(first, source)
        elif has_tables and not _could_be_table(first):
            yield first.location, _open(first, _without_table_options(options))
        else:
            yield first.location, _open(first, options)


def _shard_group(argument: SourceArgument) -> str | tuple[str, str | None]:
    """Shards of one folder and split have the same pair; any other SOURCE has its location."""
    location, split = argument.location, argument.split
    return (storage.split(location)[0], split) if is_records_file(location) else location


def _could_be_table(argument: SourceArgument) -> bool:
    entry = storage.info(argument.location)
    is_file = entry is not None and entry.kind == "file"
    return is_file and not (
        _ARCHIVE.search(argument.location) or is_records_file(argument.location)
    )


def _without_table_options(options: SourceOptions) -> SourceOptions:
    """Beside a table, they are not meant for a folder of images."""
    return replace(
        options,
        task="auto",
        path_column=None,
        label_column=None,
        split_column=None,
        columns=(),
        keep_columns=(),
        images=None,
    )


def _open(argument: SourceArgument, options: SourceOptions) -> Source:
    source = open_source(argument.location, _options_for(argument, options))
    return _in_its_split(argument, source)


def _in_its_split(argument: SourceArgument, source: Source) -> Source:
    location, split = argument.location, argument.split
    if not len(source.items):
        raise nothing_to_pack(location, source.rejected, "record" if source.records else "image")
    if split is None:
        return source
    merged = f"all of {location} goes to {split}, though it has the splits {listed(source.splits)}"
    warnings = (*source.warnings, merged) if len(source.splits) > 1 else source.warnings
    return replace(source, splits={split: np.arange(len(source.items))}, warnings=warnings)

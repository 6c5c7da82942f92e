"""Lists the sources, and settles what is to be packed and with which options."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.manifest import Legend, Manifest
from recordsmith.dataset.naming import MANIFEST_SUFFIX
from recordsmith.errors import DataError, UsageError
from recordsmith.options import ANNOTATED_TASKS, DETECTION, SEGMENTATION
from recordsmith.output.existing import is_no_shard
from recordsmith.output.inputs import identity
from recordsmith.packing.inputs.inheriting import overridden
from recordsmith.packing.inputs.records import check_taking_apart, is_copied, options_of_records
from recordsmith.packing.inputs.request import Request
from recordsmith.packing.options import Keywords, PackOptions, pack_options
from recordsmith.packing.updating.labels import Labels, with_old_labels
from recordsmith.sources.context import Context
from recordsmith.sources.opening import open_dataset, open_sources
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.source import Source
from recordsmith.sources.stages.selecting import numbered_anew, only_classes, with_given_classes
from recordsmith.sources.tree.files import Numbers
from recordsmith.sources.tree.inventory import OwnOutput
from recordsmith.text import listed
from recordsmith.textfile import read_text

if TYPE_CHECKING:
    from recordsmith.packing.excluding.name_list import NameList
    from recordsmith.packing.updating.lock_file import Lock


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Listing:
    found: Source
    """Every image of the sources is here."""
    source: Source
    """The images that --only-classes keeps have their final labels here. None is excluded yet."""
    numbers: Numbers
    """Each item of `source` has this place in `found`."""
    where: str
    options: PackOptions
    given: frozenset[str]
    """The user gave these options."""
    context: Context
    excluded: Sequence["NameList"]
    like: Source | None
    like_manifest: Manifest | None
    lock: "Lock | None"
    labels: Labels
    legend: Legend | None
    is_in_place: bool
    """This pack is an update of the dataset at its own OUTPUT."""
    is_copy: bool
    could_lack_output: bool
    """The arguments would make as much sense with OUTPUT as one more SOURCE."""


def make_listing(request: Request, scratch: str, relay: str | None = None) -> Listing:
    manifest, lock = request.like.manifest if request.like else None, request.lock
    context, legend = _context(request, manifest, scratch)
    found = open_sources(request.arguments, replace(context, relay=relay))
    options, is_copy = _final_options(request, found)
    if found.task == SEGMENTATION:
        legend = legend or _given_legend(options)
    like = read_earlier(request.like, context, found.task) if request.like else None
    source, numbers = _of_kept_classes(found, options)
    where = listed(argument.location for argument in request.arguments)
    if not len(source.items):
        raise DataError(f"no records: the options leave out every image of {where}")
    source, labels = _with_final_labels(source, options, _old_labels(like, lock))
    first, *further = request.arguments
    return Listing(
        found=found,
        source=_with_offset(source, int(options.label_offset)),
        numbers=numbers,
        where=where,
        options=options,
        given=frozenset(request.keywords) - request.inherited,
        context=context,
        excluded=request.excluded,
        like=like,
        like_manifest=manifest,
        lock=lock,
        labels=labels,
        legend=legend,
        is_in_place=bool(lock and lock.ledger) or _is_like_output(request),
        is_copy=is_copy,
        could_lack_output=not first.samples and bool(further or first.split or found.records),
    )


def _context(
    request: Request, like: Manifest | None, scratch: str
) -> tuple[Context, Legend | None]:
    """Return the context for reading, and the legend of --like, which applies without --classes."""
    options, legend = request.options, like.legend if like else None
    if legend and not options.classes:
        options = replace(options, classes=_saved_legend(legend, scratch, options.text_encoding))
    has_masks = bool(like and like.schema.task == SEGMENTATION)
    context = Context(
        options=options,
        scratch=scratch,
        output=_own_output(request),
        classes_are_legend=has_masks,
        explains=options.dry_run,
        inherited=request.inherited,
    )
    return context, None if request.options.classes else legend


def _own_output(request: Request) -> OwnOutput:
    output = request.output
    own_names = output.staging_name, output.manifest_name, output.label_map_name
    shards = output.shard_pattern(request.options.new_splits)

    def holds(name: str) -> bool:
        if not shards.fullmatch(name):
            return name in (*own_names, f"{output.stem}.index")
        entry = storage.info(output.path(name))
        return entry is not None and entry.kind == "file" and not is_no_shard(output.path(name))

    return OwnOutput(storage.absolute(output.folder), holds)


def _is_like_output(request: Request) -> bool:
    path, output = request.like and request.like.manifest_path, request.output
    return bool(path and identity(path) == identity(output.path(output.manifest_name)))


def _final_options(request: Request, found: Source) -> tuple[PackOptions, bool]:
    """Return the options with the sources' defaults, and whether records are copied whole."""
    keywords = request.keywords
    if found.records:
        keywords = _for_records(request, found)
    elif column := _missing_group_column(request, found):
        raise UsageError(
            f"--group-column is for label tables; no SOURCE has a column '{column}'",
            advice="To group by the files' names, give --group-pattern.",
        )
    options = request.options
    if "on_bad_box" in keywords.keys() - request.inherited and found.task != DETECTION:
        raise UsageError("--on-bad-box is for boxes, and none were read")
    if found.bands not in (None, 4):
        _check_bands(found, options)
    if found.task in ANNOTATED_TASKS:
        keywords = {**keywords, "task": found.task}
        options = pack_options(keywords)
    if not found.records:
        return options, False
    own = {name: value for one in request.arguments for name, value in one.options.items()}
    given = {k: v for k, v in keywords.items() if k not in {"rename_class"} & request.inherited}
    is_copy = is_copied(found, given | own)
    if not is_copy:
        check_taking_apart(found, keywords)
    return pack_options(overridden(options_of_records(found), keywords)), is_copy


def _check_bands(found: Source, options: PackOptions) -> None:
    counts = {options.given_channels, *(one.options.get("channels", 3) for one in found.records)}
    if counts - {None, found.bands}:
        raise UsageError(
            f"images of {found.bands} channels cannot be brought to another number of them"
        )


def _for_records(request: Request, found: Source) -> Keywords:
    """Drop the options of --like that have had their effect on the records already."""
    spent = {"take"} if _holds_like(request, found) else set()
    if column := _missing_group_column(request, found):
        raise UsageError(f"--group-column: the records have no feature '{column}'")
    return {k: v for k, v in request.keywords.items() if k not in spent & request.inherited}


def _missing_group_column(request: Request, found: Source) -> str | None:
    """Return the group column if the source lacks it and no earlier pack knows the groups."""
    column, ledger = request.options.group_column, request.lock and request.lock.ledger
    is_known = "group_column" in request.inherited or (ledger and ledger.group_column == column)
    return None if is_known or column in found.columns else column


def _holds_like(request: Request, source: Source) -> bool:
    """Return whether the dataset of --like is one of the sources."""
    files = {identity(path) for records in source.records for path in records.paths}
    return bool(request.like and any(identity(file.path) in files for file in request.like.files))


def read_earlier(like: DatasetFiles, context: Context, task: str) -> Source:
    """List the records of an earlier pack. Options that say how to read apply only to others'."""
    reading = {} if like.manifest else vars(context.options.reading)
    options = SourceOptions(max_bytes=context.options.max_bytes, task=task, **reading)
    return open_dataset(like, Context(options=options, scratch=context.scratch))


def _of_kept_classes(found: Source, options: PackOptions) -> tuple[Source, Numbers]:
    if options.kept_classes:
        return only_classes(found, options.kept_classes)
    return found, np.arange(len(found.items))


def _old_labels(like: Source | None, lock: "Lock | None") -> tuple[Labels, str] | None:
    """Return the labels to keep, and the option that they come from."""
    if lock and lock.ledger:
        return lock.ledger.labels, f"--lock {lock.path}"
    return (Labels.of(like), f"--like {like.records[0].origin.name}") if like else None


def _with_final_labels(
    source: Source, options: PackOptions, old: tuple[Labels, str] | None
) -> tuple[Source, Labels]:
    if options.kept_classes and source.given_classes:
        source = with_given_classes(source, source.given_classes, str(options.classes_origin))
    elif options.kept_classes and old is None:
        source = numbered_anew(source)
    if old is None:
        return source, Labels.of(source)
    source = with_old_labels(*old, source, are_given=bool(options.classes))
    # A source without any labels does not change the task.
    return source, replace(Labels.of(source), task=old[0].task)


def _with_offset(source: Source, offset: int) -> Source:
    if not offset:
        return source
    if min([*source.classes, *source.present_labels()[:1]], default=0) < -offset:
        raise UsageError(f"--label-offset {offset} would make a label negative")
    return source.with_label_offset(offset)


def _given_legend(options: PackOptions) -> Legend | None:
    if names := options.class_list:
        return Legend("classes.txt", "".join(f"{name}\n" for name in names))
    path = options.classes_path
    if not path or path.endswith(MANIFEST_SUFFIX):
        return None
    text = read_text(storage.read(path), path, options.text_encoding).text
    # Line ends differ between checkouts, and must not change the manifest.
    return Legend(storage.split(path)[1].partition("?")[0], text.replace("\r\n", "\n"))


def _saved_legend(legend: Legend, scratch: str, encoding: str | None) -> str:
    """Write the legend where it can be read just as --classes was."""
    path = os.path.join(scratch, "legend", legend.name)
    storage.save(path, legend.text.encode(encoding or "utf-8", "replace"))
    return path

"""What is to be packed, and with which options, once the sources have been listed."""

from dataclasses import dataclass, replace

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.errors import DataError, UsageError
from recordsmith.options import ANNOTATED_TASKS
from recordsmith.output.inputs import identity
from recordsmith.packing.excluding.names import EXCLUDED, exclude
from recordsmith.packing.inputs import copying, inheriting
from recordsmith.packing.inputs.inheriting import overridden
from recordsmith.packing.inputs.opening import list_sources, source_options
from recordsmith.packing.inputs.request import Request
from recordsmith.packing.options import Keywords, PackOptions, pack_options
from recordsmith.sources.classes import from_one, label_table
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.text import listed

_NOT_FOR_RECORDS = frozenset(
    ("images", "path_column", "label_column", "split_column", "label_pattern", "transpose")
)


@dataclass(frozen=True, kw_only=True)
class Listing:
    found: Source
    """All that the sources hold."""
    source: Source
    """What is to be packed, with its final labels."""
    options: PackOptions
    like: Source | None
    is_copy: bool
    could_lack_output: bool
    """Whether the arguments would make as much sense with OUTPUT as one more SOURCE."""


def make_listing(request: Request, scratch: str) -> Listing:
    opening = source_options(request, scratch)
    found = list_sources(request.arguments, opening, request.options.kept_classes)
    options, is_copy = _final_options(request, found)
    like = _read_like(request.like, opening, found.task) if request.like else None
    source = _selected(_without_excluded(found, request), options, opening, like)
    _require_items(source, request, "the options leave")
    first, *further = request.arguments
    return Listing(
        found=found,
        source=source,
        options=options,
        like=like,
        is_copy=is_copy,
        could_lack_output=bool(further or first.split or found.records),
    )


def _require_items(source: Source, request: Request, cause: str) -> None:
    if not len(source.items):
        locations = listed(argument.location for argument in request.arguments)
        raise DataError(f"no records: {cause} out every image of {locations}")


def _final_options(request: Request, found: Source) -> tuple[PackOptions, bool]:
    """With the defaults that depend on the sources; and whether records are copied whole."""
    keywords = request.keywords
    if found.records:
        keywords = _for_records(request, found)
    elif (column := request.options.group_column) and column not in found.columns:
        origin = " (from --like)" if "group_column" in request.inherited else ""
        raise UsageError(
            f"--group-column{origin} is for label tables; no SOURCE has a column '{column}'",
            advice="To group by the files' names, give --group-pattern.",
        )
    options = request.options
    if found.task in ANNOTATED_TASKS:
        keywords = {**keywords, "task": found.task}
        options = pack_options(keywords)
    elif "on_bad_box" in keywords or options.annotations:
        raise UsageError(
            "--annotations and --on-bad-box are for boxes and masks, and none were read"
        )
    if not found.records:
        return options, False
    is_copy = copying.is_copied(found, keywords)
    if not is_copy:
        copying.check_taking_apart(found, keywords)
    return pack_options(overridden(inheriting.options_of_records(found), keywords)), is_copy


def _for_records(request: Request, found: Source) -> Keywords:
    """Without the options of --like that have had their effect on the records already."""
    spent = {"take"} if _holds_like(request, found) else set()
    given = {key for key, value in request.keywords.items() if value} - request.inherited
    if inheriting.are_all_records(found) and (idle := sorted(given & _NOT_FOR_RECORDS)):
        raise UsageError(
            f"--{idle[0].replace('_', '-')} does not apply to TFRecords, and every SOURCE is such",
            advice="Leave it out. --image-key and --label-key choose among their features.",
        )
    if (column := request.options.group_column) and column not in found.columns:
        if "group_column" in given:
            raise UsageError(f"--group-column: the records have no feature '{column}'")
        spent.add("group_column")
    return {k: v for k, v in request.keywords.items() if k not in spent & request.inherited}


def _holds_like(request: Request, source: Source) -> bool:
    """Whether the dataset of --like is one of the sources."""
    files = {identity(path) for records in source.records for path in records.paths}
    return bool(request.like and any(identity(file.path) in files for file in request.like.files))


def _read_like(like: DatasetFiles, given: SourceOptions, task: str) -> Source:
    from recordsmith.sources.formats.records.reading import read_dataset

    options = SourceOptions(scratch=given.scratch, max_bytes=given.max_bytes, task=task)
    return read_dataset(like, options if like.manifest else replace(options, reading=given.reading))


def _without_excluded(source: Source, request: Request) -> Source:
    source = exclude(source, request.excluded)
    _require_items(source, request, "--exclude leaves")
    manifest = request.like and request.like.manifest
    before = {name for name, why in manifest.left_out if why == EXCLUDED} if manifest else None
    if request.like and before and _holds_like(request, source):
        # A place such as 'train.tfrecords#7' was of its source, and names another record in it.
        files = {storage.split(file.path)[1] for file in request.like.files}
        before = {name for name in before if name.rpartition("#")[0] not in files}
    return source.without_names(before, EXCLUDED) if before else source


def _selected(
    source: Source, options: PackOptions, given: SourceOptions, like: Source | None
) -> Source:
    """What the options keep, with its final labels."""
    if options.kept_classes:
        from recordsmith.sources.selecting import numbered_anew, only_classes

        source = only_classes(source, options.kept_classes)
        if given.classes:
            names = [*source.classes.values()]
            classes = label_table({"": names}, given).classes
            source = source.renumbered(from_one(classes, names) if source.objects else classes)
        elif like is None:
            source = numbered_anew(source)
    if like is not None:
        from recordsmith.packing.updating.like import with_labels_of

        source = with_labels_of(like, source, are_given=bool(given.classes))
    if options.label_offset:
        if min([*source.classes, *source.present_labels()[:1]], default=0) < -options.label_offset:
            raise UsageError(f"--label-offset {options.label_offset} would make a label negative")
        source = source.with_label_offset(int(options.label_offset))
    return source

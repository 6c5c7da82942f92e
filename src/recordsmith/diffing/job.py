"""Lists both datasets, matches their records, and decodes only what the bytes leave open."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.find_schema import find_schema, options_beside
from recordsmith.dataset.naming import usual_split
from recordsmith.diffing.entries import DecodeTask, EntrySettings, decode_records, list_file
from recordsmith.diffing.notes import notes_on
from recordsmith.diffing.result import ABSENT, Difference
from recordsmith.diffing.side import Side
from recordsmith.diffing.targets import DescribedTargets
from recordsmith.errors import machine_errors
from recordsmith.identity import Matching, Traits
from recordsmith.images.types import Array
from recordsmith.options import DIFF_KINDS, Datasets, check_choice, split_at_commas
from recordsmith.options.keywords import with_keywords
from recordsmith.options.shared import DecodingOptions, ReadOptions, WorkerOptions
from recordsmith.progress import Advance, step
from recordsmith.schema.labels import renumbered
from recordsmith.schema.schema import Schema
from recordsmith.schema.stored import CLASS_TEXT_KEY, COLOUR_SPACE_KEY, SOURCE_ID_KEY
from recordsmith.workers import FEW_BYTES, Pool, open_pool


@dataclass(frozen=True, kw_only=True)
class DiffOptions(WorkerOptions, DecodingOptions, ReadOptions):
    fail_on: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for kind in split_at_commas(self.fail_on):
            check_choice("--fail-on", kind, DIFF_KINDS)


@with_keywords(DiffOptions)
def diff(old: Datasets, new: Datasets, options: DiffOptions) -> Difference:
    """Tell which records were added, removed, relabelled, moved to another split or changed.

    The keywords are the options of `recordsmith diff`. A difference raises nothing: `ok` is false
    if one is of a kind in `fail_on`.
    """
    with machine_errors():
        datasets = discover_one(old), discover_one(new)
        for dataset in datasets:
            dataset.require_whole()
        settings = _settings(datasets, options)
        files = [file for dataset in datasets for file in dataset.files]
        size = sum(file.size for file in files)
        is_private = any(storage.is_private(file.path) for file in files)
        with open_pool(options.workers, processes=size > FEW_BYTES and not is_private) as pool:
            with step(options.progress, "Reading both", size) as advance:
                before = _read_side(datasets[0], settings[0], pool, advance)
                now = _read_side(datasets[1], settings[1], pool, advance)
            return _compare(before, now, pool, options)


def _settings(datasets: Sequence[DatasetFiles], options: DiffOptions) -> list[EntrySettings]:
    schemas = [
        find_schema(dataset, options_beside(dataset, other, options), options.byte_limit)
        for dataset, other in (datasets, datasets[::-1])
    ]
    with_shapes = all(schema.image and schema.image.knows_pixels for schema in schemas)
    columns = tuple(sorted(_kept_columns(schemas[0]) & _kept_columns(schemas[1])))
    limits = options.byte_limit, options.max_pixels
    return [EntrySettings(schema, *limits, with_shapes, columns) for schema in schemas]


def _kept_columns(schema: Schema) -> set[str]:
    """Return the further features, without those that `pack` derives from others."""
    return schema.stored.features.keys() - {SOURCE_ID_KEY, CLASS_TEXT_KEY, COLOUR_SPACE_KEY}


def _read_side(found: DatasetFiles, settings: EntrySettings, pool: Pool, advance: Advance) -> Side:
    entries = pool.run(partial(list_file, settings), found.files, len(found.files), advance)
    return Side(found, settings, entries)


def _compare(old: Side, new: Side, pool: Pool, options: DiffOptions) -> Difference:
    old_targets, new_targets = DescribedTargets(old, new), DescribedTargets(new, old)
    splits = _split_numbers(old.dataset, new.dataset)
    before = Traits(old.rows["name"], old_targets.digests, old.split_numbers(splits))
    now = Traits(new.rows["name"], new_targets.digests, new.split_numbers(splits))
    matching, contents = Matching(before, now), (old.rows["content"], new.rows["content"])
    matching.by_content(*contents)
    if all(map(len, matching.free)):  # They may hold the same pixels in other bytes.
        _decode([old, new], matching.free, pool, options)
        matching.by_content(*contents)
        matching.by_name()

    (in_old, in_new), (removed, added) = matching.pairs, matching.free
    differs = {
        "relabelled": old_targets.differ(in_old, new_targets, in_new),
        "moved": before.split[in_old] != now.split[in_new],
        "changed": (old.rows["content"][in_old] != new.rows["content"][in_new])
        | (old.cells[in_old] != new.cells[in_new]).any(axis=1),
    }
    return Difference(
        old=old.dataset.name,
        new=new.dataset.name,
        unchanged=int(np.count_nonzero(~np.any([*differs.values()], axis=0))),
        renumbered=tuple(renumbered(old.classes, new.classes)),
        notes=tuple(notes_on(old, new, could_pair=all(map(len, matching.free)))),
        _rows={
            "added": (np.full(len(added), ABSENT), added),
            "removed": (removed, np.full(len(removed), ABSENT)),
            **{kind: (in_old[where], in_new[where]) for kind, where in differs.items()},
        },
        _sides=(old, new),
        _targets=(old_targets, new_targets),
        _fail_on=tuple(split_at_commas(options.fail_on)),
    )


def _split_numbers(*datasets: DatasetFiles) -> dict[str, int]:
    """Number the splits of both datasets. 'val' and 'validation' are one, unless one has both."""
    usual = {name: usual_split(name) or name for dataset in datasets for name in dataset.splits}
    if any(len({*map(usual.get, dataset.splits)}) < len(dataset.splits) for dataset in datasets):
        usual = {name: name for name in usual}
    return {name: [*usual.values()].index(spelling) for name, spelling in usual.items()}


def _decode(sides: list[Side], rows: Sequence[Array], pool: Pool, options: DiffOptions) -> None:
    parts = [
        (side, file, some)
        for side, wanted in zip(sides, rows, strict=True)
        for file, some in side.undecoded(wanted)
    ]
    if not parts:
        return
    tasks = (DecodeTask(side.settings, f, side.rows["offset"][some]) for side, f, some in parts)
    with step(options.progress, "Comparing pixels", sum(f.size for _, f, _ in parts)) as advance:
        results = pool.run(decode_records, tasks, len(parts), advance)
    for (side, _, some), decoded in zip(parts, results, strict=True):
        side.set_decoded(some, decoded)

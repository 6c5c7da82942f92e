"""The check that --overwrite does not take the last SOURCE for a forgotten OUTPUT."""

from itertools import islice

import numpy as np

from recordsmith.dataset.discovery import discover
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.find_schema import find_schema
from recordsmith.dataset.reading import FileReader
from recordsmith.errors import UsageError
from recordsmith.options import MAX_PIXELS
from recordsmith.options.shared import ReadOptions
from recordsmith.output.existing import find_existing
from recordsmith.output.inputs import identity
from recordsmith.packing import prescan
from recordsmith.packing.inputs.inheriting import are_all_records
from recordsmith.packing.inputs.listing import Listing
from recordsmith.packing.plan import Plan
from recordsmith.packing.updating.matching import stored_hashes
from recordsmith.schema.records import read_records
from recordsmith.sources.source import Source
from recordsmith.tfrecord.framing import framed
from recordsmith.workers import Pool

_SAMPLE = 32


def refuse_to_lose_a_source(plan: Plan, listing: Listing, pool: Pool) -> None:
    """In `pack a/ b/ --overwrite`, b may be a source and OUTPUT forgotten.

    So a dataset is replaced only if these sources could give its images again.
    """
    output, like = plan.output, listing.like
    manifest = identity(output.path(output.manifest_name))
    if like and plan.update and identity(like.records[0].manifest_path or "") == manifest:
        is_update = 2 * plan.update.unchanged >= len(like.items)
        if not (is_update or _can_be_made_again(plan, listing.found, pool, share=0.5)):
            raise UsageError(
                f"--overwrite would replace {output.location}, and most of its images are not in "
                "these sources. It may be a SOURCE, with OUTPUT forgotten",
                advice="Add a new OUTPUT at the end to keep its images, or put one in its place "
                "to leave them out.",
            )
    elif listing.could_lack_output:
        # Files are deleted and edited between two packs, and records are not.
        share = 1 if are_all_records(listing.found) else 0.5
        if not _can_be_made_again(plan, listing.found, pool, share):
            raise UsageError(
                f"--overwrite would replace {output.location}, which has records that are not "
                "made of these sources. It may be a SOURCE, with OUTPUT forgotten",
                advice="Add an OUTPUT at the end. If it is the OUTPUT, delete its files first.",
            )


def _can_be_made_again(plan: Plan, source: Source, pool: Pool, share: float) -> bool:
    """Whether the source gives this share of the records that lie at OUTPUT."""
    output = plan.output
    existing = find_existing(output, plan.splits, [shard.name for shard in plan.shards])
    if existing.manifest and len(source.items) < share * existing.manifest.records:
        return False
    names = [output.manifest_name] if existing.manifest else sorted(existing.names)
    if not names:
        return True
    old = discover([*map(output.path, names)])[0]
    sample = _sample(old)
    return _found_again(old, sample, source, pool) >= share * len(sample)


def _sample(dataset: DatasetFiles) -> list[tuple[str | None, bytes]]:
    """The names and the contents of some records."""
    schema, sample = find_schema(dataset, ReadOptions()), []
    files = [file for file in dataset.files if file.size]
    for number in prescan.spread(len(files), _SAMPLE) if files else ():
        for block in islice(FileReader(files[number]).blocks(), 1):
            some = block.take(prescan.spread(len(block.starts), -(-_SAMPLE // len(files))).tolist())
            for index, record in enumerate(read_records(some, schema)):
                sample.append((record.source, bytes(record.content) or framed(some.payload(index))))
    return sample


def _found_again(
    old: DatasetFiles, sample: list[tuple[str | None, bytes]], source: Source, pool: Pool
) -> int:
    suspects = np.flatnonzero(np.isin(source.items.sizes(), [len(one) for _, one in sample]))
    hashes = [prescan.content_hashes(pool, source.items, suspects)]
    # A name gains or loses its source's folder in front as other sources come and go.
    names = {name for name, _ in sample if name}
    names |= {name.partition("/")[2] for name in names}
    namesakes = np.flatnonzero([n in names or n.partition("/")[2] in names for n in source.names()])
    if len(namesakes) and old.manifest and old.manifest.settings:
        hashes.append(stored_hashes(pool, source, namesakes, old.manifest.settings, MAX_PIXELS))
    return int(
        np.isin([prescan.content_hash(one) for _, one in sample], np.concatenate(hashes)).sum()
    )

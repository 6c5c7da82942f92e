"""Checks that --overwrite does not take the last SOURCE for a forgotten OUTPUT."""

from recordsmith.dataset.discovery import discover
from recordsmith.errors import DataError, UsageError
from recordsmith.output.existing import find_existing
from recordsmith.packing.excluding.exclusions import unreadable_items
from recordsmith.packing.inputs.listing import Listing, read_earlier
from recordsmith.packing.plan import Plan
from recordsmith.packing.updating.ledger import ledger_of
from recordsmith.packing.updating.recognising import recognise
from recordsmith.text import listed
from recordsmith.workers import Pool

_ADVICE = "Add a new OUTPUT at the end to merge them, or write --output before it to replace it."


def refuse_to_lose_records(plan: Plan, listing: Listing, pool: Pool) -> None:
    """Refuse to overwrite an OUTPUT whose records the sources cannot give again.

    In `pack a/ b/ c/ --overwrite`, c may be a SOURCE that has the only copy of its records. So with
    several sources, no record may be lost. An update in place from one source may lose those that
    were deleted, unless they are so many that the source seems to hold only new images.
    """
    output, changes = plan.output, plan.division.changes
    existing = find_existing(output, plan.splits, [shard.name for shard in plan.shards])
    names = [output.manifest_name] if existing.manifest else sorted(existing.names)
    if not names:
        return
    is_strict = listing.could_lack_output
    if changes and plan.is_in_place and not (is_strict and listing.lock):
        lost, count = changes.lost, changes.old_count
    elif is_strict:
        lost, count = _lost_records([*map(output.path, names)], plan, listing, pool)
    else:
        return
    if len(lost) > (0 if is_strict else count / 2):
        raise UsageError(
            f"--overwrite would replace {output.location}, and {len(lost):,} of its {count:,} "
            f"records are in none of the sources, such as {listed(lost[:3])}. It may be a SOURCE, "
            "with OUTPUT forgotten",
            advice=_ADVICE,
        )


def _lost_records(
    paths: list[str], plan: Plan, listing: Listing, pool: Pool
) -> tuple[list[str], int]:
    """Return the names of the records that the sources cannot give again, and the total."""
    lost, count = [], 0
    try:
        datasets = [
            read_earlier(one, listing.context, listing.found.task) for one in discover(paths)
        ]
    except DataError as error:
        raise UsageError(
            f"--overwrite would replace {plan.output.location}, which cannot be read to tell "
            "whether records would be lost. It may be a SOURCE, with OUTPUT forgotten",
            [error.args[0]],
            "Write --output before it to replace it.",
        ) from error
    unreadable = unreadable_items(listing.found, listing.excluded, None)
    for dataset in datasets:
        ledger = ledger_of(dataset, None, pool)
        rows = recognise(ledger, listing.found, plan.options, pool, unreadable).lost_rows()
        lost += [ledger.images.names[row] for row in rows.tolist()]
        count += len(ledger.images)
    return lost, count

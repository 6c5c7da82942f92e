import sys
from typing import Any

import click

from recordsmith.cli import shared
from recordsmith.cli.running import Console, command
from recordsmith.options import DIFF_KINDS
from recordsmith.options.shared import DecodingOptions, ReadOptions, WorkerOptions


@command("""
  recordsmith diff v1/ v2/
  recordsmith diff v1/ v2/ --fail-on moved --fail-on renumbered
  recordsmith diff 'theirs/*.tfrecord' clean/ --json > changes.json""")
@click.argument("old", type=shared.PATH)
@click.argument("new", type=shared.PATH)
@click.option(
    "--fail-on",
    multiple=True,
    metavar="KIND",
    shell_complete=lambda context, option, start: [k for k in DIFF_KINDS if k.startswith(start)],
    help=f"Exit with 1 on this kind of change; repeatable: {', '.join(DIFF_KINDS)}.",
)
@shared.flags(ReadOptions, DecodingOptions, WorkerOptions)
def diff(console: Console, old: str, new: str, **given: Any) -> None:
    """Show what changed between two datasets.

    OLD and NEW are each the OUTPUT of pack, a manifest, a shard, a quoted glob, a folder or a URL.
    Records are matched by their pixels, and then by their source's name.
    """
    from recordsmith.diffing.job import diff
    from recordsmith.reports.differences import differences

    found = diff(old, new, progress=console.progress, **given)
    is_judged = "fail_on" in given or not any(found.counts.values())
    console.show(found.to_json, lambda: differences(found), found.ok if is_judged else None)
    if not found.ok:
        if console.quiet and not console.as_json:
            console.complain(differences(found), verdict=False)
        sys.exit(1)

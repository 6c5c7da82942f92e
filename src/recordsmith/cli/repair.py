from typing import Any

import click

from recordsmith.cli import shared
from recordsmith.cli.running import Console, command
from recordsmith.options.shared import CommandOptions, WorkerOptions


@command("""
  recordsmith repair out.tfrecords fixed/out.tfrecords
  recordsmith repair 'theirs/train-*' fixed.tfrecords.gz --json""")
@click.argument("dataset", type=shared.PATH)
@click.argument("output", type=shared.PATH)
@click.option("--overwrite", is_flag=True, help="Replace a dataset that is at OUTPUT.")
@shared.flags(CommandOptions, WorkerOptions)
def repair(console: Console, dataset: str, output: str, **given: Any) -> None:
    """Save the intact records of damaged shards.

    Copies them into new shards at OUTPUT, and says what was lost. The originals are only read.
    """
    from recordsmith.repairing.job import repair
    from recordsmith.reports.summaries import repairing

    result = repair(dataset, output, progress=console.progress, **given)
    console.show(result.to_json, lambda: repairing(result))

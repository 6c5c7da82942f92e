from typing import Any

import click

from recordsmith.cli import shared
from recordsmith.cli.running import Console, command
from recordsmith.options.shared import DecodingOptions, ReadOptions, WorkerOptions


@command("""
  recordsmith unpack out.tfrecords ./images
  recordsmith unpack theirs.tfrecord ./images --shape 64x64x3""")
@click.argument("dataset", type=shared.PATH)
@click.argument("folder", type=shared.PATH)
@shared.flags(ReadOptions, DecodingOptions, WorkerOptions)
def unpack(console: Console, dataset: str, folder: str, **given: Any) -> None:
    """Turn records back into image files.

    Writes FOLDER/[SPLIT/]CLASS/NAME, with every pixel intact. Boxes go into COCO's JSON, and masks
    into files of their own. FOLDER must be new or empty.
    """
    from recordsmith.reports.summaries import unpacking
    from recordsmith.unpacking.job import unpack

    result = unpack(dataset, folder, progress=console.progress, **given)
    console.show(result.to_json, lambda: unpacking(result))

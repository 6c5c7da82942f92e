from functools import partial
from typing import Any

import click

from recordsmith.cli import shared
from recordsmith.cli.running import Console, command
from recordsmith.inspecting.options import InspectOptions

_GROUPS = {
    "What to show": "--limit --record --split --only-classes --preview --code",
    **shared.READING_GROUP,
}


@command(
    """
  recordsmith inspect out.tfrecords
  recordsmith inspect 'data/train-*' --record 17
  recordsmith inspect out.tfrecords --preview sheet.png
  recordsmith inspect data/ --split val --only-classes cat --preview a.png
  recordsmith inspect theirs.tfrecord --code > read.py""",
    _GROUPS,
)
@shared.datasets
@shared.flags(InspectOptions)
def inspect(console: Console, datasets: tuple[str, ...] = (), **given: Any) -> None:
    """Show what is in TFRecord files.

    DATASET is the OUTPUT of pack, a manifest, a shard, a glob, a folder or a URL; by default the
    current folder. This is quick, and judges nothing.
    """
    from recordsmith.api.inspecting import inspect_one
    from recordsmith.dataset.discovery import discover, discover_one
    from recordsmith.reports import terminal

    options = InspectOptions(progress=console.progress, **given)
    is_for_one = options.code or options.preview
    for dataset in [discover_one(datasets)] if is_for_one else discover(datasets):
        found = inspect_one(dataset, options)
        if found.code and not console.as_json:
            click.echo(found.code, nl=False)
        else:
            console.show(found.to_json, partial(terminal.inspection, found))

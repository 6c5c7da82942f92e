from typing import Any

import click

from recordsmith.cli import shared
from recordsmith.cli.running import Console, command
from recordsmith.options.declaring import flag_name
from recordsmith.packing.options import DECLARED, HEADINGS, PackOptions

_GROUPS = {
    heading: " ".join(flag_name(name) for name, one in DECLARED.items() if one.group == heading)
    for heading in HEADINGS
}
_GROUPS[HEADINGS[0]] += " --output"


@command(
    """
  recordsmith pack ./images out.tfrecords
  recordsmith pack ./images out.tfrecords --size 224 --split val=10%
  recordsmith pack ./images out/ --encoding original --on-error skip
  recordsmith pack labels.csv out.tfrecords --folds 5 --group-column patient
  recordsmith pack train=train.csv test=test_images/ out/ --size 224
  recordsmith pack ./download out/ --match '*/{split}/{label}/*.jpg'
  recordsmith pack ./images out/ --join metadata.csv --label-column dx
  recordsmith pack old/ more_images/ all/ --shards 16
  recordsmith pack ./images v2/ --like v1/
  recordsmith pack images data/ --split val=10% --lock data.lock --overwrite
  recordsmith pack cifar-10-binary.tar.gz cifar.tfrecords --split val=5000
  recordsmith pack labels.csv s3://bucket/out.tfrecords --images ./photos""",
    _GROUPS,
    common=HEADINGS[0],
)
@click.argument("paths", metavar="SOURCE... OUTPUT", nargs=-1, type=shared.PATH)
@click.option(
    "--output",
    "-o",
    type=shared.PATH,
    metavar="OUTPUT",
    help="Name OUTPUT here; all arguments are then SOURCEs.",
)
@shared.flags(PackOptions)
def pack(console: Console, paths: tuple[str, ...] = (), **given: Any) -> None:
    """Pack images into TFRecord shards.

    SOURCE is a folder of class folders, a label table, images with boxes or masks, CIFAR, MNIST,
    .npz, Parquet or WebDataset files, a zip or tar archive of these, or TFRecords. Several sources
    become one dataset, and SPLIT=SOURCE puts all of one in that split. Run the same command again
    to finish an interrupted pack.
    """
    from recordsmith.packing.inputs.arguments import NamedOutput
    from recordsmith.packing.job import pack
    from recordsmith.reports.summaries import packing

    given.setdefault("config", shared.project_file())
    output = NamedOutput(given.pop("output")) if "output" in given else None
    sources, last = (paths, None) if output or len(paths) < 2 else (paths[:-1], paths[-1])
    result = pack(sources or None, output or last, progress=console.progress, **given)
    for warning in result.warnings:
        console.warn(warning)
    console.show(result.to_json, lambda: packing(result))

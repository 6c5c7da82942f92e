from typing import Any

import click
from click import Choice, option

from recordsmith import options
from recordsmith.cli import shared
from recordsmith.cli.running import Console, command
from recordsmith.errors import UsageError
from recordsmith.sources.formats import SOURCE_FORMATS

_GROUPS = {
    "Common options": "--size --encoding --split --task --on-error --dry-run --output --overwrite",
    "Choosing images": "--exclude --only-classes --take --max-skipped",
    "Pictures": "--fit --shorter-side --filter --channels --dtype --quality --background --exif "
    "--transpose --stack-channels",
    "Labels, boxes and masks": "--classes --labels --label-pattern --label-offset --annotations "
    "--on-bad-box",
    "Updating": "--like --lock",
    "Splits": "--split-by --folds --group-column --group-pattern --group-similar "
    "--no-group-similar --seed",
    "Tables and other sources": "--source-format --path-column --label-column --split-column "
    "--keep-columns --images --text-encoding",
    "Other people's records as a source": "--image-key --label-key --shape --channels-first --bgr",
    "The files written": "--shards --shard-size --no-shuffle --compression --schema --dali-index "
    "--tfds",
}


@command(
    """
  recordsmith pack ./images out.tfrecords
  recordsmith pack ./images out.tfrecords --size 224 --split val=10%
  recordsmith pack ./images out/ --encoding original --on-error skip
  recordsmith pack labels.csv out.tfrecords --folds 5 --group-column patient
  recordsmith pack train=train.csv test=test_images/ out/ --size 224
  recordsmith pack old/ more_images/ all/ --shards 16
  recordsmith pack ./images v2/ --like v1/
  recordsmith pack ./images data/ --split val=10% --lock data.lock --overwrite
  recordsmith pack cifar-10-binary.tar.gz cifar.tfrecords --split val=5000
  recordsmith pack labels.csv s3://bucket/out.tfrecords --images ./photos""",
    _GROUPS,
)
@click.argument("paths", metavar="SOURCE... OUTPUT", nargs=-1, required=True, type=shared.PATH)
@option(
    "--output",
    "-o",
    type=shared.PATH,
    metavar="OUTPUT",
    help="Name OUTPUT beyond doubt; every argument is then a SOURCE.",
)
@option(
    "--source-format",
    type=Choice(SOURCE_FORMATS),
    metavar="NAME",
    help=f"{', '.join(SOURCE_FORMATS)}.  [default: auto, by content]",
)
@option(
    "--task",
    type=Choice(["auto", *options.TASKS]),
    metavar="TASK",
    help=f"{', '.join(options.TASKS)}.  [default: auto]",
)
@option("--size", metavar="N|HxW", help="Resize every image.")
@option("--fit", type=Choice(options.FITS), help="How to reach --size.  [default: stretch]")
@option("--shorter-side", type=int, metavar="N", help="Shrink, keeping the aspect ratio.")
@option("--filter", type=Choice(options.FILTERS), help="For resizing.  [default: bilinear]")
@option("--channels", type=Choice(["auto", "1", "3", "4"]), help="auto: 1 if all are grey, else 3.")
@option("--background", metavar="COLOUR", help="What transparency is laid on.  [default: white]")
@option("--exif", type=Choice(["apply", "ignore"]), help="Orientation.  [default: apply]")
@option(
    "--dtype",
    type=Choice(options.STORED_DTYPES),
    metavar="TYPE",
    help="uint8, uint16 or float32; or what raw records hold.  [default: uint8]",
)
@option(
    "--encoding",
    type=Choice(options.ENCODINGS),
    help="How pictures are stored.  [default: raw; original for boxes and masks]",
)
@option("--quality", type=int, metavar="N", help="For --encoding jpeg.  [default: 95]")
@option("--stack-channels", metavar="A,B,...", help="Make one image of 1_A.png, 1_B.png ...")
@option(
    "--classes",
    type=shared.PATH,
    metavar="FILE",
    help="Fixes the labels: a list of names, a manifest, a label map or a legend.",
)
@option(
    "--labels",
    type=Choice(["auto", "index", "coarse"]),
    help="auto: numbered classes keep their number. index: count from 0. coarse: CIFAR-100's 20.",
)
@option("--schema", type=Choice(options.SCHEMAS), help="The records' keys.  [default: recordsmith]")
@option("--label-offset", type=int, metavar="N", help="Add this to each label.")
@option("--like", type=shared.PATH, metavar="DATASET", help="Keep its options, labels and splits.")
@option(
    "--lock",
    type=shared.PATH,
    metavar="FILE",
    help="Keep labels, splits, groups and exclusions in this file, and add what is new.",
)
@option("--only-classes", metavar="A,B,...", help="Leave out the other classes.")
@option("--take", metavar="N|P%", help="Keep a stratified sample of each split.")
@option(
    "--exclude",
    type=shared.PATH,
    multiple=True,
    metavar="FILE",
    help="Leave out the images in verify's findings or in a list; repeatable.",
)
@option(
    "--split", multiple=True, metavar="NAME=N|P%", help="Carve a split out of train; repeatable."
)
@option(
    "--split-by",
    type=Choice(["class", "order"]),
    help="class: seeded and stratified. order: the last records.  [default: class]",
)
@option("--folds", type=int, metavar="K", help="Divide train into stratified fold0, fold1 ...")
@option("--group-column", metavar="NAME", help="Keep rows that share its value in one split.")
@option(
    "--group-pattern", metavar="REGEX", help="Keep names with the same first capture in one split."
)
@option("--group-similar", is_flag=True, help="Keep look-alikes in one split.  [default]")
@option("--no-group-similar", is_flag=True, help="Let --split and --folds part look-alikes.")
@option("--seed", type=int, metavar="N", help="For the shuffle and the splits.  [default: 0]")
@option("--no-shuffle", is_flag=True, help="Keep the source's order.")
@option(
    "--shards",
    type=int,
    metavar="N",
    help="Shards for train; other splits get theirs in proportion.",
)
@option("--shard-size", metavar="SIZE", help="Of each shard.  [default: 128MiB]")
@option("--compression", type=Choice(options.COMPRESSIONS), help="[default: none; gzip for .gz]")
@option("--on-error", type=Choice(["fail", "skip"]), help="For bad images.  [default: fail]")
@option("--max-skipped", metavar="N|P%", help="Fail if more are skipped.")
@option("--path-column", metavar="NAME", help="The column of the images.")
@option("--label-column", metavar="A,B,...", help="The column of the labels, or several.")
@option("--split-column", metavar="NAME", help="The column of the splits.")
@option("--keep-columns", metavar="A,B,...", help="Store these columns of a table as features.")
@option("--label-pattern", metavar="REGEX", help="The class is the first capture in a file's name.")
@option("--transpose", is_flag=True, help="Swap rows and columns, as EMNIST needs.")
@option("--images", type=shared.PATH, metavar="FOLDER", help="Where a table's paths start.")
@option("--annotations", type=shared.PATH, metavar="PATH", help="The boxes or masks, if not found.")
@option(
    "--on-bad-box",
    type=Choice(["fail", "drop"]),
    help="For a box that is empty or outside its image.  [default: fail]",
)
@option("--text-encoding", metavar="NAME", help="Of tables and class files.  [default: by content]")
@shared.reading_without_dtype
@option("--dali-index", is_flag=True, help="Also write DALI index files.")
@option("--tfds", is_flag=True, help="Also write TensorFlow Datasets metadata.")
@option("--dry-run", is_flag=True, help="Show classes, splits, shards and size; write nothing.")
@shared.overwrite
@shared.max_pixels
@shared.max_bytes
@shared.workers
@shared.scheduler
def pack(console: Console, paths: tuple[str, ...], **given: Any) -> None:
    """Pack images into TFRecord shards.

    SOURCE is a folder of class folders, a label table, images with boxes or masks, CIFAR, MNIST,
    .npz, Parquet or WebDataset files, a zip or tar archive of these, or TFRecords. Several sources
    become one dataset, and SPLIT=SOURCE puts all of one in that split. Run the same command again
    to finish an interrupted pack.
    """
    from recordsmith.packing.inputs.arguments import NamedOutput
    from recordsmith.packing.job import pack
    from recordsmith.reports.summaries import packing

    if "split" in given:
        given["split"] = _parse_splits(given["split"])
    if "output" in given:
        result = pack(paths, NamedOutput(given.pop("output")), progress=console.progress, **given)
    elif len(paths) > 1:
        result = pack(paths[:-1], paths[-1], progress=console.progress, **given)
    else:
        raise UsageError("OUTPUT is missing", advice="Add where the dataset goes, such as out/.")
    for warning in result.warnings:
        console.warn(warning)
    console.show(result.to_json, lambda: packing(result))


def _parse_splits(values: tuple[str, ...]) -> dict[str, str]:
    splits = {}
    for value in values:
        name, equals, amount = value.partition("=")
        if not equals or name in splits:
            raise UsageError(f"--split takes NAME=COUNT or NAME=P%, each name once; not '{value}'")
        splits[name] = amount
    return splits

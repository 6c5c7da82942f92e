"""Defines the command line. A command imports the library only when it runs, to start quickly."""

import gc
import os
from typing import NoReturn

import click

from recordsmith.cli.streams import prepare_streams
from recordsmith.cli.usage import CommandGroup
from recordsmith.version import __version__


@click.group(
    "recordsmith",
    cls=CommandGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  recordsmith pack ./images out.tfrecords --size 224
  recordsmith inspect out.tfrecords
  recordsmith verify out.tfrecords --html report.html

Exit codes: 0 done, 1 the data is at fault, 2 wrong usage, 3 the machine is at fault.""",
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.option("--debug", is_flag=True, help="Show a traceback with an error.")
def cli(debug: bool) -> None:
    """Turn image datasets into TFRecord files, and prove that they are sound."""


def main() -> NoReturn:
    # Our workers fill the cores; BLAS threads on top of them would only spin, and slow the start.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    gc.set_threshold(50_000)  # Imports and batches make many objects, and hardly any cycles.
    prepare_streams()
    # On Windows Click would expand globs itself, and so hide a missing shard.
    try:
        cli.main(prog_name="recordsmith", windows_expand_args=False)
    finally:
        gc.freeze()  # The last collection, at exit, would only cost time.

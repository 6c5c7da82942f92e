"""Options that several commands have, declared once so that they read alike."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from recordsmith.options import STORED_DTYPES

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(readable=False)
"""Only for the shell's completion: a path may also be a URL, a glob or an OUTPUT."""

datasets = click.argument("datasets", metavar="[DATASET]...", nargs=-1, type=PATH)
workers = click.option(
    "--workers", type=int, metavar="N", help="How many work at once.  [default: usable cores]"
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace a dataset that is at OUTPUT.")
max_pixels = click.option(
    "--max-pixels", type=int, metavar="N", help="Refuse larger images.  [default: 250000000]"
)
max_bytes = click.option(
    "--max-bytes",
    metavar="SIZE",
    help="Refuse larger records and archive members.  [default: 1GiB]",
)


def reading_without_dtype(function: F) -> F:
    """For records that do not describe themselves."""
    for option in (
        click.option("--bgr", is_flag=True, help="Raw pixels are blue, green, red, as in OpenCV."),
        click.option("--channels-first", is_flag=True, help="Raw pixels lie as C×H×W."),
        click.option("--shape", metavar="HxWxC", help="The shape of raw pixels."),
        click.option("--label-key", metavar="NAME", help="The feature that holds the label."),
        click.option("--image-key", metavar="NAME", help="The feature that holds the image."),
    ):
        function = option(function)
    return function


def reading(function: F) -> F:
    dtype = click.option(
        "--dtype",
        type=click.Choice(STORED_DTYPES),
        metavar="TYPE",
        help=f"The type of raw pixels: {', '.join(STORED_DTYPES)}.",
    )
    return reading_without_dtype(dtype(function))

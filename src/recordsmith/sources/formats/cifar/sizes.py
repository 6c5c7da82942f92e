"""Checks the sizes of CIFAR batches, which have no header, and explains a size that is wrong."""

import math
import posixpath
from collections.abc import Sequence

from recordsmith.dataset.naming import split_word
from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.options import Shape
from recordsmith.sources.advice import AGAIN
from recordsmith.sources.detect.flat_rows import square_shape
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import counted, dimensions

CIFAR_SHAPE = (32, 32, 3)
LABEL_BYTES = {"cifar10": 1, "cifar100": 2}
TITLES = {"cifar10": "CIFAR-10", "cifar100": "CIFAR-100"}
_LEAST_IMAGE_BYTES = 64
_TEXT_BYTES = 1 << 16
_OTHER_SHAPES = [(side, side, channels) for channels in (3, 1) for side in range(24, 513)]


def row_bytes(variant: str, shape: Shape) -> int:
    return LABEL_BYTES[variant] + math.prod(shape)


def variants_of(files: Sequence[Entry], shape: Shape = CIFAR_SHAPE) -> list[str]:
    return [
        variant
        for variant in LABEL_BYTES
        if all(file.size and file.size % row_bytes(variant, shape) == 0 for file in files)
    ]


def check_pickled_size(length: int, shape: Shape, where: str) -> None:
    if length != math.prod(shape):
        square = square_shape(length)
        raise DataError(
            f"{where} holds images of {length:,} bytes, and not {dimensions(shape)}",
            advice=f"If they are square, give {_as_option(square)}"
            if square
            else "Give their size as --shape HxWxC.",
        )


def _as_option(shape: Shape) -> str:
    return f"--shape {'x'.join(map(str, shape))}"


def check_sizes(tree: Tree, files: Sequence[Entry], variant: str, shape: Shape) -> None:
    stride = row_bytes(variant, shape)
    file = next((file for file in files if not file.size or file.size % stride), None)
    if file is None:
        return
    size, where, image_bytes = file.size, tree.shown(file.name), math.prod(shape)
    head = tree.reader.read([file], _TEXT_BYTES)[0]
    description = describe(head[:HEAD_BYTES])
    if description not in (None, "text"):
        raise DataError(f"{where} is {description}, not a CIFAR batch")
    if other := variants_of([file], shape):
        raise DataError(
            f"{where} has {TITLES[other[0]]}'s rows of {row_bytes(other[0], shape):,} bytes, "
            f"not {TITLES[variant]}'s of {stride:,}",
            advice=f"Give --source-format {other[0]}, and keep one variant in a folder.",
        )
    _refuse_labels_apart(tree, file)
    if size % image_bytes == 0:
        raise DataError(
            f"{where} is no CIFAR batch. Its {size:,} bytes would fit images without labels: "
            f"{size // image_bytes:,} of {dimensions(shape)}, or fewer and larger ones",
            advice=f"If they are {dimensions(shape)}, write the label, as one byte, before each "
            "image.",
        )
    if head.isascii() and describe(head) == "text":  # A pale image only begins like text.
        raise DataError(f"{where} is text, not a CIFAR batch")
    fitting = next((one for one in _OTHER_SHAPES if variant in variants_of(files, one)), None)
    raise DataError(
        f"{where} is cut, or is no {TITLES[variant]} batch: {size:,} bytes are {size // stride:,} "
        f"rows of {stride:,} and {size % stride:,} bytes over",
        advice=f"Its size fits images of {dimensions(fitting)}. If it holds such, give "
        f"{_as_option(fitting)}"
        if fitting
        else f"{AGAIN} If its images are not {dimensions(shape)}, give their size as --shape.",
    )


def _refuse_labels_apart(tree: Tree, file: Entry) -> None:
    """Refuse two files of one split, of which one has a byte for each image of the other."""
    folder, name = posixpath.split(file.name)
    for other in sorted(tree.children(folder)):
        labels, images = sorted((other, file._replace(name=name)), key=lambda entry: entry.size)
        is_partner = other.name.endswith(".bin") and split_word(other.name) == split_word(name)
        each, over = divmod(images.size, labels.size or images.size + 1)
        if is_partner and each >= _LEAST_IMAGE_BYTES and not over and not variants_of([images]):
            raise DataError(
                f"{tree.shown(posixpath.join(folder, images.name))} is no CIFAR batch: it seems to "
                f"hold {counted(labels.size, 'image')} of {each:,} bytes, with their labels apart "
                f"in {labels.name}. Nothing in the files gives the images' shape or pixel order",
                advice="Read both with numpy.fromfile, reshape the images to N×H×W×C, and pack "
                "what numpy.savez('data.npz', x_train=images, y_train=labels) writes.",
            )

"""Tells by the size of a file without a header which CIFAR it is, or why it is none."""

import posixpath
from collections.abc import Sequence

from recordsmith.dataset.naming import split_word
from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.advice import AGAIN
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import counted

IMAGE_BYTES = 3072
ROW_BYTES = {"cifar10": 3073, "cifar100": 3074}
TITLES = {"cifar10": "CIFAR-10", "cifar100": "CIFAR-100"}
_LEAST_IMAGE_BYTES = 64
_TEXT_BYTES = 1 << 16


def variants_of(files: Sequence[Entry]) -> list[str]:
    return [v for v, size in ROW_BYTES.items() if all(f.size and f.size % size == 0 for f in files)]


def check_size(tree: Tree, file: Entry, variant: str) -> None:
    size, stride, where = file.size, ROW_BYTES[variant], tree.shown(file.name)
    if size and size % stride == 0:
        return
    head = tree.reader.read([file], _TEXT_BYTES)[0]
    description = describe(head[:HEAD_BYTES])
    if description not in (None, "text"):
        raise DataError(f"{where} is {description}, not a CIFAR batch")
    if other := variants_of([file]):
        raise DataError(
            f"{where} has {TITLES[other[0]]}'s rows of {ROW_BYTES[other[0]]:,} bytes, "
            f"not {TITLES[variant]}'s of {stride:,}",
            advice=f"Give --source-format {other[0]}, and keep one variant in a folder.",
        )
    _refuse_labels_apart(tree, file)
    if size % IMAGE_BYTES == 0:
        raise DataError(
            f"{where} is no CIFAR batch. Its {size:,} bytes would fit images without labels: "
            f"{size // IMAGE_BYTES:,} of 32×32×3, or fewer and larger ones",
            advice="If they are 32×32×3, write the label, as one byte, before each image.",
        )
    if head.isascii() and describe(head) == "text":  # A pale image only begins like text.
        raise DataError(f"{where} is text, not a CIFAR batch")
    raise DataError(
        f"{where} is cut, or is no {TITLES[variant]} batch: {size:,} bytes are {size // stride:,} "
        f"rows of {stride:,} and {size % stride:,} bytes over",
        advice=AGAIN,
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

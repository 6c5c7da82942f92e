"""Carries the legend of the masks from one pack to the next, by way of the manifest."""

import os

from recordsmith import storage
from recordsmith.dataset.manifest import Legend
from recordsmith.dataset.naming import MANIFEST_SUFFIX
from recordsmith.packing.options import PackOptions
from recordsmith.textfile import read_text


def given_legend(options: PackOptions) -> Legend | None:
    if names := options.class_list:
        return Legend("classes.txt", "".join(f"{name}\n" for name in names))
    path = options.classes_path
    if not path or path.endswith(MANIFEST_SUFFIX):
        return None
    text = read_text(storage.read(path), path, options.text_encoding).text
    # Line ends differ between checkouts, and must not change the manifest.
    return Legend(storage.split(path)[1].partition("?")[0], text.replace("\r\n", "\n"))


def as_file(legend: Legend, scratch: str, encoding: str | None) -> str:
    """Write the legend where it can be read just as --classes was."""
    path = os.path.join(scratch, "legend", legend.name)
    storage.save(path, legend.text.encode(encoding or "utf-8", "replace"))
    return path

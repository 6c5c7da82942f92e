"""Tells whether a file that has one of the output's names can be ours."""

import io
import re

from recordsmith import storage
from recordsmith.dataset.folder import Folder
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.schema.stored import KEYS, OBJECT_LABEL_KEY, StoredSchema
from recordsmith.tfrecord.compression import Inflater, guess_compression
from recordsmith.tfrecord.framing import declared_length

TFDS_DOCUMENTS = ("dataset_info.json", "features.json")
TFDS_CLASS_FILES = {
    key: f"{key.replace('/', '.')}.labels.txt"
    for keys in KEYS.values()
    for key in (keys.label, keys.label_list, OBJECT_LABEL_KEY)
}
"""This maps a feature's key to the TFDS file that names its classes."""
TFDS_NAMES = (*TFDS_DOCUMENTS, *TFDS_CLASS_FILES.values())
_FIRST_BYTES = 4096


def has_record_extension(name: str) -> bool:
    return re.search(r"\.(tf)?rec(ords?)?(\.gz)?(-\d+-of-\d+)?$", name.lower()) is not None


def is_no_shard(path: str) -> bool:
    """Return whether a file is plainly not a shard, which may be empty or damaged from
    the start.
    """
    head = storage.read(path, 0, _FIRST_BYTES)
    if (compression := guess_compression(head)) != "none":
        inflater = Inflater(io.BytesIO(head).read, compression)
        inflated = inflater.read(HEAD_BYTES)
        head = inflated if inflated or not inflater.faults else head
    if not head or declared_length(head) is not None:
        return False
    return describe(head[:HEAD_BYTES]) is not None or not has_record_extension(path)


def is_no_manifest(path: str) -> bool:
    """Return whether a file is plainly not our manifest; other programs use the same suffix."""
    head = storage.read(path, 0, _FIRST_BYTES)
    return bool(head.strip(b"{\0 \n")) and b'"format_version"' not in head


def has_our_tfds_files(folder: Folder) -> bool:
    """Return whether we wrote the folder's TFDS files, which TFDS itself indents more deeply."""
    start, name = b'{\n "pythonClassName"', "features.json"
    return name in folder.files and storage.read(folder.path_of(name), 0, len(start)) == start


def tfds_names(schema: StoredSchema) -> list[str]:
    """Return the names of a schema's TFDS files. Numbers and masks have no file of classes."""
    return [*TFDS_DOCUMENTS, *filter(None, [TFDS_CLASS_FILES.get(schema.target_key)])]

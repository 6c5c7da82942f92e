"""Tells a tree whose annotations no reader took, so that its folders do not pass for classes."""

import re
from itertools import islice

from recordsmith.sources.paths import stem_of
from recordsmith.sources.walk import Walk

_TRIED = 200
_BOX_EXTENSIONS = (".xml", ".txt", ".json")
_FOR_ALL = rb'"(annotations|categories|images)"\s*:\s*\[|<annotations>|<box\s'


def find_annotations(walk: Walk) -> str | None:
    """Says where, if files annotate the images: one file for each, or one for all."""
    files = [file for file in walk.others() if file.name.lower().endswith(_BOX_EXTENSIONS)]
    names = {stem_of(file.name): file.name for file in files}
    tried = list(islice(walk.root.picture_names(), _TRIED))
    paired = [names[stem] for stem in map(stem_of, tried) if stem in names]
    if len(paired) * 2 > len(tried):
        return f"files such as {paired[0]} annotate the images one by one"
    documents = [file for file in files if file.name.lower().endswith((".json", ".xml"))][:_TRIED]
    for file, head in zip(documents, walk.tree.reader.read(documents, 1 << 16), strict=True):
        if re.search(_FOR_ALL, head):
            return f"{file.name} holds annotations"
    return None


def has_side_files(walk: Walk, fields: tuple[str, ...] = ("cls", "class", "label")) -> bool:
    """Whether a file such as 17.cls lies beside 17.jpg, as in a WebDataset."""
    for node in walk.root.all():
        parts = (file.name.rpartition(".") for file in node.others)
        keys = {key for key, _, field in parts if field.lower() in fields}
        if keys and any(name.rpartition(".")[0] in keys for name in node.pictures.names):
            return True
    return False

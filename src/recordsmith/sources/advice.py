"""Commands for messages, written so that they can be pasted."""

import shlex
from collections.abc import Iterable

from recordsmith.sources.tree.files import Tree


def pack_command(tree: Tree, sources: Iterable[tuple[str | None, str]], *options: str) -> str:
    """`sources` are paths within the tree, each after its split, if it is to have one."""
    words = []
    for split, path in sources:
        place = (path.rstrip("/") or ".") if tree.is_archive else tree.shown(path)
        words.append(f"{split}={place}" if split else place)
    command = shlex.join(["recordsmith", "pack", *words, "out/", *options])
    return f"in the unpacked archive, {command}" if tree.is_archive else command

"""Advice for messages. Commands are written so that they can be pasted."""

import shlex
from collections.abc import Iterable

from recordsmith.sources.tree.files import Tree

AGAIN = "Download or write it again."


def pack_command(tree: Tree, sources: Iterable[tuple[str | None, str]], *options: str) -> str:
    """`sources` are paths within the tree, each after its split, if it is to have one."""
    words = [(f"{split}=" if split else "") + pasteable(tree, path) for split, path in sources]
    command = shlex.join(["recordsmith", "pack", *words, "out/", *options])
    return f"in the unpacked archive, {command}" if tree.is_archive else command


def pasteable(tree: Tree, path: str) -> str:
    """No command can name a file within an archive, so that must be unpacked first."""
    return (path.rstrip("/") or ".") if tree.is_archive else tree.shown(path)

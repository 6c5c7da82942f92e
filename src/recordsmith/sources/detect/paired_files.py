"""Pairs each image with the mask or file of boxes that a template in --annotations gives it."""

import re
from collections import defaultdict
from typing import NamedTuple

from recordsmith import storage
from recordsmith.errors import DataError, UsageError
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.masks import top_of
from recordsmith.sources.stages.added_columns import fits_none, image_fields
from recordsmith.sources.templates import WHOLE_PATH, Template, parse_template
from recordsmith.sources.tree.inventory import Inventory
from recordsmith.storage import Entry
from recordsmith.text import listed


class PairedFiles(NamedTuple):
    home: Inventory
    """The files lie here."""
    images_of: dict[Entry, list[str]]
    """This gives the paths of the images that each file is for."""
    are_pictures: bool


def paired_files(search: Search) -> PairedFiles | None:
    """Return the files that --annotations pairs with images, or None if it is no template."""
    template, inventory = search.options.annotation_template, search.inventory
    match = search.options.template
    if template is None or inventory is None:
        return None
    if match is None or {*match.names}.isdisjoint(template.names):
        raise UsageError(
            "a template in --annotations needs a --match with one of its fields",
            advice="For example, write --match 'images/{id}.jpg' --annotations 'masks/{id}.png'.",
        )
    home, fields, are_pictures = _fitting_files(search, inventory, template)
    shared = [name for name in template.names if name in match.names]
    own = {file.name for file in fields} if home is inventory else set()
    images, paths = defaultdict(list), inventory.root.every_picture()
    wrapper = _wrapper(inventory)
    for path in (path for path in paths if path not in own):
        if found := image_fields(match, path, wrapper):
            images[tuple(found[name] for name in shared)].append(path)
    if not images:
        raise fits_none(match, search.tree.location, paths, search.context)
    images_of = {f: images.get(tuple(one[n] for n in shared), []) for f, one in fields.items()}
    for file, own_images in images_of.items():
        if len(own_images) > 1:
            raise DataError(
                f"the templates give {file.name} to several images: {listed(own_images, 3)}",
                advice="Put a field in both templates for the part in which those paths differ.",
            )
    return PairedFiles(home, images_of, are_pictures)


def _wrapper(inventory: Inventory) -> str:
    return top_of(inventory.root) if inventory.tree.is_archive else ""


def _fitting_files(
    search: Search, source: Inventory, template: Template
) -> tuple[Inventory, dict[Entry, dict[str, str]], bool]:
    """Seek the files in the source, or else in the folder with which the template begins."""
    home, (fields, are_pictures) = source, _fields(source, template)
    parts = re.fullmatch(r"([^{*]+)/(.*)", template.text)
    if parts and not fields and storage.info(parts[1]):
        tree, _ = search.context.open(parts[1], "--annotations")
        home, template = search.context.inventory(tree), parse_template("--annotations", parts[2])
        fields, are_pictures = _fields(home, template)
    if not fields:
        examples = (
            node.pictures.names[:1] + [f.name for f in node.others[:1]] for node in home.root.all()
        )
        raise DataError(
            f"--annotations {template.text} fits no file of {home.tree.location}, such as "
            f"{listed((name for names in examples for name in names), 4)}",
            advice=WHOLE_PATH,
        )
    return home, fields, are_pictures


def _fields(home: Inventory, template: Template) -> tuple[dict[Entry, dict[str, str]], bool]:
    """Return the fields of the files that fit, and whether those are pictures."""

    def fitting(files: list[Entry]) -> dict[Entry, dict[str, str]]:
        found = ((file, template.fields(file.name, wrapper)) for file in files)
        return {file: fields for file, fields in found if fields}

    wrapper = _wrapper(home)
    pictures = fitting(home.root.all_pictures().entries())
    return (pictures, True) if pictures else (fitting(home.all_others()), False)

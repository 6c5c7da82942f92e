"""Reads every mask once, for the values that it holds and what they stand for."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.masks import TRANSPARENT, Mask, decode_mask_file
from recordsmith.images.types import Array, BadImage
from recordsmith.progress import step
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import IGNORED
from recordsmith.sources.items import Items
from recordsmith.sources.items.masked import mask_hash
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.tree.cache import NOWHERE, Cache, Cached, Place
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import from_bytes
from recordsmith.workers import TaskContext, open_pool

GREY = 0x010101
"""A number times this is the colour that shows it."""
BLENDED = "anti-aliased, or resized or saved in a way that blends the classes"
_AT_ONCE = 16
VISIBLE = 64
"""Greys below this look black, so they are numbers and were not chosen to be seen."""
_BLACK_AND_WHITE = (0, 255 * GREY), (255 * GREY, 0)
_GREY_FILE, _ONE_BIT_FILE, _PALETTE_FILE, _COLOUR_FILE = range(4)
_VALUE = np.dtype(
    [*((name, np.int64) for name in ("raw", "colour", "pixels", "runs")), ("file", np.int8)]
)
"""This describes one value of one mask. `file` is the kind of that mask's file."""


class Values(NamedTuple):
    """Holds the distinct numbers or colours of all the masks, in rising order."""

    keys: list[int]
    are_colours: bool
    colours: list[int]
    """Each value is shown in this colour."""
    pixels: Array
    runs: Array
    examples: list[str]
    """For each value, this names a mask that holds it."""


class Survey(NamedTuple):
    hashes: Numbers
    faults: dict[int, str]
    """This says why each of these masks cannot be used."""
    raw: Lists
    """This holds the values in each mask, as its file has them."""
    places: Numbers
    """This says where each of the raw values is among the `values`."""
    values: Values
    decoded: Cached
    """This spares the packing a second decode of each mask."""


class _Part(NamedTuple):
    hashes: list[int]
    faults: list[str]
    lengths: list[int]
    rows: Array
    palettes: set[tuple[int, ...]]
    cached: list[Place]


def survey(masks: Items, options: SourceOptions, scratch: str) -> Survey:
    cache = Cache.for_items(len(masks), scratch)

    def work(start: int, context: TaskContext) -> _Part:
        some = masks.take(np.arange(start, min(start + _AT_ONCE, len(masks))))
        part = _read(some, options.max_pixels, cache)
        context.advance(len(some))
        return part

    starts = range(0, len(masks), _AT_ONCE)
    with (
        step(options.progress, "Reading masks", len(masks), "images") as advance,
        open_pool(options.workers, processes=False) as pool,
    ):
        parts = pool.run(work, starts, len(starts), advance)
    rows = np.concatenate([part.rows for part in parts])
    keys, are_colours = _meanings(rows, set().union(*(part.palettes for part in parts)))
    raw = Lists.of_lengths("int64", rows["raw"].copy(), [n for part in parts for n in part.lengths])
    is_one_bit = rows["file"] == _ONE_BIT_FILE
    if not are_colours and (is_set := is_one_bit & (keys > 0)).any():
        (name,) = masks.take(raw.owners[is_set][:1]).sources()
        keys = np.where(
            is_set, _value_of_white(set(keys[~is_one_bit].tolist()), from_bytes(name)), keys
        )
    distinct, first, places = np.unique(keys, return_index=True, return_inverse=True)
    pixels, runs = (np.bincount(places, rows[name]).astype(np.int64) for name in ("pixels", "runs"))
    faults = (fault for part in parts for fault in part.faults)
    colours, examples = rows["colour"][first].tolist(), masks.take(raw.owners[first]).sources()
    return Survey(
        np.array([one for part in parts for one in part.hashes], np.int64),
        {number: fault for number, fault in enumerate(faults) if fault},
        raw,
        places,
        Values(distinct.tolist(), are_colours, colours, pixels, runs, [*map(from_bytes, examples)]),
        Cached(cache, np.array([one for part in parts for one in part.cached], np.int64)),
    )


def _read(masks: Items, max_pixels: int, cache: Cache) -> _Part:
    contents, faults, rows, palettes = masks.contents(), [], [], set()
    cached = [NOWHERE] * len(contents)
    with cache.writing() as keep:
        for number, content in enumerate(contents):
            try:
                mask = decode_mask_file(content, max_pixels)
                rows.append(_rows(mask))
                faults.append("")
                palettes.add(mask.palette)
                cached[number] = keep(mask.to_bytes())
            except BadImage as error:
                rows.append([])
                faults.append(str(error))
    hashes, values = [*map(mask_hash, contents)], np.array([*chain(*rows)], _VALUE)
    return _Part(hashes, faults, [*map(len, rows)], values, palettes - {()}, cached)


def _rows(mask: Mask) -> list[tuple[int, ...]]:
    """Return a `_VALUE` for each of a mask's values."""
    if len(mask.values) > IGNORED + 1:
        raise BadImage(
            f"holds {len(mask.values):,} values, more than the {IGNORED} classes of a grey PNG. "
            f"It is probably {BLENDED}"
        )
    if palette := mask.palette:
        # Viewers show black beyond the end of a palette.
        colours = [palette[value] if value < len(palette) else 0 for value in mask.values]
        kind = _ONE_BIT_FILE if palette in _BLACK_AND_WHITE else _PALETTE_FILE
    elif mask.has_colours:
        colours, kind = mask.values, _COLOUR_FILE
    else:
        colours = [value * GREY for value in mask.values]
        kind = _ONE_BIT_FILE if mask.is_one_bit else _GREY_FILE
    return [*zip(mask.values, colours, mask.pixel_counts(), mask.run_counts(), repeat(kind))]


def _meanings(rows: Array, palettes: set[tuple[int, ...]]) -> tuple[Numbers, bool]:
    """Return the number or the colour that each value stands for, and whether they are colours."""
    colours, in_palette = rows["colour"], rows["file"] == _PALETTE_FILE
    if not (colours == 0).any():  # Then it is the usual background.
        colours[colours == TRANSPARENT] = 0
    are_grey = not (colours % GREY).any()
    used = np.unique(rows["raw"][in_palette]).tolist()
    if not palettes or not _palettes_agree(palettes, used) or (rows["file"] == _COLOUR_FILE).any():
        return (colours // GREY, False) if are_grey else _of_colours(colours)
    greys = np.unique(colours[in_palette] // GREY)
    # An optimiser stores few grey numbers as a palette of them.
    is_optimised = are_grey and len(greys) == len(used) and _are_greys_meant(greys, used, rows)
    return np.where(in_palette & (not is_optimised), rows["raw"], colours // GREY), False


def _of_colours(colours: Numbers) -> tuple[Numbers, bool]:
    """Return the colours, or the numbers that simulators such as CARLA write into one channel."""
    for shift in 16, 8, 0:
        if not (colours & ~((VISIBLE - 1) << shift)).any():
            return colours >> shift, False
    return colours, True


def _are_greys_meant(greys: Numbers, indices: Sequence[int], rows: Array) -> bool:
    """Return whether a palette's greys are the classes, and not its indices."""
    plain = rows["raw"][rows["file"] == _GREY_FILE]
    by_grey, by_index = (np.isin(values, plain).sum() for values in (greys, indices))
    fits_other_masks = by_grey >= by_index and np.isin(greys[greys > 0], plain).any()
    return bool(fits_other_masks or (greys[greys != 255] < VISIBLE).all())


def _value_of_white(others: set[int], name: str) -> int:
    """Return the value that white has in a mask of one bit, given the values of the other masks."""
    if {1, 255} <= others:
        raise DataError(
            f"the mask {name} has one bit for each pixel, and the others hold both 1 and 255",
            advice="Save it with 8 bits, and with the value that its white stands for.",
        )
    return 1 if 1 in others or 0 < max(others, default=0) < VISIBLE else 255


def _palettes_agree(palettes: set[tuple[int, ...]], places: Sequence[int]) -> bool:
    return all(len({p[place] for p in palettes if place < len(p)}) < 2 for place in places)

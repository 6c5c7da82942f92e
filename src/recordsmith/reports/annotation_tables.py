"""The tables of boxes and of masks that several reports share. Each has a header."""

from typing import TYPE_CHECKING

from recordsmith.text import Json, printable, shortened

if TYPE_CHECKING:
    from recordsmith.verifying.report import Report

Rows = list[list[str]]
_SIZES = {"small": "under 32²", "medium": "under 96²", "large": "larger"}


def tables(report: "Report") -> dict[str, Rows]:
    """By their titles, with a row for each split."""
    boxes, masks = report._details["boxes"], report._details["masks"]
    found = {"Boxes": _boxes(boxes), "Box sizes, in pixels": _sizes(boxes), "Masks": _masks(masks)}
    return {title: rows for title, rows in found.items() if len(rows) > 1}


def _boxes(splits: Json) -> Rows:
    keys = ("boxes", "images_without_boxes", "most_in_an_image")
    rows = ([name, *(f"{split[key]:,}" for key in keys)] for name, split in splits.items())
    return [["", *(key.replace("_", " ") for key in keys)], *rows]


def _sizes(splits: Json) -> Rows:
    rows = (
        [name, _spread(split["width"]), _spread(split["height"])]
        + [f"{split[size]:,}" for size in _SIZES]
        for name, split in splits.items()
        if split["width"]
    )
    return [["", "width (median)", "height (median)", *_SIZES.values()], *rows]


def _spread(sides: Json) -> str:
    return "{min:,.0f} to {max:,.0f} ({median:,.0f})".format(**sides)


def _masks(splits: Json) -> Rows:
    rows = (
        [name, f"{split['masks']:,}", f"{split['pixels']:,}", with_share(split["ignored"], split)]
        for name, split in splits.items()
    )
    return [["", "masks", "pixels", "ignored"], *rows]


def with_share(pixels: int, split: Json) -> str:
    return f"{pixels:,} ({pixels / split['pixels']:.1%})" if pixels else "0"


def shown_record(sample: Json) -> Rows:
    """What `inspect` shows below a record's features: its boxes, its mask, or nothing."""
    if boxes := sample.get("boxes"):
        rows = (
            [str(n), _class(box), *(f"{side:.4f}" for side in box["box"])]
            for n, box in enumerate(boxes)
        )
        return [["box", "class", "ymin", "xmin", "ymax", "xmax"], *rows]
    if mask := sample.get("mask"):
        whole = {"pixels": mask["shape"][0] * mask["shape"][1]}
        counts = [(_class(row), row["pixels"]) for row in mask["classes"]]
        counts += [("ignored", mask["ignored"])] if mask["ignored"] else []
        return [["in the mask", "pixels"], *([name, with_share(n, whole)] for name, n in counts)]
    return []


def _class(row: Json) -> str:
    words = (str(row[key]) for key in ("label", "name") if row[key] is not None)
    return shortened(printable(" ".join(words)), 40)

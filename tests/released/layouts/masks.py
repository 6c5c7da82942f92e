"""Masks: where they lie, and what their values mean."""

import json
import shutil

from tests.released.cases import png
from tests.released.layouts.writing import arguments, images, lines, palette_png
from tests.sources.masks.helpers import SIZE, stripes
from tests.support import put

CARVED = ("grey", "folders_for_each_split", "among_the_images", "archive_of_masks")
BLACK, ROAD, CAR = (0, 0, 0), (128, 64, 128), (0, 0, 142)


def mask(values, number):
    """Return a PNG of stripes, whose order depends on the number."""
    turn = number % len(values)
    return png(stripes(*values[turn:], *values[:turn]).reshape(*SIZE, -1))


def pairs(values, image="in/images/{}.jpg", masks="in/masks/{}.png", numbers=range(4)):
    images((image.format(n) for n in numbers), (*SIZE, 3))
    for n in numbers:
        put(masks.format(n), mask(values, n))


def grey():
    pairs((0, 1, 2, 255), numbers=range(8))
    images(["in/images/alone.jpg"], (*SIZE, 3))
    return arguments()


def binary_resized():
    pairs((0, 255))
    return arguments(size=8, fit="contain")


def grey_as_three_channels_without_gaps():
    pairs([(value,) * 3 for value in (0, 7, 26)])
    return arguments(labels="index")


def palette_in_voc():
    images((f"in/JPEGImages/{n}.jpg" for n in range(5)), (*SIZE, 3))
    palette = [BLACK, ROAD, CAR, *[(9, 9, 9)] * 252, (224, 224, 192)]
    for n in range(5):
        put(f"in/SegmentationClass/{n}.png", palette_png(stripes(0, 1 + n % 2, 255), palette))
    lines("in/ImageSets/Segmentation/train.txt", range(3))
    lines("in/ImageSets/Segmentation/val.txt", range(3, 5))
    return arguments()


def palettes_that_differ():
    images((f"in/images/{n}.jpg" for n in range(2)), (*SIZE, 3))
    for n, palette in enumerate(([BLACK, ROAD], [CAR, BLACK])):
        put(f"in/masks/{n}.png", palette_png(stripes(0, 1), palette))
    return arguments()


def colours_in_tiles():
    for tile in ("Tile 1", "Tile 2"):
        pairs((BLACK, ROAD, CAR), f"in/{tile}/images/{{}}.jpg", f"in/{tile}/masks/{{}}.png", (0, 1))
    return arguments()


def legend_of_colours():
    pairs((BLACK, ROAD, CAR))
    lines("legend.txt", ["background,#000000", "road,#804080", "car,0,0,142"])
    return arguments(classes="legend.txt")


def legend_in_json():
    pairs((BLACK, ROAD, CAR))
    lines("legend.json", [json.dumps({"car": CAR, "road": ROAD, "sky": BLACK})])
    return arguments(classes="legend.json")


def legend_that_merges_numbers():
    pairs((7, 8, 26, 255))
    lines("legend.txt", ["7,flat", "8,flat", "26,car", "255,ignore"])
    return arguments(classes="legend.txt")


def list_of_names():
    pairs((0, 1, 2))
    lines("names.txt", ["sky", "road", "car"])
    return arguments(classes="names.txt")


def legend_in_the_source():
    pairs((BLACK, ROAD, CAR), "in/train/{}.png", "in/train_labels/{}_L.png")
    pairs((BLACK, ROAD), "in/val/{}.png", "in/val_labels/{}_L.png", (4, 5))
    lines("in/class_dict.csv", ["name,r,g,b", "Car,0,0,142", "Road,128,64,128", "Sky,0,0,0"])
    return arguments()


def folders_for_each_split():
    pairs((0, 1, 2), "in/images/train/{}.jpg", "in/annotations/train/{}.png", range(8))
    pairs((0, 1), "in/images/test/{}.jpg", "in/annotations/test/{}.png", range(2))
    return arguments()


def among_the_images():
    for split, numbers in ("train", range(8)), ("test", range(2)):
        pairs((0, 1), f"in/{split}/{{}}.jpg", f"in/{split}/{{}}_mask.png", numbers)
        lines(f"in/{split}/_classes.csv", ["Pixel Value, Class", "0, background", "1, line"])
    return arguments()


def annotations_folder():
    pairs((0, 1, 2), "in/{}.jpg", "drawn/{}.png")
    return arguments(annotations="drawn")


def archive_of_masks():
    image = "in/train/ulm/ulm_{}_leftImg8bit.png"
    pairs((0, 7, 26), image, "gtFine/train/ulm/ulm_{}_gtFine_labelIds.png", range(8))
    pairs((BLACK, ROAD, CAR), image, "gtFine/train/ulm/ulm_{}_gtFine_color.png", range(8))
    shutil.make_archive("gtFine", "zip", "gtFine")
    return arguments(annotations="gtFine.zip/*_labelIds.png")

"""Class folders, classes in file names, stacks and archives."""

import shutil

from tests.released.layouts.writing import (
    arguments,
    class_of,
    class_tree,
    images,
    lines,
    numbered_images,
)
from tests.support import put

CARVED = ("nested", "split_words", "name_pattern", "stacks", "zip_with_a_wrapper")


def nested():
    class_tree("in/pets", range(9), ("Zebra", "ant", "café"))
    images(["in/pets/ant/deep/er/9.png", "in/pets/.hidden/1.png", "in/__MACOSX/ant/1.png"])
    put("in/pets/ant/Thumbs.db", b"thumbnails")
    put("in/pets/README.md", b"# Pets")
    return arguments()


def split_words():
    class_tree("in/seg_train/seg_train", range(9))
    class_tree("in/seg_test/seg_test", range(2))
    numbered_images("in/seg_pred/seg_pred", range(2))
    return arguments()


def unlabelled_test():
    class_tree("in/Training")
    class_tree("in/dev", range(3))
    numbered_images("in/testing/unknown", range(2))
    return arguments()


def numbers_with_a_gap():
    class_tree("in", range(4), ("0", "1", "2", "10"))
    return arguments()


def class_file_with_labels():
    class_tree("in")
    lines("classes.txt", ["0:fox", "1:owl", "2:dog", "3:cat"])
    return arguments(classes="classes.txt")


def fewer_classes_and_records():
    class_tree("in", range(12))
    return arguments(only_classes="fox,dog", take="50%")


def as_lists_of_one_label():
    class_tree("in")
    return arguments(task="multi-label")


def imagenet_schema():
    class_tree("in")
    return arguments(schema="imagenet", label_offset=1)


def name_pattern():
    images(f"in/train/{class_of(n)}.{n}.png" for n in range(9))
    numbered_images("in/test", range(2))
    return arguments(label_pattern=r"^([a-z]+)\.")


def number_in_the_name():
    images(f"in/{20 + 7 * n}_face{n}.png" for n in range(5))
    return arguments(label_pattern="^([0-9]+)_", task="regression")


def stacks():
    names = (f"in/{class_of(n)}/{n}_{colour}.png" for n in range(9) for colour in ("red", "blue"))
    images(names, (4, 4, 1))
    return arguments(stack_channels="red,blue")


def zip_with_a_wrapper():
    class_tree("in/pets/train", range(9))
    class_tree("in/pets/test", range(3))
    shutil.make_archive("pets", "zip", "in")
    return arguments("pets.zip")


def compressed_tar():
    class_tree("in")
    shutil.make_archive("pets", "gztar", "in")
    return arguments("pets.tar.gz")

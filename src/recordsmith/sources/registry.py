"""Lists the formats. It names their modules and imports none, so that `--help` stays quick."""

from typing import NamedTuple


class Format(NamedTuple):
    """A kind of input. Its module in `formats` has a function `claims(search)`."""

    module: str
    titles: dict[str, str]
    """This maps each value of --source-format that selects it to the format's name in a summary."""
    example: str
    """The refusal of an unknown layout shows this line."""
    options: tuple[str, ...]
    """The format uses these of the options that only some formats use."""
    suffixes: tuple[str, ...] = ()
    """The module is imported only for a source that has such a file. Without any, it always is."""
    is_self_contained: bool = False
    """Its files hold their images. It is skipped once another format has a sure claim."""
    takes_glob: bool = False


TABLES = (".csv", ".tsv")
LISTS = (*TABLES, ".txt", ".lst", ".list", ".jsonl", ".ndjson", "metadata.parquet")
YOLO_CONFIGS = (".yaml", ".yml", ".data")
ARRAYS = (".npy", ".npz")
PARQUET = (".parquet", ".parq", ".pq")
TARS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")

_FURTHER_COLUMNS = ("group_column", "keep_columns")
ADDING_COLUMNS = ("match", "join")
"""These apply to every format but records. Any column option then applies to it too."""
COLUMN_OPTIONS = ("path_column", "label_column", "split_column", *_FURTHER_COLUMNS)
_BOXES = ("images", "annotations")

# Between claims of one rank that cover as many images, the earlier format wins.
FORMATS = (
    Format(
        "folders",
        {"folders": "class folders"},
        "CLASS/image.jpg, or train/CLASS/image.jpg beside val and test",
        ("label_pattern", "stack_channels"),
    ),
    Format(
        "table",
        {"csv": "a label table"},
        "a table of paths and labels: recordsmith pack labels.csv out.tfrecords",
        (*COLUMN_OPTIONS, "label_pattern", "images", "stack_channels"),
        LISTS,
    ),
    Format(
        "coco",
        {"coco": "COCO annotations"},
        "images with COCO's JSON",
        (*_BOXES, "split_column", *_FURTHER_COLUMNS),
        (".json",),
    ),
    Format("voc", {"voc": "VOC annotations"}, "images with VOC's XML", _BOXES, (".xml",)),
    Format(
        "yolo",
        {"yolo": "YOLO labels"},
        "images with YOLO's text files",
        _BOXES,
        (".txt", *YOLO_CONFIGS),
    ),
    Format(
        "box_table",
        {"csv": "a table of boxes"},
        "images with a table that has a row for each box",
        (*COLUMN_OPTIONS, *_BOXES),
        TABLES,
    ),
    Format(
        "masks",
        {"masks": "images and masks"},
        "images/17.jpg with masks/17.png, or 17.jpg beside 17_mask.png",
        ("annotations",),
    ),
    Format(
        "idx",
        {"idx": "IDX files (MNIST-style)"},
        "MNIST-style IDX pairs",
        ("transpose",),
        is_self_contained=True,
    ),
    Format(
        "cifar",
        {"cifar10": "CIFAR-10 batches", "cifar100": "CIFAR-100 batches"},
        "CIFAR batches",
        ("transpose", "shape"),
        is_self_contained=True,
    ),
    Format(
        "parquet",
        {"parquet": "Parquet files"},
        "Parquet files with a column of images, as on Hugging Face",
        (*COLUMN_OPTIONS, "label_pattern"),
        PARQUET,
        is_self_contained=True,
        takes_glob=True,
    ),
    Format(
        "webdataset",
        {"webdataset": "WebDataset shards"},
        "WebDataset tars of KEY.jpg and KEY.cls",
        (*COLUMN_OPTIONS, "label_pattern"),
        (*TARS, ".cls", ".class", ".label", ".json", ".txt"),
        takes_glob=True,
    ),
    Format(
        "arrays",
        {"npz": "NumPy arrays"},
        "an .npz file, or .npy files, with x_train and y_train",
        (*COLUMN_OPTIONS, "label_pattern", "transpose"),
        ARRAYS,
        is_self_contained=True,
        takes_glob=True,
    ),
    Format(
        "records",
        {"records": "TFRecords"},
        "TFRecord files, or a dataset of them",
        (
            *("image_key", "label_key", "shape", "channels_first", "bgr", "stack_channels"),
            *_FURTHER_COLUMNS,
        ),
        is_self_contained=True,
    ),
    Format(
        "pixel_table",
        {"csv": "a table of pixels"},
        "a table of labels and pixels",
        ("label_column", "split_column", *_FURTHER_COLUMNS, "label_pattern", "transpose"),
        TABLES,
    ),
)
SAMPLES = Format(
    "samples",
    {"samples": "samples from Python"},
    "",
    (
        *COLUMN_OPTIONS,
        "label_pattern",
        "images",
        "box_format",
        "channels_first",
        "bgr",
        "transpose",
    ),
)
"""This format makes no claims, since no path leads to it."""
_EVERY = (*FORMATS, SAMPLES)
SOURCE_FORMATS = ("auto", *dict.fromkeys(name for one in FORMATS for name in one.titles))
FORMAT_NAMES = {name for one in _EVERY for name in one.titles}
FORMAT_OPTIONS = (*ADDING_COLUMNS, *dict.fromkeys(name for one in _EVERY for name in one.options))
"""These options apply to some formats and not to others."""


def is_parquet(name: str) -> bool:
    return name.lower().endswith(PARQUET)

"""One folder for each kind of source, and the one table of them. `--help` loads only this."""

from typing import NamedTuple


class SourceKind(NamedTuple):
    """Its readers are named, and imported when tried. Each gives a `Source`, or None to pass."""

    titles: dict[str, str]
    """For the summary, by the values of --source-format."""
    layout: str
    """For the refusal that lists what is understood."""
    tree_reader: str | None = None
    """Takes the `Walk` of a folder or archive."""
    file_reader: str | None = None
    """Takes a `Tree`, the `Entry` of a single file in it, and the `SourceOptions`."""
    last_resort: str | None = None
    """A tree reader for when all kinds have passed."""
    name_reader: str | None = None
    """Takes what only a DATASET can be, such as a shard or an OUTPUT, and the options."""
    has_columns: bool = False
    has_image_files: bool = False
    is_container: bool = False
    """Each of its files holds many images, and a glob may name them."""
    lists_pictures: bool = False
    """Unless an option asks for it, its tree reader is spared a tree without pictures."""
    is_asked_first: bool = False
    """Other kinds would take its files for theirs."""


# The first that recognises a source reads it.
KINDS = (
    SourceKind(
        {"folders": "class folders"},
        "CLASS/image.jpg, or train/CLASS/image.jpg beside val and test",
        tree_reader="folders.reading:several_classes",
        last_resort="folders.reading:any_classes",
        has_image_files=True,
    ),
    SourceKind(
        {"csv": "a label table"},
        "a table of labels with paths or pixels: recordsmith pack labels.csv out.tfrecords",
        tree_reader="table.search:from_tree",
        file_reader="table.search:from_file",
        last_resort="table.search:pixels_from_tree",
        lists_pictures=True,
        has_columns=True,
        has_image_files=True,
    ),
    SourceKind(
        {"idx": "IDX files (MNIST-style)"},
        "MNIST-style IDX pairs",
        tree_reader="idx.reading:from_tree",
        file_reader="idx.reading:from_file",
    ),
    SourceKind(
        {"cifar10": "CIFAR-10 batches", "cifar100": "CIFAR-100 batches"},
        "CIFAR batches",
        tree_reader="cifar.reading:from_tree",
        file_reader="cifar.reading:from_file",
    ),
    SourceKind(
        {"parquet": "Parquet files"},
        "Parquet files with a column of images, as on Hugging Face",
        tree_reader="parquet.reading:from_tree",
        file_reader="parquet.reading:from_file",
        has_columns=True,
        is_container=True,
    ),
    SourceKind(
        {"webdataset": "WebDataset shards"},
        "WebDataset tars of KEY.jpg and KEY.cls",
        tree_reader="webdataset.reading:from_tree",
        has_columns=True,
        is_container=True,
    ),
    SourceKind(
        {"npz": "NumPy arrays"},
        "an .npz file, or .npy files, with x_train and y_train",
        tree_reader="arrays.reading:from_tree",
        file_reader="arrays.reading:from_file",
        has_columns=True,
        is_container=True,
    ),
    SourceKind(
        {"records": "TFRecords"},
        "TFRecord files, or a dataset of them",
        tree_reader="records.reading:from_tree",
        name_reader="records.reading:from_name",
        has_columns=True,
        has_image_files=True,
    ),
    SourceKind(
        {
            "coco": "COCO annotations",
            "voc": "VOC annotations",
            "yolo": "YOLO labels",
            "csv": "a label table",
        },
        "images with boxes: COCO's JSON, VOC's XML, YOLO's labels, or a table with a row a box",
        tree_reader="box_signs:from_tree",
        file_reader="box_signs:from_file",
        is_asked_first=True,
        has_columns=True,
    ),
    SourceKind(
        {"masks": "images and masks"},
        "images/17.jpg with masks/17.png, or 17.jpg beside 17_mask.png",
        tree_reader="mask_signs:if_asked",
        last_resort="mask_signs:if_found",
        is_asked_first=True,
    ),
)
TITLES = {name: title for kind in KINDS for name, title in kind.titles.items()}
SOURCE_FORMATS = ("auto", *TITLES)

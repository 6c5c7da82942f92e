"""Tells what a file is from its first bytes."""

import re

HEAD_BYTES = 512

READABLE = "JPEG, PNG, BMP, GIF, WebP, TIFF, PNM, AVIF and HEIC"

# Also formats that we cannot read: such a file must be reported, not passed over as a note.
_PICTURE_EXTENSIONS = frozenset(
    {
        *("jpg", "jpeg", "jpe", "jfif", "jif", "pjpeg", "mpo", "png", "apng", "bmp", "dib", "gif"),
        *("webp", "tif", "tiff", "pbm", "pgm", "ppm", "pnm", "pfm", "avif", "heic", "heif", "hif"),
        *("jp2", "j2k", "jxl", "psd", "svg", "eps", "tga", "pcx", "exr", "hdr", "dcm", "qoi"),
        *("dng", "cr2", "cr3", "nef", "arw", "raf", "orf", "rw2"),
    }
)

_BMP_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
_LFS_POINTER = b"version https://git-lfs"
_UNREADABLE_PICTURES = {
    b"\x00\x00\x00\x0cjP  ": "JPEG 2000",
    b"\xff\x4f\xff\x51": "JPEG 2000",
    b"\x00\x00\x00\x0cJXL ": "JPEG XL",
    b"8BPS\x00": "Photoshop",
    b"v/1\x01": "OpenEXR",
    b"qoif": "QOI",
}
_OTHERS = {
    _LFS_POINTER: "a Git LFS pointer (run `git lfs pull`)",
    b"%PDF-": "a PDF document",
    b"%!PS": "a PostScript file",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b\x08": "a gzip file",
    b"\x93NUMPY": "a NumPy array",
    b"\x89HDF": "an HDF5 file",
    b"PAR1": "a Parquet file",
    b"MATLAB 5.0 MAT": "a MATLAB file",
    b"MATLAB 7.3 MAT": "a MATLAB file",
    b"\xfd7zXZ\0": "an xz file",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!\x1a": "a RAR archive",
}


def picture_format(head: bytes) -> str | None:
    """Return the file's format if it is one of READABLE, or else None."""
    if head.startswith(b"\xff\xd8\xff"):
        return "JPEG"
    if head.startswith(b"\x89PNG\r\n\x1a\n"):
        return "PNG"
    if head.startswith((b"GIF87a", b"GIF89a")):
        return "GIF"
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "WebP"
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "TIFF"
    if head.startswith(b"BM") and int.from_bytes(head[14:18], "little") in _BMP_HEADER_SIZES:
        return "BMP"
    if head[4:8] == b"ftyp":
        brands = head[8 : min(int.from_bytes(head[:4]), HEAD_BYTES)]
        if b"avif" in brands or b"avis" in brands:
            return "AVIF"
        return "HEIC" if any(brand in brands for brand in _HEIC_BRANDS) else None
    if head.startswith(b"P") and re.match(rb"P[1-6f]\s+(#|\d+\s)", head):
        return "PNM"
    return None


def has_picture_extension(name: str) -> bool:
    stem, _, extension = name.rpartition(".")
    return bool(stem) and extension.strip().lower() in _PICTURE_EXTENSIONS


def is_picture(head: bytes) -> bool:
    """Return whether the content is a picture of any format, readable or not."""
    return bool(picture_format(head) or _unreadable_format(head))


def is_lfs_pointer(head: bytes) -> bool:
    return head.startswith(_LFS_POINTER)


def describe(head: bytes) -> str | None:
    """Return what the file is, as in 'an HTML page', or None if nothing tells."""
    if not head:
        return "an empty file"
    if name := picture_format(head) or _unreadable_format(head):
        return f"an image ({name})"
    for magic, description in _OTHERS.items():
        if head.startswith(magic):
            return description
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if text.startswith(b"<"):
        is_html = re.search(rb"<(!doctype html|html|head|body|script|title|meta)", text)
        return "an HTML page" if is_html else "an SVG drawing" if b"<svg" in text else "XML text"
    return None if re.search(rb"[\x00-\x08\x0e-\x1f]", head) else "text"


def why_unreadable(head: bytes) -> str:
    if name := _unreadable_format(head):
        return f"{name} is not supported; convert it to PNG"
    description = describe(head)
    return f"{description}, not an image" if description else f"none of {READABLE}"


def _unreadable_format(head: bytes) -> str | None:
    if head[128:132] == b"DICM":
        return "DICOM"
    return next(
        (name for magic, name in _UNREADABLE_PICTURES.items() if head.startswith(magic)), None
    )

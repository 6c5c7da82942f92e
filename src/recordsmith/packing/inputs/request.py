"""What a pack is asked for, as far as that is known before the sources are opened."""

from collections.abc import Sequence
from dataclasses import dataclass

from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.naming import Output
from recordsmith.errors import DataError
from recordsmith.packing.excluding.name_list import NameList, load_names
from recordsmith.packing.inputs import inheriting
from recordsmith.packing.inputs.arguments import SourceArgument
from recordsmith.packing.inputs.inheriting import overridden
from recordsmith.packing.options import Keywords, PackOptions, pack_options


@dataclass(frozen=True, kw_only=True)
class Request:
    arguments: Sequence[SourceArgument]
    output: Output
    keywords: Keywords
    """Those that were given, over those of --like."""
    inherited: frozenset[str]
    """Those of them that only --like has brought."""
    options: PackOptions
    like: DatasetFiles | None
    excluded: Sequence[NameList]


def make_request(arguments: Sequence[SourceArgument], output: Output, given: Keywords) -> Request:
    keywords, like = {key: value for key, value in given.items() if value is not None}, None
    if "like" in keywords:
        like = _find_like(keywords)
        keywords = overridden(inheriting.options_of_like(like.manifest, output), keywords)
    options = pack_options(keywords)
    if "label_offset" not in keywords and (offset := inheriting.offset_of_classes(options)):
        keywords["label_offset"] = offset
        options = pack_options(keywords)
    options.compression_for(output)
    excluded = [load_names(path, options.text_encoding) for path in options.exclude_files]
    return Request(
        arguments=arguments,
        output=output,
        keywords=keywords,
        inherited=frozenset(key for key in keywords if given.get(key) is None),
        options=options,
        like=like,
        excluded=excluded,
    )


def _find_like(keywords: Keywords) -> DatasetFiles:
    from recordsmith.dataset.discovery import discover_one

    like = discover_one(keywords["like"])
    if like.manifest and not like.files:
        raise DataError(
            f"--like {like.name}: its shards are not there, and only they tell each image's split",
            advice=f"To keep only the labels, give --classes {like.manifest_path} in its place.",
        )
    return like

"""Runs `pack` from start to end."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from types import MappingProxyType

from recordsmith import storage
from recordsmith.dataset.naming import MANIFEST_SUFFIX, Output
from recordsmith.errors import machine_errors
from recordsmith.options import PathLike
from recordsmith.options.keywords import with_keywords
from recordsmith.output.inputs import Inputs
from recordsmith.output.staging import Staging, remove_scratch, staging_for
from recordsmith.packing.inputs.arguments import (
    NamedOutput,
    Sources,
    noting_named_output,
    refuse_as_output,
)
from recordsmith.packing.inputs.config import with_configuration
from recordsmith.packing.inputs.listing import Listing, make_listing
from recordsmith.packing.inputs.request import make_request
from recordsmith.packing.options import Keywords, PackOptions
from recordsmith.packing.plan import CODECS
from recordsmith.packing.planning import make_plan
from recordsmith.packing.result import PackResult
from recordsmith.packing.run import Run
from recordsmith.sources.opening import SourceArgument
from recordsmith.workers import Pool, open_pool

_FEW_ITEMS = 256
"""Threads finish this many items before worker processes would have started."""


@noting_named_output
@with_keywords(PackOptions, build=dict)
def pack(
    source: Sources | None = None,
    output: PathLike | None = None,
    given: Keywords = MappingProxyType({}),
) -> PackResult:
    """Write the images of `source` as TFRecord shards, with a manifest.

    `source` is a path, a list of paths, an iterable of samples, a DataFrame, a dataset of Hugging
    Face or PyTorch, or a dict of these by split. docs/from-python.md describes samples. The
    keywords are the options of `recordsmith pack`. Nothing appears under a final name until all is
    written, and the same call finishes a pack that was interrupted. As a keyword, `output` counts
    as --output. `source` and `output` may be left to the TOML file `config`.
    """
    started = time.perf_counter()
    with machine_errors(), ExitStack() as stack:
        arguments, output, given = with_configuration(source, output, given)
        refuse_as_output(output)
        target = Output.parse(output)
        inputs = Inputs(one.location for one in arguments if not one.samples)
        # --like may name the very dataset that an interrupted run was publishing.
        was_finished = False
        if given.get("like") and not given.get("dry_run"):
            was_finished = _finish_publishing(target, inputs)
        request = make_request(arguments, target, given)
        every = [request.options, *(replace(request.options, **one.options) for one in arguments)]
        _protect(inputs, [*chain(*map(_option_files, every))], target, request.options)
        staging = None
        if not request.options.dry_run:
            staging = stack.enter_context(staging_for(target, inputs))
            was_finished |= staging.finish()
        scratch = stack.enter_context(_scratch(staging))
        listing = make_listing(request, scratch, _relay(request.options, staging, scratch))
        options, records = listing.options, listing.found.records
        _protect(inputs, [p for r in records for p in (r.manifest_path, *r.paths)], target, options)
        pool = stack.enter_context(_pool(listing, arguments, staging, scratch))
        plan = make_plan(listing, target, pool)
        if options.tfds:
            from recordsmith.packing import tfds

            tfds.check_plan(plan, pool)
        is_in_doubt = listing.could_lack_output or listing.is_in_place
        if options.overwrite and is_in_doubt and not isinstance(output, NamedOutput):
            from recordsmith.packing.updating.overwriting import refuse_to_lose_records

            refuse_to_lose_records(plan, listing, pool)
        if staging is None:
            from recordsmith.packing.dry_run import forecast

            result = forecast(plan, pool)
        else:
            result = Run(plan, staging, pool, scratch, arguments).complete(was_finished)
    return replace(result, seconds=time.perf_counter() - started)


def _finish_publishing(output: Output, inputs: Inputs) -> bool:
    """Complete what an interrupted run was publishing, and return whether there was any."""
    if not Staging(output, inputs).has_journal():
        return False
    with staging_for(output, inputs) as staging:
        return staging.finish()


def _option_files(options: PackOptions) -> list[str | None]:
    """Return the files that options read, except a manifest of classes, which may be replaced."""
    paths = options.images_path, options.classes_path, options.annotations_path
    kept = (path for path in paths if path and not path.endswith(MANIFEST_SUFFIX))
    return [*kept, *options.exclude_files, *options.joined_paths, options.lock_path]


def _protect(inputs: Inputs, paths: list[str | None], output: Output, options: PackOptions) -> None:
    inputs.add(paths)
    inputs.check_apart_from(output, options.new_splits)


@contextmanager
def _scratch(staging: Staging | None) -> Iterator[str]:
    """Give the path of a scratch folder, which is made when first needed and removed afterwards."""
    folder = staging and staging.scratch()
    if not folder:
        import tempfile

        folder = os.path.join(tempfile.gettempdir(), f"recordsmith-{os.urandom(8).hex()}")
    try:
        yield folder
    finally:
        remove_scratch(folder)


def _relay(options: PackOptions, staging: Staging | None, scratch: str) -> str | None:
    """Return where a cluster can fetch scratch files if the output is in an object store."""
    needs_one = options.scheduler and staging and storage.is_url(staging.folder)
    return staging.path(os.path.basename(scratch)) if staging and needs_one else None


@contextmanager
def _pool(
    listing: Listing, arguments: Sequence[SourceArgument], staging: Staging | None, scratch: str
) -> Iterator[Pool]:
    options = listing.options
    named = (
        one.options.get("images") or options.images or (None if one.samples else one.location)
        for one in arguments
    )
    places = [storage.locate(place) for place in named if place]
    # A dry run writes nothing that a cluster could read its samples from.
    stays_here = staging is None and any(one.samples for one in arguments)
    # A glob, or the OUTPUT of another pack, is no file itself.
    paths = [storage.absolute(place) for place in places if storage.info(place)]
    like = listing.like.records if listing.like else ()
    paths += [next(iter(one.paths)) for one in (*listing.found.records, *like)]
    paths += [staging.lock_path] if staging else []
    is_large = len(listing.source.items) > _FEW_ITEMS
    with open_pool(
        options.workers,
        processes=is_large and not any(map(storage.is_private, [*paths, *places])),
        scheduler=None if stays_here else options.scheduler,
        paths=paths,
        packages=CODECS,
        scratch=scratch,
    ) as pool:
        yield pool

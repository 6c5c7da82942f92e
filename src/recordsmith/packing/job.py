"""`pack`, from start to end."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from recordsmith import storage
from recordsmith.dataset.folder import Folder
from recordsmith.dataset.manifest import Manifest
from recordsmith.dataset.naming import MANIFEST_SUFFIX, Output
from recordsmith.errors import DataError, MachineError, machine_errors
from recordsmith.options import PathLike
from recordsmith.options.keywords import with_keywords
from recordsmith.output.existing import OVERWRITE_ADVICE, Existing, find_existing
from recordsmith.output.inputs import Inputs
from recordsmith.output.staged import stage
from recordsmith.output.staging import Staging, remove_scratch, staging_for
from recordsmith.packing import prescan, summary, tfds
from recordsmith.packing.arguments import SourceArgument, Sources, parse_sources, refuse_as_output
from recordsmith.packing.encoding import EncodeStats
from recordsmith.packing.inheriting import Keywords
from recordsmith.packing.listing import nothing_to_pack, skipped_lines
from recordsmith.packing.options import PackOptions
from recordsmith.packing.plan import CODECS, Plan, make_plan
from recordsmith.packing.plan_warnings import replacement_warnings, saving_space
from recordsmith.packing.request import Listing, make_listing, make_request
from recordsmith.packing.result import PackResult
from recordsmith.packing.resume import finished_shards, no_longer_skipped
from recordsmith.packing.shard import Receipt, write_shard
from recordsmith.progress import step
from recordsmith.schema.label_map import label_map
from recordsmith.text import byte_size, listed
from recordsmith.workers import Pool, open_pool

_FEW_ITEMS = 256
"""Threads finish so few before worker processes would have started."""
_BEST_COMPRESSION = 20


@with_keywords(PackOptions, build=dict)
def pack(source: Sources, output: PathLike, given: Keywords) -> PackResult:
    """Write the images of `source` as TFRecord shards, with a manifest.

    `source` is a path, a list of them, or a dict from split to path. The keywords are the options
    of `recordsmith pack`. Nothing appears under a final name until all is written, and the same
    call finishes a pack that was interrupted.
    """
    started = time.perf_counter()
    with machine_errors(), ExitStack() as stack:
        arguments, target = parse_sources(source), Output.parse(output)
        refuse_as_output(output)
        inputs = Inputs(argument.location for argument in arguments)
        # --like may name the very dataset that an interrupted run was publishing.
        was_finished = (
            bool(given.get("like")) and not given.get("dry_run") and _finish(target, inputs)
        )
        request = make_request(arguments, target, given)
        _protect(inputs, _option_files(request.options), target, request.options)
        staging = (
            None if request.options.dry_run else stack.enter_context(staging_for(target, inputs))
        )
        was_finished |= staging is not None and staging.finish()
        scratch = stack.enter_context(_scratch(staging))
        listing = make_listing(request, scratch)
        options, records = listing.options, listing.found.records
        _protect(inputs, [p for r in records for p in (r.manifest_path, *r.paths)], target, options)
        pool = stack.enter_context(_pool(listing, arguments, staging, scratch))
        plan = make_plan(
            listing.source, target, options, pool, listing.like, is_copy=listing.is_copy
        )
        if options.tfds:
            tfds.check_plan(plan, pool)
        if options.overwrite and (listing.could_lack_output or listing.like):
            from recordsmith.packing.updating.forgotten_output import refuse_to_lose_a_source

            refuse_to_lose_a_source(plan, listing, pool)
        if staging is None:
            result = _forecast(plan)
        else:
            result = _Run(plan, staging, pool, scratch).complete(was_finished)
    return replace(result, seconds=time.perf_counter() - started)


def _forecast(plan: Plan) -> PackResult:
    result, output = summary.forecast(plan), plan.output
    old = Folder(output.folder).manifests.get(output.stem) if plan.options.overwrite else None
    warnings = replacement_warnings(plan, old if isinstance(old, Manifest) else None)
    return replace(result, warnings=(*result.warnings, *warnings))


def _finish(output: Output, inputs: Inputs) -> bool:
    if not Staging(output, inputs).has_journal():
        return False
    with staging_for(output, inputs) as staging:
        return staging.finish()


def _option_files(options: PackOptions) -> list[str | None]:
    """A manifest that gives the classes loses nothing by being replaced."""
    paths = [
        storage.locate(path)
        for path in (options.images, options.classes, options.annotations)
        if path
    ]
    return [*(path for path in paths if not path.endswith(MANIFEST_SUFFIX)), *options.exclude_files]


def _protect(inputs: Inputs, paths: list[str | None], output: Output, options: PackOptions) -> None:
    inputs.add(paths)
    inputs.check_apart_from(output, options.new_splits)


@contextmanager
def _scratch(staging: Staging | None) -> Iterator[str]:
    """A folder that is made when first needed."""
    folder = staging and staging.scratch()
    if not folder:
        import tempfile

        folder = os.path.join(tempfile.gettempdir(), f"recordsmith-{os.urandom(8).hex()}")
    try:
        yield folder
    finally:
        remove_scratch(folder)


@contextmanager
def _pool(
    listing: Listing, arguments: Sequence[SourceArgument], staging: Staging | None, scratch: str
) -> Iterator[Pool]:
    options = listing.options
    places = [storage.locate(options.images)] if options.images else [a.location for a in arguments]
    # A glob, or the OUTPUT of another pack, is no file itself.
    paths = [storage.absolute(place) for place in places if storage.info(place)]
    like = listing.like.records if listing.like else ()
    paths += [next(iter(one.paths)) for one in (*listing.found.records, *like)]
    paths += [staging.lock_path] if staging else []
    is_large = len(listing.source.items) > _FEW_ITEMS
    with open_pool(
        options.workers,
        processes=is_large and not any(map(storage.is_private, [*paths, *places])),
        scheduler=options.scheduler,
        paths=paths,
        packages=CODECS,
        scratch=scratch,
    ) as pool:
        yield pool


class _Run:
    def __init__(self, plan: Plan, staging: Staging, pool: Pool, scratch: str) -> None:
        self._plan, self._staging, self._pool, self._scratch = plan, staging, pool, scratch
        self._names = [*(shard.name for shard in plan.shards), *summary.sidecar_names(plan)]

    def complete(self, was_finished: bool) -> PackResult:
        """`was_finished`: this run began by publishing what an earlier one had staged."""
        plan, overwrite = self._plan, self._plan.options.overwrite
        existing = self._existing()
        if existing.manifest and (was_finished or not overwrite):
            difference = self._difference(existing.manifest)
            if difference and not overwrite:
                message = f"{plan.output.location} already holds a dataset of {difference}"
                raise DataError(message, advice=OVERWRITE_ADVICE)
            if not difference and existing.is_sound():
                _judge(plan, existing.manifest, "the dataset was packed without them")
                self._staging.keep_only()
                result = summary.result_of(plan, existing.manifest, "unchanged")
                resumed = replace(result, status="written", resumed_shards=len(plan.shards))
                return resumed if was_finished else result
        self._staging.check(self._names, existing.names)
        return self._write()

    def _existing(self) -> Existing:
        existing = find_existing(self._plan.output, self._plan.splits, self._names)
        if not self._plan.options.overwrite:
            existing.refuse_unlisted_files()
        return existing

    def _difference(self, old: Manifest) -> str | None:
        plan = self._plan
        before = {**(old.settings.to_json() if old.settings else {}), **old.arrangement}
        before |= {"compression": old.compression, "extension": old.extension}
        before |= {"schema": old.schema.preset}
        settings, is_copy = plan.encode_settings.settings, plan.encode_settings.is_copy
        now = {**({} if is_copy else settings.to_json()), **plan.options.arrangement()}
        now |= {"schema": plan.options.schema}
        now |= {"compression": plan.compression, "extension": plan.output.extension}
        keys = now | before
        if changed := [key.replace("_", "-") for key in keys if now.get(key) != before.get(key)]:
            return f"other options ({listed(changed)})"
        if changes := set(old.left_out) ^ set(plan.source.left_out):
            return f"other exclusions ({listed(sorted(name for name, _ in changes), 3)})"
        if names := no_longer_skipped(plan, old, self._pool):
            return f"other images: it skipped {listed(names, 3)}, which can now be packed"
        if old.classes != plan.source.classes:
            return "other classes"
        if old.schema != plan.encode_settings.schema:
            return "other features"
        groups = " or groups" if plan.groups else ""
        digest = plan.source_digest(
            0 if is_copy else prescan.content_sum(self._pool, plan.source.items)
        )
        return None if digest == old.source_digest else f"other images{groups}"

    def _write(self) -> PackResult:
        plan, staging = self._plan, self._staging
        receipts = finished_shards(plan, staging, self._scratch)
        kept = len(receipts)
        waiting = [shard for shard in plan.shards if shard.name not in receipts]
        records = sum(len(shard.numbers) for shard in waiting)
        self._check_space(sum(map(plan.expected_bytes, waiting)))
        total = len(plan.source.items)
        tasks = (plan.task(shard, staging.folder) for shard in waiting)
        with step(plan.options.progress, "Packing", total, "images", total - records) as advance:
            written = self._pool.run(write_shard, tasks, len(waiting), advance)
        receipts.update(zip((shard.name for shard in waiting), written, strict=True))

        ordered = [receipts[shard.name] for shard in plan.shards]
        _judge(plan, summary.total_stats(plan, ordered), "nothing was published")
        manifest = summary.manifest_of(plan, ordered)
        # Hours may have passed, so what is in the way is judged anew.
        existing = self._existing()
        staging.publish(manifest, self._moves(manifest, receipts), existing.names)
        result = summary.result_of(plan, manifest, "written", ordered)
        warnings = *result.warnings, *replacement_warnings(plan, existing.manifest)
        return replace(result, resumed_shards=kept, warnings=warnings)

    def _check_space(self, needed: int) -> None:
        folder = self._staging.folder
        free = storage.store_for(folder).free_bytes(folder)
        # The size is an estimate, so only a clear shortfall is refused.
        least = needed * 0.9 if self._plan.compression == "none" else needed / _BEST_COMPRESSION
        if free is not None and least > free:
            advice = f"Free some space, or shrink the images. {saving_space(self._plan)}"
            raise MachineError(
                f"{self._plan.output.location} needs about {byte_size(needed)}, "
                f"and the disk has {byte_size(free)} free",
                advice=advice.rstrip(),
            )

    def _moves(self, manifest: Manifest, receipts: dict[str, Receipt]) -> dict[str, str]:
        output, moves = self._plan.output, {}
        for name in (shard.name for shard in manifest.shards):
            shard, index, _ = receipts[name]
            moves[name] = shard.name
            if index:
                moves[output.index_name(name)] = index.name
        if self._plan.has_label_map:
            moves[output.label_map_name] = stage(
                self._staging.folder, [label_map(manifest.classes)]
            ).name
        if self._plan.options.tfds:
            for name, content in tfds.metadata(manifest, self._plan).items():
                moves[name] = stage(self._staging.folder, [content]).name
        return moves


def _judge(plan: Plan, faults: Manifest | EncodeStats, consequence: str) -> None:
    skipped, bad_boxes = faults.skipped, sorted(faults.bad_boxes)
    if len(skipped) == plan.wanted:
        raise nothing_to_pack("the source", skipped)
    limit = plan.options.skip_limit
    count = f"{len(skipped):,} of {plan.wanted:,} images cannot be read"
    if skipped and plan.options.on_error == "fail":
        advice = "Fix them, or rerun with --on-error skip; the finished work is kept."
        raise DataError(f"{count}; {consequence}", skipped_lines(skipped), advice)
    if limit and len(skipped) > limit.of(plan.wanted):
        message = f"{count}, more than --max-skipped {limit}; {consequence}"
        raise DataError(message, skipped_lines(skipped), "Fix them, or raise the limit.")
    if bad_boxes and plan.options.on_bad_box == "fail":
        message = f"{len(bad_boxes):,} of the boxes cannot be used; {consequence}"
        advice = "Fix them, or rerun with --on-bad-box drop; the finished work is kept."
        raise DataError(message, skipped_lines(bad_boxes), advice)

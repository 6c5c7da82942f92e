"""`pack`, from start to end."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace

from recordsmith import storage
from recordsmith.dataset.manifest import Manifest, Skipped
from recordsmith.dataset.naming import Output
from recordsmith.errors import DataError, MachineError, machine_errors
from recordsmith.options import PathLike
from recordsmith.options.keywords import with_keywords
from recordsmith.output.existing import OVERWRITE_ADVICE, Existing, find_existing
from recordsmith.output.inputs import Inputs
from recordsmith.output.recognising import is_no_shard
from recordsmith.output.staged import stage
from recordsmith.output.staging import Staging, remove_scratch, staging_for
from recordsmith.packing import prescan, summary, tfds
from recordsmith.packing.options import PackOptions
from recordsmith.packing.plan import CODECS, Plan, make_plan
from recordsmith.packing.result import PackResult
from recordsmith.packing.resume import finished_shards, no_longer_skipped
from recordsmith.packing.shard import Receipt, write_shard
from recordsmith.sources.detect import open_source
from recordsmith.sources.excluding import exclude
from recordsmith.sources.name_list import NameList, load_names
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.opening import require_source
from recordsmith.sources.tree.patterns import matching_tree
from recordsmith.text import byte_size, listed
from recordsmith.workers import Pool, ProgressCounter, open_pool

_FEW_ITEMS = 256
"""Threads finish so few before worker processes would have started."""
_BEST_COMPRESSION = 20


@with_keywords(PackOptions)
def pack(source: PathLike, output: PathLike, options: PackOptions) -> PackResult:
    """Write the images of `source` as TFRecord shards, with a manifest.

    The keywords are the options of `recordsmith pack`. Nothing appears under a final name until
    all is written, and the same call finishes a pack that was interrupted.
    """
    started = time.perf_counter()
    with machine_errors(), ExitStack() as stack:
        location, target = storage.locate(source), Output.parse(output)
        options.compression_for(target)
        if not matching_tree(location):
            require_source(location)
        paths = source, options.images, options.classes, *options.exclude_files
        inputs = Inputs(map(storage.locate, filter(None, paths)))
        inputs.check_apart_from(target, options.new_splits)
        excluded = [load_names(path, options.text_encoding) for path in options.exclude_files]
        staging = None if options.dry_run else stack.enter_context(staging_for(target, inputs))
        was_finished = staging is not None and staging.finish()
        scratch = stack.enter_context(_scratch(staging))
        listing = _listing(location, _source_options(options, target, scratch), excluded)
        pool = stack.enter_context(_pool(listing, location, staging, scratch, options))
        plan = make_plan(listing, target, options, pool)
        if options.tfds:
            tfds.check_plan(plan, pool)
        if staging is None:
            result = summary.forecast(plan)
        else:
            result = _Run(plan, staging, pool, scratch).complete(was_finished)
    return replace(result, seconds=time.perf_counter() - started)


def _listing(location: str, options: SourceOptions, excluded: Sequence[NameList]) -> Source:
    source = open_source(location, options)
    if not len(source.items):
        raise _nothing_to_pack(location, source.rejected)
    source = exclude(source, excluded)
    if not len(source.items):
        raise DataError(f"no records: --exclude leaves out every image of {location}")
    return source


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


def _source_options(options: PackOptions, output: Output, scratch: str) -> SourceOptions:
    own_names = (output.staging_name, output.manifest_name, f"{output.stem}.index")
    shards = output.shard_pattern(options.new_splits)

    def is_output(name: str) -> bool:
        if not shards.fullmatch(name):
            return name in own_names
        entry = storage.info(output.path(name))
        return entry is not None and entry.kind == "file" and not is_no_shard(output.path(name))

    return SourceOptions(
        scratch=scratch,
        format=options.source_format,
        classes=storage.locate(options.classes) if options.classes else None,
        labels=options.labels,
        stack_channels=options.stacked,
        path_column=options.path_column,
        label_column=options.label_columns,
        label_pattern=options.label_pattern,
        keep_columns=options.kept_columns,
        task=options.task,
        transpose=options.transpose,
        split_column=options.split_column,
        columns=(options.group_column,) if options.group_column else (),
        images=storage.locate(options.images) if options.images else None,
        text_encoding=options.text_encoding,
        dtype=options.dtype,
        max_pixels=options.max_pixels,
        max_bytes=options.byte_limit,
        output_folder=storage.absolute(output.folder),
        is_output=is_output,
    )


@contextmanager
def _pool(
    source: Source, location: str, staging: Staging | None, scratch: str, options: PackOptions
) -> Iterator[Pool]:
    place = storage.locate(options.images or location)
    paths = [storage.absolute(place)] if storage.info(place) else []  # A glob is no file.
    paths += [staging.lock_path] if staging else []
    with open_pool(
        options.workers,
        processes=len(source.items) > _FEW_ITEMS
        and not any(map(storage.is_private, [place, *paths])),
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
                _judge(plan, existing.manifest.skipped, "the dataset was packed without them")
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
        before = {**(asdict(old.settings) if old.settings else {}), **old.arrangement}
        before |= {"compression": old.compression, "extension": old.extension}
        now = {**asdict(plan.encode_settings.settings), **plan.options.arrangement()}
        now |= {"compression": plan.compression, "extension": plan.output.extension}
        keys = now | old.arrangement
        if changed := [key.replace("_", "-") for key in keys if now.get(key) != before.get(key)]:
            return f"other options ({listed(changed)})"
        if changes := set(old.left_out) ^ set(plan.source.left_out):
            return f"other exclusions ({listed(sorted(name for name, _ in changes), 3)})"
        if names := no_longer_skipped(plan, old, self._pool):
            return f"other images: it skipped {listed(names, 3)}, which can now be packed"
        if old.classes != plan.source.classes:
            return "other classes"
        groups = " or groups" if plan.groups else ""
        digest = plan.source_digest(prescan.content_sum(self._pool, plan.source.items))
        return None if digest == old.source_digest else f"other images{groups}"

    def _write(self) -> PackResult:
        plan, staging = self._plan, self._staging
        receipts = finished_shards(plan, staging, self._scratch)
        kept = len(receipts)
        waiting = [shard for shard in plan.shards if shard.name not in receipts]
        records = sum(len(shard.numbers) for shard in waiting)
        self._check_space(sum(map(plan.expected_bytes, waiting)))
        total = len(plan.source.items)
        counter = ProgressCounter(plan.options.progress, total, total - records)
        tasks = (plan.task(shard, staging.folder) for shard in waiting)
        written = self._pool.run(write_shard, tasks, len(waiting), counter.advance)
        receipts.update(zip((shard.name for shard in waiting), written, strict=True))

        ordered = [receipts[shard.name] for shard in plan.shards]
        _judge(plan, summary.total_stats(plan, ordered).skipped, "nothing was published")
        manifest = summary.manifest_of(plan, ordered)
        # Hours may have passed, so what is in the way is judged anew.
        existing = self._existing()
        staging.publish(manifest, self._moves(manifest, receipts), existing.names)
        result = summary.result_of(plan, manifest, "written", ordered)
        warnings = *result.warnings, *summary.brought_back(plan, existing.manifest)
        return replace(result, resumed_shards=kept, warnings=warnings)

    def _check_space(self, needed: int) -> None:
        folder = self._staging.folder
        free = storage.store_for(folder).free_bytes(folder)
        # The size is an estimate, so only a clear shortfall is refused.
        least = needed * 0.9 if self._plan.compression == "none" else needed / _BEST_COMPRESSION
        if free is not None and least > free:
            raise MachineError(
                f"{self._plan.output.location} needs about {byte_size(needed)}, "
                f"and the disk has {byte_size(free)} free",
                advice="Free some space, or shrink it with --size or --encoding original.",
            )

    def _moves(self, manifest: Manifest, receipts: dict[str, Receipt]) -> dict[str, str]:
        output, moves = self._plan.output, {}
        for name in (shard.name for shard in manifest.shards):
            shard, index, _ = receipts[name]
            moves[name] = shard.name
            if index:
                moves[output.index_name(name)] = index.name
        if self._plan.options.tfds:
            for name, content in tfds.metadata(manifest, self._plan).items():
                moves[name] = stage(self._staging.folder, [content]).name
        return moves


def _judge(plan: Plan, skipped: Sequence[Skipped], consequence: str) -> None:
    if len(skipped) == plan.wanted:
        raise _nothing_to_pack("the source", skipped)
    limit = plan.options.skip_limit
    count = f"{len(skipped):,} of {plan.wanted:,} images cannot be read"
    if skipped and plan.options.on_error == "fail":
        advice = "Fix them, or rerun with --on-error skip; the finished work is kept."
        raise DataError(f"{count}; {consequence}", _lines(skipped), advice)
    if limit and len(skipped) > limit.of(plan.wanted):
        message = f"{count}, more than --max-skipped {limit}; {consequence}"
        raise DataError(message, _lines(skipped), "Fix them, or raise the limit.")


def _nothing_to_pack(where: str, skipped: Sequence[Skipped]) -> DataError:
    return DataError(f"no records: {where} has no image that can be read", _lines(skipped))


def _lines(skipped: Sequence[Skipped]) -> list[str]:
    width = min(48, max((len(source) for source, _ in skipped), default=0))
    return [f"{source:{width}}  {reason}" for source, reason in skipped]

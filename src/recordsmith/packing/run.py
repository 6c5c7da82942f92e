"""Carries out a plan: it writes and publishes the dataset, unless that is there already."""

from collections.abc import Sequence
from dataclasses import replace

from recordsmith import storage
from recordsmith.dataset.manifest import Manifest
from recordsmith.errors import MachineError
from recordsmith.output.existing import Existing, find_existing
from recordsmith.output.staged import stage
from recordsmith.output.staging import Staging
from recordsmith.packing import refusals, summary
from recordsmith.packing.plan import Plan
from recordsmith.packing.plan_warnings import replacement_warnings
from recordsmith.packing.result import PackResult
from recordsmith.packing.resume import difference_from, finished_shards
from recordsmith.packing.skipping import check_faults
from recordsmith.packing.summary import saving_space
from recordsmith.packing.writing.shard import Receipt, write_shard
from recordsmith.progress import step
from recordsmith.schema.label_map import label_map
from recordsmith.sources.opening import SourceArgument
from recordsmith.text import byte_size
from recordsmith.workers import Pool

_BEST_COMPRESSION = 20


class Run:
    def __init__(
        self,
        plan: Plan,
        staging: Staging,
        pool: Pool,
        scratch: str,
        arguments: Sequence[SourceArgument],
    ) -> None:
        self._plan, self._staging, self._pool, self._scratch = plan, staging, pool, scratch
        self._arguments = arguments
        self._names = [*(shard.name for shard in plan.shards), *summary.sidecar_names(plan)]

    def complete(self, was_finished: bool) -> PackResult:
        """Bring the plan to its end.

        `was_finished` says that this run published an earlier one's work.
        """
        plan, overwrite = self._plan, self._plan.options.overwrite
        existing = self._existing()
        if existing.manifest and (was_finished or not overwrite):
            difference = difference_from(existing.manifest, plan, self._pool)
            if difference and not overwrite:
                raise refusals.other_dataset(
                    existing, difference, self._arguments, is_update=plan.is_in_place
                )
            if not difference and existing.is_sound():
                check_faults(plan, existing.manifest, "the dataset was packed without them")
                self._save_lock()
                self._staging.keep_only()
                result = summary.result_of(plan, existing.manifest, "unchanged")
                resumed = replace(result, status="written", resumed_shards=len(plan.shards))
                return resumed if was_finished else result
        self._staging.check(self._names, existing.names)
        return self._write()

    def _existing(self) -> Existing:
        existing = find_existing(self._plan.output, self._plan.splits, self._names)
        if existing.unlisted_files and not self._plan.options.overwrite:
            raise refusals.other_files(existing, self._arguments)
        return existing

    def _save_lock(self) -> None:
        lock, content = self._plan.lock, self._plan.division.lock_content
        if lock and content:
            lock.save(content)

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
            sizes = [len(shard.numbers) for shard in waiting]
            written = self._pool.run(write_shard, tasks, len(waiting), advance, sizes)
        receipts.update(zip((shard.name for shard in waiting), written, strict=True))

        ordered = [receipts[shard.name] for shard in plan.shards]
        check_faults(plan, summary.total_stats(plan, ordered), "nothing was published")
        manifest = summary.manifest_of(plan, ordered)
        # Hours may have passed, so what is in the way is judged anew.
        existing = self._existing()
        moves = self._moves(manifest, receipts)
        # The lock goes first, so that no dataset is ever ahead of it.
        self._save_lock()
        staging.publish(manifest, moves, existing.names)
        result = summary.result_of(plan, manifest, "written", ordered)
        warnings = (
            *result.warnings,
            *replacement_warnings(plan, existing.manifest, manifest.source_digest),
        )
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
        """Stage the small files, and return the staged file for each final name."""
        output, moves = self._plan.output, {}
        for name in (shard.name for shard in manifest.shards):
            moves[name] = receipts[name].shard.name
            if index := receipts[name].dali_index:
                moves[output.index_name(name)] = index.name
        if self._plan.has_label_map:
            moves[output.label_map_name] = self._staged(label_map(manifest.classes))
        if self._plan.options.tfds:
            from recordsmith.packing import tfds

            for name, content in tfds.metadata(manifest, self._plan).items():
                moves[name] = self._staged(content)
        return moves

    def _staged(self, content: bytes) -> str:
        return stage(self._staging.folder, [content]).name

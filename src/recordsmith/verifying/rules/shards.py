"""Checks the set of files as a whole."""

from collections.abc import Iterator

from recordsmith.dataset.manifest import Shard
from recordsmith.text import counted
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.options import VerifyOptions


def against_manifest(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    manifest = evidence.dataset.manifest
    owners = {shard.sha256: shard.name for shard in manifest.shards} if manifest else {}
    for scanned in evidence.files:
        file, sha256, records = scanned.file, scanned.sha256, len(scanned.facts.rows)
        listed = file.listed
        if listed is None or listed == Shard(listed.name, records, file.size, str(sha256)):
            continue
        if sha256 != listed.sha256 and sha256 in owners:
            message = f"holds what the manifest lists as {owners[sha256]}"
        elif records != listed.records:
            found = counted(records, "sound record" if scanned.is_damaged else "record")
            message = f"has {found}; the manifest says {listed.records:,}"
        elif file.size != listed.size:
            message = f"has {file.size:,} bytes; the manifest says {listed.size:,}"
        else:
            message = "its SHA-256 is not the manifest's: it was changed, or is from another pack"
        yield Violation("manifest", message, file=file.path)


def no_records(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if evidence.files and not evidence.records:
        yield Violation("empty", f"no records in {counted(len(evidence.files), 'file')}")
    elif not evidence.files:
        has_gaps = bool(evidence.dataset.gaps)
        message = "no records can be read" if has_gaps else "no TFRecord files were found"
        yield Violation("empty", message)


def empty_shards(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for file in evidence.files if evidence.records else ():
        if not len(file.facts.rows) and not file.is_damaged:
            yield Violation("empty-shard", "has no records", file=file.file.path)

import sys
from functools import partial
from typing import Any

import click
from click import option

from recordsmith.cli import shared
from recordsmith.cli.running import Console, command


def _complete_rule(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from recordsmith.verifying.rules import RULES

    return [rule for rule in RULES if rule.startswith(start)]


_rule_option = partial(option, multiple=True, metavar="RULE", shell_complete=_complete_rule)
_file_option = partial(option, type=shared.PATH, metavar="FILE")
_GROUPS = {
    "What is checked": "--deep --strict --fail-on --ignore --accept --baseline --tensorflow "
    "--config",
    "Reports": "--findings --html --junit --markdown",
    "What to expect": "--expect-records --expect-classes --expect-shape --min-per-class "
    "--max-leakage",
    "Other people's records": "--image-key --label-key --shape --dtype --channels-first --bgr",
}


@command(
    """
  recordsmith verify out.tfrecords
  recordsmith verify data/ --strict --expect-classes 10 --junit report.xml
  recordsmith verify data/ --deep --findings findings.csv --html report.html
  recordsmith verify data/ --deep --strict --accept findings.csv
  recordsmith verify theirs.tfrecord --shape 120x120x1 --dtype float32
  recordsmith verify out.tfrecords --baseline last.json --html report.html
  recordsmith verify v2/ --baseline v1/ --fail-on label-shift""",
    _GROUPS,
)
@shared.datasets
@option("--expect-records", type=int, metavar="N", help="Fail unless there are N records.")
@option("--expect-classes", type=int, metavar="N", help="Fail unless N classes have records.")
@option("--expect-shape", metavar="HxWxC", help="Fail unless every image has this shape.")
@option(
    "--min-per-class",
    type=int,
    metavar="N",
    help="Fail if a class has fewer than N records in train.",
)
@option(
    "--max-leakage",
    metavar="N|P%",
    help="How much of the smaller split may be in another.  [default: 1%]",
)
@option("--deep", is_flag=True, help="Also look for look-alikes and poor pictures.")
@option("--strict/--no-strict", help="Fail on any warning.")
@_rule_option("--fail-on", help="Fail if this rule is broken; repeatable.")
@_rule_option("--ignore", help="Do not check this rule; repeatable.")
@_file_option(
    "--accept", multiple=True, help="Pass the findings that this file marks as keep; repeatable."
)
@shared.reading
@_file_option("--baseline", metavar="PATH", help="An earlier dataset, manifest or --json report.")
@option("--tensorflow", is_flag=True, help="Also read everything with TensorFlow.")
@_file_option("--findings", help="Write every case as CSV, for pack --exclude.")
@_file_option("--html", help="Write a report with pictures.")
@_file_option("--junit", help="Write JUnit XML.")
@_file_option("--markdown", help="Write a job summary.")
@_file_option("--config", help="Options from TOML.  [default: ./pyproject.toml]")
@shared.max_pixels
@shared.max_bytes
@shared.workers
@shared.scheduler
def verify(console: Console, datasets: tuple[str, ...] = (), **given: Any) -> None:
    """Decode every record; pass or fail.

    DATASET is the OUTPUT of pack, a manifest, a shard, a glob, a folder or a URL; by default the
    current folder. The exit code is 1 if any finding is an error.
    """
    from recordsmith.api.verifying import verify_each
    from recordsmith.dataset.discovery import discover
    from recordsmith.reports import terminal
    from recordsmith.verifying.config import configured_options

    config = given.pop("config", shared.project_file())
    passed = []
    options = configured_options(config=config, progress=console.progress, **given)
    found = discover(datasets)
    if len(found) > 1:
        console.warn(
            f"these are {len(found)} datasets; leaks and labels are not compared between them"
        )
    for report in verify_each(found, options):
        console.show(report.to_json, partial(terminal.verification, report), report.ok)
        if console.quiet and not console.as_json and not report.ok:
            console.complain(terminal.failure(report), verdict=False)
        passed.append(report.ok)
    if not all(passed):
        sys.exit(1)

import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from recordsmith.cli import shared
from recordsmith.cli.running import Console, command
from recordsmith.verifying.options import VerifyOptions

if TYPE_CHECKING:
    from recordsmith.verifying.report import Report


def _complete_rule(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from recordsmith.verifying.rules import RULES

    return [rule for rule in RULES if rule.startswith(start)]


_rule_option = partial(click.option, multiple=True, metavar="RULE", shell_complete=_complete_rule)
_GROUPS = {
    "What is checked": "--deep --strict --fail-on --ignore --accept --baseline --tensorflow "
    "--config",
    "Reports": "--findings --html --junit --markdown",
    "What to expect": "--expect-records --expect-classes --expect-shape --min-per-class "
    "--max-leakage",
    **shared.READING_GROUP,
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
@shared.flags(VerifyOptions)
@click.option("--strict/--no-strict", help="Fail on any warning.")
@_rule_option("--fail-on", help="Fail if this rule is broken; repeatable.")
@_rule_option("--ignore", help="Do not check this rule; repeatable.")
def verify(console: Console, datasets: tuple[str, ...] = (), **given: Any) -> None:
    """Decode every record; pass or fail.

    DATASET is the OUTPUT of pack, a manifest, a shard, a glob, a folder or a URL; by default the
    current folder. The exit code is 1 if any finding is an error.
    """
    from recordsmith.api.verifying import verify_each
    from recordsmith.dataset.discovery import discover
    from recordsmith.verifying.config import configured_options

    given.setdefault("config", shared.project_file())
    options = configured_options(progress=console.progress, **given)
    found = discover(datasets)
    if len(found) > 1:
        console.warn(
            f"these are {len(found)} datasets; leaks and labels are not compared between them"
        )
    passed = []
    for report in verify_each(found, options):
        console.show(report.to_json, partial(_as_text, report), report.ok)
        if console.quiet and not console.as_json and not report.ok:
            console.complain(_as_text(report, only_findings=True), verdict=False)
        passed.append(report.ok)
    if not all(passed):
        sys.exit(1)


def _as_text(report: "Report", *, only_findings: bool = False) -> str:
    from recordsmith.reports import terminal  # --json does without it.

    return terminal.failure(report) if only_findings else terminal.verification(report)

"""Runs `verify`, and writes its report files."""

from collections.abc import Iterator, Sequence

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.findings_file import findings_file, refuse_to_replace_other
from recordsmith.dataset.loose_files import refuse_to_replace
from recordsmith.errors import machine_errors
from recordsmith.options import Datasets
from recordsmith.options.keywords import with_dataset_keywords
from recordsmith.verifying.accepting import accepted_rows, with_exclusions, with_new_cases
from recordsmith.verifying.cases import cases_of
from recordsmith.verifying.config import configured_options
from recordsmith.verifying.job import verify_dataset
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import Report


@with_dataset_keywords(VerifyOptions, configured_options)
def verify(dataset: Datasets, options: VerifyOptions) -> Report:
    """Decode every record of one dataset, and judge it.

    The keywords are the options of `recordsmith verify`. Bad data raises nothing: see `report.ok`
    and `report.findings`. No configuration is read unless `config` names it.
    """
    with machine_errors():
        (report,) = verify_each([discover_one(dataset)], options)
        return report


def verify_each(datasets: Sequence[DatasetFiles], options: VerifyOptions) -> Iterator[Report]:
    """Yield each dataset's report, and then write the report files, which cover them all."""
    for option in ("findings", "html", "junit", "markdown"):
        if path := getattr(options, option):
            refuse_to_replace(f"--{option}", path)
    if options.findings:
        refuse_to_replace_other(options.findings)
    accepted, reports = accepted_rows(options), []
    for dataset in datasets:
        reports.append(verify_dataset(dataset, options, accepted))
        yield reports[-1]
    is_listed = options.findings or options.html
    cases = [cases_of(report, options) for report in reports if is_listed]
    if options.findings:
        findings = [case for some in cases for case in some if not case.is_reviewed]
        rows = with_new_cases(with_exclusions(accepted, datasets), findings)
        storage.save(options.findings, findings_file(rows))
    if options.html:
        from recordsmith.reports.html import render_html

        storage.save(options.html, render_html(reports, cases, options).encode())
    if options.junit:
        from recordsmith.reports.junit import render_junit

        storage.save(options.junit, render_junit(reports))
    if options.markdown:
        from recordsmith.reports.markdown import render_markdown

        storage.save(options.markdown, render_markdown(reports).encode())

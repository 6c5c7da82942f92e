"""Runs `verify`, and writes its report files."""

from collections.abc import Iterator, Sequence

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.loose_files import refuse_to_replace
from recordsmith.errors import machine_errors
from recordsmith.options import Datasets
from recordsmith.options.keywords import with_dataset_keywords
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
    accepted, reports = [], []
    if options.accept or options.findings:
        from recordsmith.verifying.accepting import accepted_rows

        accepted = accepted_rows(options)
    for dataset in datasets:
        reports.append(verify_dataset(dataset, options, accepted))
        yield reports[-1]
    if options.findings or options.html:
        _save_cases(reports, options)
    if options.junit:
        from recordsmith.reports.junit import render_junit

        storage.save(options.junit, render_junit(reports))
    if options.markdown:
        from recordsmith.reports.markdown import render_markdown

        storage.save(options.markdown, render_markdown(reports).encode())


def _save_cases(reports: Sequence[Report], options: VerifyOptions) -> None:
    """Write the reports that list every case, for which the records' names are read once."""
    from recordsmith.verifying.accepting import updated_findings_file
    from recordsmith.verifying.cases import cases_of

    cases = [cases_of(report, options) for report in reports]
    if options.findings:
        storage.save(options.findings, updated_findings_file(reports, cases))
    if options.html:
        from recordsmith.reports.html import render_html

        storage.save(options.html, render_html(reports, cases, options).encode())

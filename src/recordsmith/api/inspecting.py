"""Runs `inspect`, and adds its contact sheet and its generated reader."""

from dataclasses import replace

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.loose_files import refuse_to_replace
from recordsmith.errors import machine_errors
from recordsmith.inspecting.job import inspect_dataset
from recordsmith.inspecting.options import InspectOptions
from recordsmith.inspecting.result import Inspection
from recordsmith.options import Datasets
from recordsmith.options.keywords import with_dataset_keywords


@with_dataset_keywords(InspectOptions)
def inspect(dataset: Datasets, options: InspectOptions) -> Inspection:
    """Tell what one dataset holds, without judging it.

    The keywords are the options of `recordsmith inspect`.
    """
    with machine_errors():
        return inspect_one(discover_one(dataset), options)


def inspect_one(dataset: DatasetFiles, options: InspectOptions) -> Inspection:
    if options.preview:
        refuse_to_replace("--preview", options.preview)
    inspection = inspect_dataset(dataset, options)
    if options.preview:
        from recordsmith.reports.contact_sheet import render_contact_sheet

        storage.save(options.preview, render_contact_sheet(inspection, options))
    if options.code:
        from recordsmith.reports.reader_code import render_reader

        inspection = replace(inspection, code=render_reader(inspection))
    return inspection

"""`modescope cluster`: from a file to labels and figures, with no display."""

import logging
from argparse import Namespace

from modescope.engine.cli.inputs import load_dataset
from modescope.engine.cli.outputs import build_writers, check_label_table_limits, check_output_paths
from modescope.engine.cli.report import describe_dataset, describe_result
from modescope.engine.cli.settings import adapt_method, select_analysis
from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.core.atomic import write_files_atomically
from modescope.engine.core.formatting import format_list, quote_text
from modescope.engine.core.parallel import cancel_on
from modescope.engine.core.streams import run_to_completion
from modescope.engine.core.termination import defer_termination
from modescope.engine.data.table import Role
from modescope.engine.files.project_file import is_project_path, load_manifest
from modescope.engine.render.figure import ignore_matplotlib_configuration
from modescope.engine.tuning.auto import select_settings

_logger = logging.getLogger(__name__)


def cluster_file(options: Namespace) -> list[str]:
    """Cluster `options.file`, write the requested outputs, and return the lines of the report.

    Raises ValueError or OSError for bad input or a failed write, in which case no output has been replaced.
    """
    ignore_matplotlib_configuration()
    with defer_termination():
        output_paths = check_output_paths(options)
    project_path = options.settings or (options.file if is_project_path(options.file) else None)
    manifest = None if project_path is None else load_manifest(project_path)
    analysis = select_analysis(options, manifest)

    _logger.info("Reading %s", options.file)
    with defer_termination(raise_exit=True) as cancel_event, cancel_on(cancel_event):
        dataset, notes = load_dataset(options, manifest)
    if not len(dataset):
        raise ValueError(" ".join(["No row has all the chosen numbers.", *notes]))
    check_label_table_limits(options, dataset)
    method = analysis.method
    if dataset.cloud.weights is not None and not method.uses_weights:
        notes.append(
            f"{method.title} cannot use the weights in {quote_text(dataset.get_columns(Role.WEIGHT)[0].name)}."
        )
        if options.weights is not None:
            raise ValueError(notes[-1])

    method = adapt_method(options, manifest, analysis, dataset)
    if method.unset_settings:
        _logger.info("Choosing %s", format_list(sorted(method.unset_settings)))
        choice = run_to_completion(select_settings(method, dataset.cloud, max_alternatives=0))
        method = choice.method
        notes.append(f"Chosen from the data: {format_list(sorted(choice.automatic_settings))}. {choice.reason}")
    _logger.info("Fitting %s to points of shape %s", method, dataset.cloud.points.shape)
    result = run_to_completion(run_analysis(method, dataset.cloud, max_samples=analysis.max_samples))
    notes += describe_result(dataset, result)

    _logger.info("Preparing %d outputs", len(output_paths))
    writers = build_writers(options, manifest, dataset, result)
    # The model takes more memory than the table, and writing would otherwise add to it.
    del result
    with defer_termination() as cancel_event, cancel_on(cancel_event):
        write_files_atomically(writers)
    return [*describe_dataset(options.file, dataset), *notes, *(f"Wrote {path}" for path in output_paths)]

"""Find the tables that cells would join. This loads their data, but fits nothing.

`python tests/table_ids.py SUITE...` prints as JSON the table id of each dataset that counts for the
overall rank, at the size of the profile `standard`.
"""

import json
import sys
from unittest import mock

import numpy as np

from erasebench.encoders.encoder import Encoder
from erasebench.evaluation.job_builder import JobBuilder
from erasebench.evaluation.loader import Loader
from erasebench.planning.request import Hardware, Selection
from erasebench.text.entries import Entry
from erasebench.workflows.against import Against, prepare_against
from erasebench.workflows.setup import prepare

_CONTROL_ONLY = (Entry("original"),)


def _control_jobs(cells):
    """Return the jobs of the control's cells, whose `data` is None if it is not at hand.

    No text is encoded, since a table id does not depend on an encoder's output.
    """
    cells = [cell for cell in cells if cell.method.label == "original"]
    with mock.patch.object(Encoder, "texts", lambda _, texts: np.eye(len(texts), 2)):
        return JobBuilder(Loader()).build_all(cells)


def jobs_against(path, suite, *datasets):
    """Return the control's jobs with the settings of the stored results at this path."""
    selection = Selection(suite=suite, datasets=tuple(map(Entry, datasets)), erasers=_CONTROL_ONLY)
    setup, _ = prepare_against(selection, Hardware(), Against(path))
    return _control_jobs(setup.cells())


def counted_cells(suite):
    """Return the control's cells of the profile `standard`, on the datasets that count."""
    selection = Selection(suite=suite, profile="standard", seeds=1, erasers=_CONTROL_ONLY)
    cells = prepare(selection, Hardware()).cells()
    return [cell for cell in cells if cell.dataset_label in cell.settings.ranking.datasets]


def standard_table_ids(suite):
    """Return the table id of each counted dataset, or None for one that is not at hand."""
    jobs = _control_jobs(counted_cells(suite))
    return {job.cell.dataset_label: job.data.table_id if job.data else None for job in jobs}


if __name__ == "__main__":
    print(json.dumps({suite: standard_table_ids(suite) for suite in sys.argv[1:]}))

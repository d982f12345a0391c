"""A dataset of single cells, whose concept is the batch in which each was sequenced.

The batches differ in their cell types, so an eraser can remove the cell type along with the batch.
"""

import warnings
from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.datasets.loading.records import RecordDataset, Records

_REPO_COMMIT = "immunogenomics/harmony/df19af23ae0639bd6ea2da63898f973f08c85862"


class CellLines(RecordDataset):
    """Jurkat and 293T cells in three batches: one of each type alone, and one of both.

    The vectors are the file's 20 principal components, and the task is the cell type.
    """

    name = "cell-lines"
    modality = "cells"
    concepts: ClassVar = {"batch": "categorical"}
    source = "https://github.com/immunogenomics/harmony"
    licence = "GPL-3.0"
    citation = (
        "Grace X. Y. Zheng and others 2017. Massively parallel digital transcriptional profiling "
        "of single cells. Nature Communications 8.\n"
        "Ilya Korsunsky and others 2019. Fast, sensitive and accurate integration of single-cell "
        "data with Harmony. Nature Methods 16."
    )
    files = (
        erasebench.DataFile(
            path="cell-lines/cell_lines.rda",
            url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/data/cell_lines.rda",
            sha256="15452546366b588da963746c1b6257acbd4e19d4c7f63fd53b100448a01c673d",
            megabytes=0.4,
        ),
    )

    def _read_records(self) -> Records:
        """Return a record for each single cell in the publisher's R data file."""
        try:
            import rdata
        except ImportError:
            raise erasebench.Unavailable(
                'Reading R data needs an extra. Run `pip install ".[cells]"` in the erasebench '
                "checkout."
            ) from None
        # rdata warns that it reads R's data.table as a data.frame.
        with warnings.catch_warnings(action="ignore"):
            content = rdata.read_rda(self.files[0].get())["cell_lines"]
        metadata = content["meta_data"]
        return Records(
            inputs=content["scaled_pcs"].to_numpy(np.float32),
            concept=erasebench.Concept(metadata["dataset"].tolist()),
            task=erasebench.Concept(metadata["cell_type"].tolist()),
            ids=metadata["cell_id"].to_numpy(),
        )

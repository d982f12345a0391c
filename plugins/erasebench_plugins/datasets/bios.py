"""Gender in online biographies, with the profession as the task."""

from typing import ClassVar

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, Records
from erasebench_plugins.datasets.loading.tables import read_table

_CARD = "https://huggingface.co/datasets/LabHC/bias_in_bios"
_FOLDER = f"{_CARD}/resolve/052f01de644dba841176e0449528b41f27d94a61/data"
#: The file of each split. "holdout" means the validation rows.
_FILES = {
    "train": "train-00000-of-00001-0ab65b32c47407e8.parquet",
    "holdout": "dev-00000-of-00001-e6551072fff26949.parquet",
    "test": "test-00000-of-00001-5598c840ce8de1ee.parquet",
}
#: A file with fewer biographies than the published train file is noted as a sample.
_TRAIN_FILE_RECORDS = 257_478


class Bios(EncodedDataset):
    """Bias in Bios: biographies in 28 professions.

    The publisher's splits are used if all three files are in one folder. Otherwise the train
    file is split.
    """

    name = "bios"
    modality = "sentences"
    concepts: ClassVar = {"gender": "categorical"}
    source = _CARD
    licence = "see the dataset's card"
    citation = (
        "Maria De-Arteaga, Alexey Romanov, Hanna Wallach, Jennifer Chayes, Christian Borgs, "
        "Alexandra Chouldechova, Sahin Geyik, Krishnaram Kenthapadi, Adam Tauman Kalai 2019. Bias "
        "in Bios: A Case Study of Semantic Representation Bias in a High-Stakes Setting. "
        "arXiv:1901.09451."
    )
    files = tuple(
        erasebench.DataFile(
            path=f"bios/{name}",
            url=f"{_FOLDER}/{name}",
            sha256=None,
            megabytes=None,
            optional=split != "train",
        )
        for split, name in _FILES.items()
    )

    def _read_records(self) -> Records:
        """Return the biographies of all three files, or of the train file if another is missing."""
        train_path = self.files[0].get()
        paths = [train_path.with_name(name) for name in _FILES.values()]
        has_all_files = all(path.is_file() for path in paths)
        if not has_all_files:
            paths = paths[:1]
        tables = [
            read_table(path, texts=["hard_text"], numbers=["profession", "gender"])
            for path in paths
        ]
        splits = None
        if has_all_files:
            splits = np.repeat(list(_FILES), [len(table) for table in tables])

        table = pd.concat(tables)
        return Records(
            inputs=table["hard_text"].to_numpy(dtype=object),
            concept=erasebench.Concept(table["gender"].map({0: "male", 1: "female"})),
            task=erasebench.Concept(table["profession"], "categorical"),
            splits=splits,
            full_size=_TRAIN_FILE_RECORDS,
        )

"""Make-up in photographs of faces."""

import hashlib
import zipfile
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, Records, combined
from erasebench_plugins.raw_files import damaged
from erasebench_plugins.types import Array

_HOME = "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html"
_IMAGES = "img_align_celeba"


class CelebA(EncodedDataset):
    """CelebA: heavy make-up is the concept, and the "attractive" attribute the task.

    The aligned images lie beside the two lists, as `img_align_celeba` or its zip file. The
    publisher's splits keep each person in one split.
    """

    name = "celeba"
    concepts: ClassVar = {"make-up": "categorical"}
    source = _HOME
    licence = "non-commercial research only; see the source"
    citation = (
        "Ziwei Liu, Ping Luo, Xiaogang Wang, Xiaoou Tang 2015. Deep Learning Face Attributes in "
        "the Wild. ICCV."
    )
    default_encoder = "facebook/dinov2-small"
    files = tuple(
        erasebench.DataFile(
            path=f"celeba/{name}", url=_HOME, sha256=None, megabytes=None, manual=True
        )
        for name in ("list_attr_celeba.txt", "list_eval_partition.txt")
    )

    def _read(self) -> Records:
        attributes, partition = (file.get() for file in self.files)
        try:
            # A count, then a header that has no name for the first column.
            table = pd.read_csv(attributes, sep=r"\s+", skiprows=1)[["Heavy_Makeup", "Attractive"]]
            if not table.isin([-1, 1]).all(axis=None):
                raise ValueError("its values are not all 1 or -1")
        except (ValueError, KeyError) as error:
            raise damaged(attributes, str(error)) from None
        try:
            parts = pd.read_csv(partition, sep=r"\s+", header=None, index_col=0).loc[table.index, 1]
            splits = np.array(["train", "holdout", "test"])[parts.to_numpy()]
        except (ValueError, KeyError, IndexError):
            raise damaged(partition, "it does not give 0, 1 or 2 for every image") from None
        names = table.index.to_numpy(dtype=object)
        return Records(
            names,
            erasebench.Concept(np.where(table["Heavy_Makeup"] > 0, "heavy", "none or light")),
            combined(*(file.checksum() for file in self.files)),
            task=erasebench.Concept(table["Attractive"] > 0),
            ids=names,
            splits=splits,
            whole=202_599,
        )

    def _embed(self, inputs: Array) -> tuple[Array, str, list[str]]:
        folder = _image_folder(self.files[0].get().with_name(_IMAGES))
        images = [folder / name for name in inputs]
        if absent := [image for image in images if not image.is_file()]:
            raise erasebench.Unavailable(
                f"{len(absent):,} images are missing, such as {absent[0]}. Get the aligned images "
                f"from {_HOME}, and put {_IMAGES} or its zip file beside the lists."
            )
        X, encoder, notes = super()._embed(np.array(images, dtype=object))
        # One image is enough to tell the aligned JPEGs from the publisher's other versions.
        return X, combined(encoder, hashlib.sha256(images[0].read_bytes()).hexdigest()), notes


def _image_folder(folder: Path) -> Path | zipfile.Path:
    archive = folder.with_suffix(".zip")
    if folder.is_dir() or not archive.is_file():
        return folder
    try:
        return zipfile.Path(archive, f"{_IMAGES}/")
    except zipfile.BadZipFile as error:
        raise damaged(archive, str(error)) from None

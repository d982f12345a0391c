"""Make-up in photographs of faces."""

import zipfile
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.checksums import checksum_of
from erasebench_plugins.datasets.loading.records import (
    SPLIT_NAMES,
    Embeddings,
    EncodedDataset,
    Records,
)
from erasebench_plugins.raw_files import damaged_file_error
from erasebench_plugins.types import Array

_HOME = "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html"
_IMAGES = "img_align_celeba"


class CelebA(EncodedDataset):
    """CelebA: heavy make-up is the concept, and the "attractive" attribute the task.

    The aligned images lie beside the two lists, as `img_align_celeba` or its zip file. The
    publisher's splits keep each person in one split.
    """

    name = "celeba"
    modality = "images"
    concepts: ClassVar = {"make-up": "categorical"}
    source = _HOME
    licence = "non-commercial research only; see the source"
    citation = (
        "Ziwei Liu, Ping Luo, Xiaogang Wang, Xiaoou Tang 2015. Deep Learning Face Attributes in "
        "the Wild. ICCV."
    )
    hub_models: ClassVar = ("facebook/dinov2-small",)
    files = tuple(
        erasebench.DataFile(
            path=f"celeba/{name}", url=_HOME, sha256=None, megabytes=None, manual=True
        )
        for name in ("list_attr_celeba.txt", "list_eval_partition.txt")
    )

    def _read_records(self) -> Records:
        """Return a record for each image in the publisher's lists, with its file name as input."""
        attributes_path, partition_path = (file.get() for file in self.files)
        attributes = _read_attributes(attributes_path)
        splits = _read_splits(partition_path, attributes.index)
        image_names = attributes.index.to_numpy(dtype=object)
        make_up = np.where(attributes["Heavy_Makeup"] > 0, "heavy", "none or light")
        return Records(
            inputs=image_names,
            concept=erasebench.Concept(make_up),
            task=erasebench.Concept(attributes["Attractive"] > 0),
            ids=image_names,
            splits=splits,
            full_size=202_599,  # Lists with fewer images are noted as a sample.
        )

    def _embed(self, inputs: Array) -> Embeddings:
        """Find the images with these file names, and run the encoder on them."""
        folder = _open_image_folder(self.files[0].get().with_name(_IMAGES))
        images = [folder / name for name in inputs]
        missing = [image for image in images if not image.is_file()]
        if missing:
            raise erasebench.Unavailable(
                f"{len(missing):,} images are missing, such as {missing[0]}. Get the aligned "
                f"images from {_HOME}, and put {_IMAGES} or its zip file beside the lists."
            )
        embeddings = super()._embed(np.array(images, dtype=object))
        # The file names alone would not tell the aligned JPEGs from the publisher's other versions.
        image_checksums = [checksum_of(image.read_bytes()) for image in images]
        return embeddings._replace(checksum=checksum_of(embeddings.checksum, image_checksums))


def _read_attributes(path: Path) -> pd.DataFrame:
    """Return the concept's and the task's columns of 1 and −1, indexed by the images' names."""
    try:
        # The file starts with a count, and then a header that has no name for the first column.
        table = pd.read_csv(path, sep=r"\s+", skiprows=1)[["Heavy_Makeup", "Attractive"]]
        if not table.isin([-1, 1]).all(axis=None):
            raise ValueError("its values are not all 1 or -1")
    except (ValueError, KeyError) as error:
        raise damaged_file_error(path, str(error)) from None
    return table


def _read_splits(path: Path, image_names: "pd.Index[str]") -> Array:
    """Return the split of each image. The file has 0 for train, 1 for validation and 2 for test."""
    try:
        codes = pd.read_csv(path, sep=r"\s+", header=None, index_col=0).loc[image_names, 1]
        return np.asarray(np.array(SPLIT_NAMES)[codes.to_numpy()])
    except (ValueError, KeyError, IndexError):
        raise damaged_file_error(path, "it does not give 0, 1 or 2 for every image") from None


def _open_image_folder(folder: Path) -> Path | zipfile.Path:
    """Return the folder of images, or the same folder within its zip file if only that exists."""
    archive = folder.with_suffix(".zip")
    if folder.is_dir() or not archive.is_file():
        return folder
    try:
        return zipfile.Path(archive, f"{_IMAGES}/")
    except zipfile.BadZipFile as error:
        raise damaged_file_error(archive, str(error)) from None

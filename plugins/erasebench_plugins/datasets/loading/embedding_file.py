"""Read a file of ready-made embeddings, such as those of a paid API."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.torch import load_file

import erasebench
from erasebench_plugins.types import Array

_FORMAT_ADVICE = (
    "Give a .npy matrix, or a .npz or .safetensors file with the vectors as X and, optionally, "
    "their records as ids."
)


def read_embeddings(path: Path, record_ids: Array) -> tuple[Array, Array]:
    """Return the file's vectors, and for each of a dataset's records the index of its vector.

    The index is −1 for a record that the file's own `ids` do not name. A file without `ids` must
    have one vector for each record, in order.
    """
    arrays = read_arrays(path)
    vectors = _find_vectors(arrays, path)
    if "ids" not in arrays:
        if len(vectors) != len(record_ids):
            raise erasebench.InputError(
                f"{path} has {len(vectors):,} vectors, but the dataset has {len(record_ids):,} "
                "records. Give one for each, in order, or add their ids."
            )
        return vectors, np.arange(len(record_ids))

    vector_ids = pd.Index(arrays["ids"].ravel().astype(str))
    if len(vector_ids) != len(vectors) or not vector_ids.is_unique:
        raise erasebench.InputError(
            f"{path} has {len(vectors):,} vectors and {vector_ids.nunique():,} different ids. "
            "Give each vector one id of its own."
        )
    vector_indices = vector_ids.get_indexer(pd.Index(record_ids))
    if (vector_indices < 0).all():
        raise erasebench.InputError(
            f"No id in {path} is one of the dataset's, which look like {str(record_ids[0])!r}."
        )
    return vectors, vector_indices


def _find_vectors(arrays: Mapping[str, Array], path: Path) -> Array:
    """Return the array named X, or else the file's only array. It must be a matrix of numbers."""
    if "X" in arrays:
        vectors = arrays["X"]
    elif len(arrays) == 1:
        [vectors] = arrays.values()
    else:
        raise erasebench.InputError(f"{path} holds {', '.join(arrays)}, but no X. {_FORMAT_ADVICE}")
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiub":  # Floats, integers or booleans.
        raise erasebench.InputError(f"{path} holds no matrix of numbers. {_FORMAT_ADVICE}")
    return vectors


def read_arrays(path: Path) -> Mapping[str, Array]:
    """Return the arrays of a .safetensors, .npz or .npy file by name. A .npy array is named X."""
    try:
        if path.suffix == ".safetensors":
            # Through torch, because NumPy has no bfloat16.
            return {
                name: (tensor.float() if tensor.is_floating_point() else tensor).numpy()
                for name, tensor in load_file(path).items()
            }
        with path.open("rb") as stream:
            content = np.load(stream, allow_pickle=False)
            return {"X": content} if isinstance(content, np.ndarray) else dict(content)
    except FileNotFoundError:
        raise erasebench.InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, SafetensorError):
        raise erasebench.InputError(
            f"{path} is damaged, in another format, or holds pickled objects, which are never "
            f"loaded (save ids with dtype=str). {_FORMAT_ADVICE}"
        ) from None

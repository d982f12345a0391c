"""Ready-made embeddings, such as those of a paid API."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.torch import load_file

import erasebench
from erasebench_plugins.types import Array

_FORMATS = (
    "Give a .npy matrix, or a .npz or .safetensors file with the vectors as X and, optionally, "
    "their records as ids."
)


def read_embeddings(path: Path, ids: Array) -> tuple[Array, Array]:
    """The file's vectors, and for each record its row among them, or −1."""
    arrays = read_arrays(path)
    if "X" not in arrays and len(arrays) != 1:
        raise erasebench.InputError(f"{path} holds {', '.join(arrays)}, but no X. {_FORMATS}")
    vectors = arrays["X"] if "X" in arrays else next(iter(arrays.values()))
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiub":
        raise erasebench.InputError(f"{path} holds no matrix of numbers. {_FORMATS}")
    if "ids" not in arrays:
        if len(vectors) != len(ids):
            raise erasebench.InputError(
                f"{path} has {len(vectors):,} vectors, but the dataset has {len(ids):,} records. "
                "Give one for each, in order, or add their ids."
            )
        return vectors, np.arange(len(ids))
    named = pd.Index(arrays["ids"].ravel().astype(str))
    if len(named) != len(vectors) or not named.is_unique:
        raise erasebench.InputError(
            f"{path} has {len(vectors):,} vectors and {named.nunique():,} different ids. "
            "Give each vector one id of its own."
        )
    places = named.get_indexer(pd.Index(ids))
    if (places < 0).all():
        raise erasebench.InputError(
            f"No id in {path} is one of the dataset's, which look like {str(ids[0])!r}."
        )
    return vectors, places


def read_arrays(path: Path) -> Mapping[str, Array]:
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
            f"loaded (save ids with dtype=str). {_FORMATS}"
        ) from None

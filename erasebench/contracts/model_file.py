"""The file format of saved erasers and scrubbers: safetensors, with a header in JSON.

A scrubber is a set of erasers that edit the hidden states of a torch model.

Users keep these files, so the format has a version, and the fields' names must not change.
"""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from erasebench.arrays import Array
from erasebench.contracts.concept import Kind
from erasebench.encoders.settings import Pooling
from erasebench.errors import InputError
from erasebench.results.versioned import read_arrays
from erasebench.version import __version__

#: The key in `Header.fitted` that is True if the eraser's output is scaled to length 1.
UNIT_LENGTH_KEY = "_unit_length"


class Roles(BaseModel):
    """What the user said of a fit's labels, beside the names of the concept and the task."""

    #: The columns of --group and --by. Each is "" if its values came from Python, without a name.
    group: str | None = None
    by: str | None = None
    #: The concept's kind, if the user stated it.
    kind: Kind | None = None
    task_kind: Kind | None = None
    goal: str | None = None


class RowSketch(BaseModel):
    """Sums over a fit's rows, which show if many of them come back. No row can be read from it."""

    #: Before a row is hashed, each column is divided by 2 to the power of its exponent.
    exponents: list[int]
    #: For each bucket, the sum of the signs of the distinct rows that are hashed to it.
    sums: list[int] = Field(min_length=1)
    #: The share of the rows that equal another of them.
    repeated_share: float


class Recipe(BaseModel):
    """How the rows of a user's file become the eraser's input, and which columns `apply` writes."""

    #: Columns of numbers, one column of vectors, or the column of text for `encoder`.
    features: list[str]
    #: The file's columns that are no features.
    others: list[str] = []
    #: The columns that hold the concept.
    concept: list[str] = []
    #: The precision in which the eraser gets its input.
    dtype: Literal["float32", "float64"] = "float32"
    #: The model that turns texts into vectors. The next four fields describe it; `prompt` is the
    #: name of one of the model's prompts.
    encoder: str | None = None
    pooling: Pooling = "mean"
    layer: int | None = None
    prompt: str | None = None
    encoder_checksum: str | None = None
    #: A hash of the labels, in their order, and of which rows the eraser was fitted on.
    split: str | None = None
    #: For each column of categories, its values. They are one-hot encoded, and these indicator
    #: columns follow the `features` in the eraser's input.
    categories: dict[str, list[str]] = {}
    #: Columns that `apply` leaves out.
    dropped: list[str] = []
    #: Columns that `apply` writes, although they give the concept away.
    kept: list[str] = []
    #: The task's column, if there is one. `apply` writes it even if it holds vectors.
    task: list[str] = []
    #: The entry of `obsm` in which an AnnData file had the vectors.
    obsm: str | None = None
    #: The names of that entry's columns, if it had any.
    obsm_columns: tuple[str, ...] = ()
    #: The names that the user gave to the columns of a file without a header.
    names: list[str] = []
    #: Each input column's mean and standard deviation, from which `ship` draws random test rows.
    moments: tuple[list[float], list[float]] | None = None
    #: What `audit` needs to check new rows. Files of earlier releases have neither.
    roles: Roles | None = None
    sketch: RowSketch | None = None

    @property
    def columns(self) -> list[str]:
        """The names of a table's input columns: the features, and then ones such as "job=Sales"."""
        names = list(self.features)
        for column, values in self.categories.items():
            names += [f"{column}={value}" for value in values]
        return names


class Header(BaseModel):
    """Everything in a saved eraser's file but its arrays.

    `parameters`, `fitted` and `state` are dicts in the JSON form that `state.Packer` gives them.
    """

    format: Literal[1] = 1
    #: The version of erasebench that wrote the file.
    written_by: str = __version__
    #: The name under which the registry has the eraser's class.
    eraser: str
    #: The arguments of the eraser's constructor.
    parameters: Any
    #: What the input of the fit was like (an `InputRecord`), and perhaps `UNIT_LENGTH_KEY`.
    fitted: Any
    #: What the eraser's `get_state` returned.
    state: Any
    #: The eraser that this one wraps, if it declares `wraps_eraser`. The names of that eraser's
    #: arrays begin with "wrapped/".
    wrapped: "Header | None" = None
    #: Only `erasebench fit` saves a recipe and an audit.
    recipe: Recipe | None = None
    audit: dict[str, Any] | None = None

    @property
    def wrapped_headers(self) -> "list[Header]":
        """The headers of the erasers within this one, from the outermost to the innermost."""
        return [self.wrapped, *self.wrapped.wrapped_headers] if self.wrapped else []

    @property
    def unit_length(self) -> bool:
        """Whether the eraser's output is to be scaled to length 1."""
        # A dict is stored as {"dict": [[key, value], ...]}.
        return [UNIT_LENGTH_KEY, True] in self.fitted["dict"]


class ModelRecord(BaseModel):
    """The facts by which a scrubber recognises the torch model that it was fitted on."""

    name: str
    #: The shape of each weight, by the weight's name.
    shapes: dict[str, list[int]]
    #: A few of the weights' values.
    sample: list[float]


class LayerRecord(BaseModel):
    """One of a scrubber's erasers, and where in the model it edits."""

    #: The name of a module of the model.
    module: str
    #: True if the module's input is edited, and False if its output is.
    is_input: bool
    eraser: Header


class ScrubberHeader(BaseModel):
    """Everything in a saved scrubber's file but its arrays.

    The names of a layer's arrays begin with its index in `layers` and a slash.
    """

    format: Literal[1] = 1
    written_by: str = __version__
    model: ModelRecord
    #: True if each text's first position is left unedited.
    skip_first: bool
    layers: list[LayerRecord]


def read_model(path: Path) -> tuple[Header, dict[str, Array]]:
    """Return the header and the arrays of a saved eraser's file, or raise `InputError`."""
    if not path.is_file():
        raise InputError(f"{path} is no file. Give one that `erasebench fit` wrote.")
    content = read_arrays(Header, path)
    if content:
        return content
    if read_arrays(ScrubberHeader, path):
        raise InputError(
            f"{path} is a scrubber, which edits a model. Open it with erasebench.load."
        )
    raise InputError(
        f"{path} is cut short, damaged, or no saved eraser. Copy it again, or make one with "
        "`erasebench fit`."
    )

"""Turn a plain eraser into the header and the arrays of its file, and back.

A file also holds a witness: a few random rows, with the output that the eraser gave for them. A
loaded eraser must give that output again. That catches state which was not saved, and a plugin or a
library that has changed since.

A plain eraser is an `Eraser` itself, without the wrapper in which a saved one is loaded. `Eraser`
imports this module, which is why erasers are annotated as `Any` here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.contracts.input_record import (
    InputRecord,
    attach_record,
    flatten_record,
    input_record,
    require_fitted,
)
from erasebench.contracts.model_file import UNIT_LENGTH_KEY, Header
from erasebench.contracts.state import Packer, unpack
from erasebench.contracts.stored_edit import StoredEdit, edit_arrays
from erasebench.contracts.unit_length import with_unit_length
from erasebench.contracts.wrapping import (
    WRAPPED_ATTRIBUTE,
    WRAPPED_PARAMETER,
    is_wrapper,
    wrapped_classes,
)
from erasebench.errors import PLUGIN_FAULTS, InputError, describe

# The names of the witness's two arrays in the file.
_WITNESS_INPUT = "witness-in"
_WITNESS_OUTPUT = "witness-out"
_WITNESS_ROWS = 4
# The output may differ from the witness's by this share of its largest value.
_WITNESS_TOLERANCE = 1e-3
# The names of a wrapped eraser's arrays begin with this.
_WRAPPED_PREFIX = "wrapped/"


def pack_eraser(eraser: Any, *, unit_length: bool = False) -> tuple[Header, dict[str, Array]]:
    """Return the header and the arrays that describe a fitted eraser, without a witness.

    With `unit_length`, the header says that the eraser's output is to be scaled to length 1.
    """
    cls = type(eraser)
    if not getattr(cls, "is_loadable", True):
        raise InputError(
            f"{cls.name} cannot be saved, since loading it would import code that a file names. "
            "Wrap it in a plugin."
        )
    parameters = dict(eraser.get_params(deep=False))
    if "device" in parameters:  # The machine that loads the file may have no other.
        parameters["device"] = "cpu"
    fitted = input_record(eraser).to_stored()
    if unit_length:
        fitted[UNIT_LENGTH_KEY] = True
    # A plugin's `get_state` may return all its attributes, and with them the record.
    state = flatten_record(eraser.get_state())

    packer = Packer(cls)  # Each `path` below only names a value in an error message.
    wrapped_header = None
    wrapped_arrays: dict[str, Array] = {}
    if is_wrapper(cls):
        del parameters[WRAPPED_PARAMETER]
        state.pop(WRAPPED_ATTRIBUTE, None)
        wrapped_header, arrays = pack_eraser(getattr(eraser, WRAPPED_ATTRIBUTE))
        wrapped_arrays = {_WRAPPED_PREFIX + key: array for key, array in arrays.items()}
    header = Header(
        eraser=cls.name,
        parameters=packer.pack(parameters, path="The parameter self"),
        fitted=packer.pack(fitted, path="self"),
        state=packer.pack(state, path="self"),
        wrapped=wrapped_header,
    )
    return header, packer.arrays | wrapped_arrays


def pack_with_witness(eraser: Any, *, unit_length: bool = False) -> tuple[Header, dict[str, Array]]:
    """Return what `pack_eraser` does, with a witness among the arrays.

    Raise `InputError` unless the eraser that is unpacked from them gives the witness's output.
    """
    require_fitted(eraser)
    witness = _make_witness(eraser, unit_length=unit_length)
    header, arrays = pack_eraser(eraser, unit_length=unit_length)
    arrays |= witness
    if witness:
        arrays |= _exact_edit(eraser, header, arrays)
    try:
        header_as_read = Header.model_validate_json(header.model_dump_json())
        unpacked = unpack_eraser(type(eraser), header_as_read, arrays, wrapped_classes(eraser))
        if matches_witness(unpacked, header_as_read, arrays):
            return header, arrays
        problem = "gives another output"
    except PLUGIN_FAULTS as error:
        problem = f"fails ({describe(error)})"
    raise InputError(
        f"{eraser.name} cannot be saved: once loaded it {problem}. End the name of every fitted "
        "attribute in _, or write get_state and set_state."
    )


def unpack_eraser(
    cls: type,
    header: Header,
    arrays: Mapping[str, Array],
    classes: Mapping[str, type],
    device: str = "cpu",
) -> Any:
    """Return the plain, fitted eraser of class `cls` that a header and its arrays describe.

    `classes` has the class of each eraser that this one wraps, by its name.
    """
    from sklearn.base import clone  # Late, since scikit-learn is slow to import.

    parameters = unpack(header.parameters, arrays, cls)
    state = unpack(header.state, arrays, cls)
    if is_wrapper(cls):
        state[WRAPPED_ATTRIBUTE] = _unpack_wrapped(header, arrays, classes, device)
        # No entry is taken from a file, since an entry can name a module to import.
        parameters[WRAPPED_PARAMETER] = clone(state[WRAPPED_ATTRIBUTE])
    eraser = cls(**parameters)
    attach_record(eraser, InputRecord.from_stored(unpack(header.fitted, arrays, cls)))
    eraser.set_state(state)
    if device != "cpu" and "device" in eraser.get_params(deep=False):
        eraser.set_params(device=device)
    return eraser


def _unpack_wrapped(
    header: Header, arrays: Mapping[str, Array], classes: Mapping[str, type], device: str
) -> Any:
    """Return the fitted eraser within the wrapper that a header and its arrays describe."""
    if header.wrapped is None:
        raise InputError(f"It lacks the eraser that {header.eraser} wraps.")
    own_arrays = {
        key.removeprefix(_WRAPPED_PREFIX): arrays[key]
        for key in arrays
        if key.startswith(_WRAPPED_PREFIX)
    }
    cls = classes[header.wrapped.eraser]
    return unpack_eraser(cls, header.wrapped, own_arrays, classes, device)


def matches_witness(eraser: Any, header: Header, arrays: Mapping[str, Array]) -> bool:
    """Return whether a plain eraser gives the witness's output. With no witness, return True."""
    if _WITNESS_INPUT not in arrays:
        return True
    expected = arrays[_WITNESS_OUTPUT]
    actual = _erase_witness_rows(eraser, arrays[_WITNESS_INPUT], unit_length=header.unit_length)
    if actual.shape != expected.shape:
        return False
    return np.allclose(actual, expected, rtol=0, atol=_WITNESS_TOLERANCE * np.abs(expected).max())


def _exact_edit(eraser: Any, header: Header, saved: Mapping[str, Array]) -> dict[str, Array]:
    """Return the arrays of the eraser's low-rank edit, if they give its output to the last bit.

    They may not, as when a subclass has changed `transform`. `saved` has the file's other arrays.
    """
    arrays = edit_arrays(eraser)
    edit = StoredEdit.from_file(header, {**saved, **arrays})
    if edit is None:
        return {}
    output = _erase_witness_rows(edit, saved[_WITNESS_INPUT], unit_length=header.unit_length)
    return arrays if np.array_equal(output, saved[_WITNESS_OUTPUT]) else {}


def _make_witness(eraser: Any, *, unit_length: bool) -> dict[str, Array]:
    """Return random rows and their output, by name, or {} if the eraser refuses the rows."""
    shape = (_WITNESS_ROWS, eraser.n_features_in_)
    rows = np.random.default_rng(0).random(shape, dtype=np.float32)
    try:
        output = _erase_witness_rows(eraser, rows, unit_length=unit_length)
    except PLUGIN_FAULTS:  # An eraser may take only rows like those of its fit.
        return {}
    return {_WITNESS_INPUT: rows, _WITNESS_OUTPUT: np.array(output, order="C")}


def _erase_witness_rows(eraser: Any, rows: Array, *, unit_length: bool) -> Array:
    """Return the output for a copy of the rows. Arbitrary labels serve if the eraser needs any."""
    if not eraser.needs_concept:
        Z = eraser.transform(rows.copy())
    elif eraser.concept_classes_:
        classes_in_turn = np.resize(np.array(eraser.concept_classes_, object), len(rows))
        Z = eraser.transform(rows.copy(), concept=classes_in_turn)
    else:
        Z = eraser.transform(rows.copy(), concept=rows[:, 0])  # The concept is a number.
    if unit_length:
        Z = with_unit_length(to_numpy(Z))
    return as_matrix(Z)

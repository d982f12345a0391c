"""Recognise and read a column that has a vector in each row, and write new vectors in its form.

A vector may be a list of numbers, perhaps within further lists as in the shape (1, 384); an Arrow
tensor; a Spark vector; or text such as `[0.1, 0.2]`.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch, as_column
from erasebench.formats.columns.values import (
    column_as_text,
    is_mostly_true,
    is_numeric,
    is_text,
    to_floats,
)
from erasebench.formats.nested_columns import (
    SPARK_DENSE,
    SPARK_SPARSE,
    is_list,
    is_spark_vector,
    list_lengths,
    list_offsets,
    resize_longest_axis,
    storage_of,
)

_NUMBER = r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?"
_DECIMAL = r"[-+]?\d*\.\d+([eE][-+]?\d+)?"
_VECTOR_AS_TEXT = (
    # A call such as `array(` may come first.
    r"^(\w+\()?("
    # Square brackets, and then the start of a number.
    r"(\[\s*)+\x22?([-+]?[\d.]|(?i:nan|null)|np\.)"
    # Braces or parentheses, a number and a comma.
    r"|[{(]\s*[-+]?[\d.]+([eE][-+]?\d+)?,\s*[^[])"
    # No brackets, and at least two decimals.
    rf"|^({_NUMBER}[ ,;]+)*{_DECIMAL}[ ,;]+({_NUMBER}[ ,;]+)*{_DECIMAL}([ ,;]+{_NUMBER})*$"
    # No brackets, and more groups of digits than a telephone number or a large sum has.
    rf"|^{_NUMBER}( +{_NUMBER}){{6,}}$"
)
# Two lists side by side, as in [[1, 2], [3, 4]], are a matrix and no vector.
_MATRIX_AS_TEXT = r"[\d.][,\s]+[-+\d.eE]+\s*\][,\s]*\["
# What Python, NumPy, torch and SQL write around and between the numbers.
_DECORATION = re.compile(r'(dtype|device|grad_fn|requires_grad)=[^,)]*|[a-z][\w.]*\(|[][(){},;"]')
_OPENING_BRACKETS = re.compile(r"[\[({]*")
_TO_CLOSING_BRACKETS = str.maketrans("[({", "])}")
# An example of how a column writes its vectors is looked for among this many rows.
_EXAMPLE_ROWS = 20


def holds_vectors(batch: Batch, name: str) -> bool:
    """Tell whether a column has one vector in each row, in a form that `vector_matrix` reads."""
    column = batch.column(name)
    if not is_text(column.type):
        return is_spark_vector(column.type) or _as_flat_lists(column) is not None
    texts = column_as_text(batch, name)
    texts = texts.filter(pc.not_equal(texts, ""))
    return _mostly_match(texts, _VECTOR_AS_TEXT) and not _mostly_match(texts, _MATRIX_AS_TEXT)


def _mostly_match(texts: pa.Array, pattern: str) -> bool:
    """Tell whether more than half of the texts contain the pattern."""
    return is_mostly_true(np.asarray(pc.match_substring_regex(texts, pattern)))


def vector_matrix(batch: Batch, name: str) -> Array:
    """Return a column's vectors as the rows of a matrix. A missing vector is all NaN.

    The column must pass `holds_vectors`. Raise an InputError if the vectors differ in length.
    """
    if batch.n_rows == 0:
        return np.empty((0, 0))
    lists = _vectors_as_lists(batch, name)
    lengths = list_lengths(lists)
    has_vector = lengths > 0
    # The width is the commonest length, or 1 if every vector is missing.
    width = int(np.bincount(lengths[has_vector], minlength=2)[1:].argmax()) + 1
    has_other_length = has_vector & (lengths != width)
    if has_other_length.any():
        row = int(has_other_length.argmax())
        raise InputError(
            f"{batch.where(row, name)}: this vector has {lengths[row]} values, and the others "
            f"have {width}. Mend or remove the row."
        )
    vectors = to_floats(lists.flatten()).reshape(-1, width)
    if has_vector.all():
        return vectors
    matrix = np.full((len(lengths), width), np.nan, vectors.dtype)
    matrix[has_vector] = vectors
    return matrix


def _vectors_as_lists(batch: Batch, name: str) -> pa.Array:
    """Return a column of vectors, whatever its form, as one plain list of numbers for each row."""
    column = batch.column(name)
    if is_text(column.type):
        return _parse_vectors(batch, name)
    if is_spark_vector(column.type):
        return _spark_vectors_as_lists(column)
    lists = _as_flat_lists(column)
    assert lists is not None, "Callers ask holds_vectors first."
    return lists


def _parse_vectors(batch: Batch, name: str) -> pa.Array:
    """Parse a column of text into lists of numbers, as JSON, Python, NumPy or SQL print them."""
    vectors = []
    for row, text in enumerate(column_as_text(batch, name).to_pylist()):
        try:
            vectors.append(np.array(_DECORATION.sub(" ", text).split(), float))
        except ValueError as error:
            raise InputError(
                f"{batch.where(row, name)} is no list of numbers ({error}). If it has '...', the "
                "vector was shortened when it was printed: save it with tolist()."
            ) from None
    return pa.array(vectors, pa.large_list(pa.float64()))


def _spark_vectors_as_lists(column: pa.Array) -> pa.Array:
    """Return all values of each Spark vector, including the zeros that a sparse one leaves out."""
    fields = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
    vectors = fields["values"].to_numpy(zero_copy_only=False).tolist()
    is_sparse = fields["type"].fill_null(SPARK_DENSE).to_numpy() == SPARK_SPARSE
    for row in np.flatnonzero(is_sparse):
        dense = np.zeros(fields["size"][row].as_py())
        dense[fields["indices"][row].as_py()] = vectors[row]
        vectors[row] = dense
    return pa.array(vectors, pa.large_list(pa.float64()))


def _as_flat_lists(column: pa.Array) -> pa.Array | None:
    """Return one list of numbers for each row, or None if the rows hold anything but vectors."""
    shape = getattr(column.type, "shape", None) or _nested_shape(column)
    if not shape or sum(size > 1 for size in shape) > 1:
        return None
    values = storage_of(column)
    if is_list(values.type) and is_numeric(values.type.value_type):
        return values
    # Take off one level of lists at a time, and keep track of where each row starts.
    offsets = np.arange(len(values) + 1)
    while is_list(values.type):
        offsets = list_offsets(list_lengths(values))[offsets]
        values = values.flatten()
    if not is_numeric(values.type):
        return None
    return pa.LargeListArray.from_arrays(offsets, values)


def _nested_shape(column: pa.Array) -> list[int]:
    """Return the longest list's length at each depth, such as [1, 384]. No list at all gives []."""
    shape = []
    values = storage_of(column)
    while is_list(values.type):
        shape.append(int(list_lengths(values).max(initial=0)))
        values = values.flatten()
    return shape


def vectors_in_form_of(column: pa.Array, Z: Array) -> pa.Array:
    """Return the rows of the matrix `Z` as a column, in the form that `column` gives its vectors.

    The rows of `Z` may have another width than those vectors.
    """
    if is_text(column.type):
        examples = [text for text in column[:_EXAMPLE_ROWS].to_pylist() if text]
        return _as_text(Z, example=examples[0] if examples else "[")
    if is_spark_vector(column.type):
        return _as_spark_vectors(Z, column.type)
    if isinstance(column.type, pa.FixedShapeTensorType):
        tensor_type = pa.fixed_shape_tensor(
            pa.from_numpy_dtype(Z.dtype),
            resize_longest_axis(column.type.shape, Z.shape[1]),
            column.type.dim_names,
            column.type.permutation,
        )
        return pa.ExtensionArray.from_storage(tensor_type, as_column(Z))
    shape = resize_longest_axis(_nested_shape(column) or [1], Z.shape[1])
    return as_column(Z.reshape(len(Z), *shape))


def _as_text(Z: Array, example: str) -> pa.Array:
    """Write each row of `Z` as text, with the brackets and the separator of the example."""
    example = example.strip()
    if example[0].isalpha():  # It is like `array([1, 2])`, which only Python would read.
        opening = "["
        separator = ", "
    else:
        opening = _OPENING_BRACKETS.findall(example)[0]
        separator = next((mark for mark in (", ", ",", ";") if mark in example), " ")
    closing = opening[::-1].translate(_TO_CLOSING_BRACKETS)
    numbers = pa.array(Z.ravel()).cast(pa.large_string())
    lists = pa.LargeListArray.from_arrays(np.arange(len(Z) + 1) * Z.shape[1], numbers)
    rows = pc.binary_join(lists, pa.scalar(separator, pa.large_string())).to_pylist()
    return pa.array([f"{opening}{row}{closing}" for row in rows], pa.large_string())


def _as_spark_vectors(Z: Array, struct_type: pa.StructType) -> pa.Array:
    """Return the rows of `Z` as dense Spark vectors, whose `size` and `indices` are null."""
    dense_fields = {
        "type": pa.array(np.full(len(Z), SPARK_DENSE, np.int8)),
        "values": pa.ListArray.from_arrays(np.arange(len(Z) + 1) * Z.shape[1], Z.ravel()),
    }
    children = []
    for field in struct_type:
        if field.name in dense_fields:
            children.append(dense_fields[field.name].cast(field.type))
        else:
            children.append(pa.nulls(len(Z), field.type))
    return pa.StructArray.from_arrays(children, fields=list(struct_type))

"""Export an eraser as an ONNX model that takes any number of rows.

torch exports the eraser's module, which takes only numbers. Two sorts of input are text: columns of
categories, and each row's class for an *oracle*, an eraser that needs the class when it erases. For
those, nodes are put in front that turn the texts into numbers.

A `Recipe` says which columns of the user's table the eraser was fitted on. Its `features` are the
columns of numbers, and its `categories` map each column of text to that column's values.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
import onnxscript  # noqa: F401  # If it is missing, fail here, not deep in torch's exporter.
import torch
from onnx import TensorProto, helper, numpy_helper

from erasebench.arrays import Array
from erasebench.contracts.batches import erase
from erasebench.contracts.concept import Concept
from erasebench.contracts.model_file import Recipe
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.errors import PLUGIN_FAULTS, InputError, describe
from erasebench.log import silence_library
from erasebench.shipping.agreement import require_agreement

# The documented names of the model's inputs and of its output.
_NUMBERS = "X"
_CATEGORIES = "categories"
_CONCEPT = "concept"
_OUTPUT = "erased"
# The oldest versions that torch exports. Left alone, it would write the newest that it knows.
_OPSET = 18
_IR_VERSION = 8
REQUIREMENTS = f"onnxruntime 1.15 or later (opset {_OPSET}, IR version {_IR_VERSION})"
# The set of operators that can turn texts into numbers.
_ML_DOMAIN = "ai.onnx.ml"
_ML_OPSET = 2
# The module is traced on one batch size and checked on others, in case the export fixed the size.
_TRACED_BATCH_SIZE = 7
_CHECKED_BATCH_SIZES = (1, 2, 300)
_LONGEST_QUOTED_ERROR = 300


class _RandomRows(NamedTuple):
    """Rows on which an export is traced, and compared with the eraser."""

    #: The eraser's input: the numbers, and then a column of 0 and 1 for each category.
    X: Array
    #: The text in each column of categories.
    categories: Array
    #: Each row's class, which only an oracle is given.
    labels: Array


def export_to_onnx(eraser: SavedEraser, recipe: Recipe) -> tuple[bytes, float]:
    """Return the content of the ONNX file, and the largest relative gap from the eraser's output.

    Raise `InputError` if the eraser cannot be exported, or if the export gives another output.
    """
    module = eraser.to_torch()
    rows = _draw_random_rows(eraser, recipe)
    try:
        model = _trace_module(module, eraser, recipe, rows.X)
        _add_text_inputs(model, eraser, recipe)
        _add_metadata(model, recipe)
        onnx.checker.check_model(model)
        content = model.SerializeToString()
        actual = _run_model(content, recipe, rows)
    except PLUGIN_FAULTS as error:
        cause = describe(error.__cause__ or error)[:_LONGEST_QUOTED_ERROR]
        raise InputError(
            f"{eraser.name} cannot be shipped to ONNX: {cause} "
            "Serve it with erasebench.load, or choose another eraser."
        ) from None
    concept = Concept(rows.labels, "categorical") if eraser.needs_concept else None
    Z = erase(eraser, rows.X.astype(recipe.dtype), concept)
    expected = np.vstack([Z[:size] for size in _CHECKED_BATCH_SIZES])
    gap = require_agreement(eraser.name, actual, expected)
    return content, gap


def _draw_random_rows(eraser: SavedEraser, recipe: Recipe) -> _RandomRows:
    """Draw rows like those of the fit, but with some categories and classes that it never saw."""
    record = eraser.input_record
    rng = np.random.default_rng(0)
    n_rows = max(_CHECKED_BATCH_SIZES)
    shape = (n_rows, record.n_features)
    if recipe.moments:  # `erasebench fit` saved each column's mean and standard deviation.
        means, spreads = recipe.moments
        X = rng.normal(means, spreads, shape)
    else:  # The scales are about the columns' ranges, and are known only if those differ widely.
        X = rng.normal(0, 1 if record.scales is None else record.scales, shape)
    X = X.astype(np.float32)

    categories = np.empty((n_rows, len(recipe.categories)), object)
    start = len(recipe.features)
    for column, values in enumerate(recipe.categories.values()):
        categories[:, column] = rng.choice([*values, "an unseen value"], n_rows)
        X[:, start : start + len(values)] = categories[:, [column]] == np.array(values, object)
        start += len(values)

    classes = list(record.concept_classes)
    takes_unseen_classes = bool(eraser.new_class)  # `new_class` says in words how it treats them.
    if takes_unseen_classes:
        classes.append("an unseen class")
    labels = np.resize(np.array(classes, object), n_rows)
    return _RandomRows(X, categories, labels)


def _trace_module(
    module: torch.nn.Module, eraser: SavedEraser, recipe: Recipe, X: Array
) -> onnx.ModelProto:
    """Export the eraser's module. It takes a matrix, and for an oracle also class codes."""
    # With categories, the input X will be only a part of the module's matrix, which therefore needs
    # another name in the graph. It holds more than `recipe.features`.
    matrix_name = "features" if recipe.categories else _NUMBERS
    inputs = {matrix_name: torch.from_numpy(X[:_TRACED_BATCH_SIZE])}
    if eraser.needs_concept:
        inputs["codes"] = torch.arange(_TRACED_BATCH_SIZE) % len(eraser.concept_classes_)
    any_number_of_rows = {0: torch.export.Dim("rows")}
    with silence_library("torch.onnx"):
        program: Any = torch.onnx.export(
            module,
            tuple(inputs.values()),
            dynamo=True,
            dynamic_shapes=tuple(any_number_of_rows for _ in inputs),
            input_names=list(inputs),
            output_names=[_OUTPUT],
            opset_version=_OPSET,
            verbose=False,
        )
    model: onnx.ModelProto = program.model_proto
    _remove_source_paths(model.graph)
    model.ir_version = _IR_VERSION
    return model


def _remove_source_paths(graph: onnx.GraphProto) -> None:
    """Delete the exporter's notes on each node's source code, which hold this machine's paths."""
    values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for part in (graph, *graph.node, *values):
        del part.metadata_props[:]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:  # A branch, or the body of a loop.
                _remove_source_paths(attribute.g)


def _add_text_inputs(model: onnx.ModelProto, eraser: SavedEraser, recipe: Recipe) -> None:
    """Make the model take its categories and an oracle's classes as text, if it has any."""
    if recipe.categories or eraser.needs_concept:
        model.opset_import.append(helper.make_opsetid(_ML_DOMAIN, _ML_OPSET))
    if recipe.categories:
        _add_categories_input(model.graph, recipe)
    if eraser.needs_concept:
        _add_concept_input(model.graph, eraser.concept_classes_)


def _add_categories_input(graph: onnx.GraphProto, recipe: Recipe) -> None:
    """Replace the graph's matrix input with two: the numbers, and the categories as text.

    New nodes compute an indicator, a column of 0 and 1, for each value of each column of
    categories. They join the numbers and the indicators into the matrix.
    """
    indicator_columns = []
    indicator_texts = []
    for column, values in enumerate(recipe.categories.values()):
        indicator_columns += [column for _ in values]
        indicator_texts += values
    # This opset cannot compare texts, so each distinct text is first given a number.
    number_of_text = {text: number for number, text in enumerate(dict.fromkeys(indicator_texts))}
    indicator_numbers = [number_of_text[text] for text in indicator_texts]
    graph.initializer.append(_integer_constant("indicator_columns", indicator_columns))
    graph.initializer.append(_integer_constant("indicator_numbers", indicator_numbers))

    matrix_parts = [_NUMBERS, "indicators"] if recipe.features else ["indicators"]
    # Number the texts, repeat each column once for each of its indicators, and compare.
    nodes = [
        _text_to_index_node(_CATEGORIES, "category_numbers", list(number_of_text)),
        helper.make_node("Gather", ["category_numbers", "indicator_columns"], ["repeated"], axis=1),
        helper.make_node("Equal", ["repeated", "indicator_numbers"], ["matches"]),
        helper.make_node("Cast", ["matches"], ["indicators"], to=TensorProto.FLOAT),
        helper.make_node("Concat", matrix_parts, [graph.input[0].name], axis=1),
        *graph.node,
    ]
    del graph.node[:]
    graph.node.extend(nodes)

    del graph.input[0]
    graph.input.insert(0, _matrix_input(_CATEGORIES, TensorProto.STRING, len(recipe.categories)))
    if recipe.features:
        graph.input.insert(0, _matrix_input(_NUMBERS, TensorProto.FLOAT, len(recipe.features)))


def _add_concept_input(graph: onnx.GraphProto, classes: Sequence[object]) -> None:
    """Replace the graph's last input, the class codes, with each row's class as text."""
    codes_name = graph.input.pop().name
    class_names = [str(name) for name in classes]
    graph.node.insert(0, _text_to_index_node(_CONCEPT, codes_name, class_names))
    graph.input.append(helper.make_tensor_value_info(_CONCEPT, TensorProto.STRING, ["rows"]))


def _integer_constant(name: str, values: list[int]) -> onnx.TensorProto:
    """Return a named vector of integers for a graph."""
    return numpy_helper.from_array(np.array(values, np.int64), name)


def _matrix_input(name: str, element_type: int, width: int) -> onnx.ValueInfoProto:
    """Return the declaration of an input that has any number of rows, and `width` columns."""
    return helper.make_tensor_value_info(name, element_type, ["rows", width])


def _text_to_index_node(input_name: str, output_name: str, texts: list[str]) -> onnx.NodeProto:
    """Return a node that replaces each text with its index in `texts`, or with −1."""
    return helper.make_node(
        "LabelEncoder",
        [input_name],
        [output_name],
        domain=_ML_DOMAIN,
        keys_strings=texts,
        values_int64s=list(range(len(texts))),
        default_int64=-1,
    )


def _add_metadata(model: onnx.ModelProto, recipe: Recipe) -> None:
    """Note in the model which columns its inputs take, and which runtime it needs."""
    properties = {
        "columns": json.dumps(recipe.features),
        "category_columns": json.dumps(list(recipe.categories)),
        "requires": REQUIREMENTS,
    }
    helper.set_model_props(model, properties)


def _run_model(content: bytes, recipe: Recipe, rows: _RandomRows) -> Array:
    """Run the ONNX model on the first rows, at each checked batch size, and stack the outputs."""
    session = onnxruntime.InferenceSession(content)
    possible_inputs = {
        _NUMBERS: rows.X[:, : len(recipe.features)] if recipe.categories else rows.X,
        _CATEGORIES: rows.categories,
        _CONCEPT: rows.labels.astype(str).astype(object),
    }
    input_names = [declared.name for declared in session.get_inputs()]
    outputs = []
    for size in _CHECKED_BATCH_SIZES:
        batch = {name: possible_inputs[name][:size] for name in input_names}
        [erased] = session.run([_OUTPUT], batch)
        outputs.append(erased)
    return np.vstack(outputs)

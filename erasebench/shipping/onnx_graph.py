"""An eraser as an ONNX model that takes any number of rows."""

import json
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxscript  # noqa: F401  # torch's exporter imports it late, and would bury its absence.
import torch
from onnx import TensorProto, helper, numpy_helper

from erasebench.arrays import Array
from erasebench.contracts.batches import erase
from erasebench.contracts.concept import Concept
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import Recipe
from erasebench.errors import PLUGIN_FAULTS, InputError, describe
from erasebench.shipping.agreement import require_agreement

_NUMBERS, _CATEGORIES, _CONCEPT, _OUTPUT = "X", "categories", "concept", "erased"
_ML, _ML_OPSET = "ai.onnx.ml", 2
# The oldest that torch exports. Left alone, it would write the newest that it knows.
_OPSET, _IR_VERSION = 18, 8
REQUIREMENTS = f"onnxruntime 1.15 or later (opset {_OPSET}, IR version {_IR_VERSION})"
# No exporter may take one of these for the only size.
_CHECKED_SIZES = (1, 2, 300)


def exported(eraser: Eraser, recipe: Recipe) -> tuple[bytes, float]:
    """The file, and its largest gap from the eraser."""
    module, (X, cells) = eraser.to_torch(), _made_up_rows(eraser, recipe)
    classes, rows = eraser.concept_classes_, torch.export.Dim("rows")
    tried_classes = [*classes, "an unseen class"] if eraser.new_class else classes
    labels = np.resize(np.array(tried_classes, object), len(X))
    inputs = {"features" if recipe.categories else _NUMBERS: torch.from_numpy(X[:7])}
    inputs |= {"codes": torch.arange(7) % len(classes)} if eraser.needs_concept else {}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                module,
                (*inputs.values(),),
                dynamo=True,
                dynamic_shapes=({0: rows},) * len(inputs),
                input_names=[*inputs],
                output_names=[_OUTPUT],
                opset_version=_OPSET,
                verbose=False,
            )
        model = program.model_proto
        _strip_traces(model)
        model.ir_version = _IR_VERSION
        if recipe.categories or eraser.needs_concept:
            model.opset_import.append(helper.make_opsetid(_ML, _ML_OPSET))
        if recipe.categories:
            _encode_categories(model, recipe)
        if eraser.needs_concept:
            _encode_concept(model, classes)
        columns = {"columns": recipe.features, "category_columns": [*recipe.categories]}
        properties = {key: json.dumps(names) for key, names in columns.items()}
        helper.set_model_props(model, properties | {"requires": REQUIREMENTS})
        onnx.checker.check_model(model)
        session = onnxruntime.InferenceSession(content := model.SerializeToString())
        given = {_NUMBERS: X[:, : len(recipe.features)] if recipe.categories else X}
        given[_CONCEPT] = labels.astype(str).astype(object)
        given = {each.name: given.get(each.name, cells) for each in session.get_inputs()}
        found = [session.run(None, {k: v[:n] for k, v in given.items()})[0] for n in _CHECKED_SIZES]
    except PLUGIN_FAULTS as error:
        raise InputError(
            f"{eraser.name} cannot be shipped to ONNX: {describe(error.__cause__ or error)[:300]} "
            "Serve it with erasebench.load, or choose another eraser."
        ) from None
    concept = Concept(labels, "categorical") if eraser.needs_concept else None
    expected = erase(eraser, X.astype(recipe.dtype), concept)
    wanted = np.vstack([expected[:size] for size in _CHECKED_SIZES])
    return content, require_agreement(eraser.name, np.vstack(found), wanted)


def _made_up_rows(eraser: Eraser, recipe: Recipe) -> tuple[Array, Array]:
    """The eraser's input, and the categories in it, of which some are unseen."""
    rng, count = np.random.default_rng(0), max(_CHECKED_SIZES)
    means, spreads = recipe.moments or (0, 1 if eraser._scales is None else eraser._scales)
    X = rng.normal(means, spreads, (count, eraser.n_features_in_)).astype(np.float32)
    cells, start = np.empty((count, len(recipe.categories)), object), len(recipe.features)
    for place, values in enumerate(recipe.categories.values()):
        cells[:, place] = rng.choice([*values, "an unseen value"], count)
        X[:, start : start + len(values)] = cells[:, [place]] == np.array(values, object)
        start += len(values)
    return X, cells


def _strip_traces(model: onnx.ModelProto) -> None:
    """The exporter notes where each node's source lies, with the paths of this machine."""
    graph = model.graph
    values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for part in (graph, *graph.node, *values):
        del part.metadata_props[:]


def _encode_categories(model: onnx.ModelProto, recipe: Recipe) -> None:
    """The graph then takes the numbers, and the categories as text."""
    graph, values = model.graph, [*recipe.categories.values()]
    owners = np.repeat(np.arange(len(values), dtype=np.int64), [*map(len, values)])
    texts = [text for column_values in values for text in column_values]
    # This opset cannot compare texts, so each is first given a number.
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    levels = np.array([numbers[text] for text in texts], np.int64)
    graph.initializer.extend(map(numpy_helper.from_array, (owners, levels), ("owners", "levels")))
    parts = [_NUMBERS, "indicators"] if recipe.features else ["indicators"]
    nodes = [
        _numbering(_CATEGORIES, "category_numbers", [*numbers]),
        helper.make_node("Gather", ["category_numbers", "owners"], ["cells"], axis=1),
        helper.make_node("Equal", ["cells", "levels"], ["matches"]),
        helper.make_node("Cast", ["matches"], ["indicators"], to=TensorProto.FLOAT),
        helper.make_node("Concat", parts, [graph.input[0].name], axis=1),
        *graph.node,
    ]
    inputs = {
        _NUMBERS: (TensorProto.FLOAT, len(recipe.features)),
        _CATEGORIES: (TensorProto.STRING, len(values)),
    }
    del graph.node[:], graph.input[0]
    graph.node.extend(nodes)
    for name, (kind, width) in reversed(inputs.items()):
        if width:
            graph.input.insert(0, helper.make_tensor_value_info(name, kind, ["rows", width]))


def _encode_concept(model: onnx.ModelProto, classes: tuple[Any, ...]) -> None:
    """The graph then takes each row's class as text."""
    graph = model.graph
    codes = graph.input.pop().name
    graph.node.insert(0, _numbering(_CONCEPT, codes, [*map(str, classes)]))
    graph.input.append(helper.make_tensor_value_info(_CONCEPT, TensorProto.STRING, ["rows"]))


def _numbering(source: str, target: str, texts: list[str]) -> onnx.NodeProto:
    """Return a node that gives each text its place in this list, or −1."""
    return helper.make_node(
        "LabelEncoder",
        [source],
        [target],
        domain=_ML,
        keys_strings=texts,
        values_int64s=[*range(len(texts))],
        default_int64=-1,
    )

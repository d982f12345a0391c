"""`ship`: export a saved eraser as an ONNX model, or within a sentence-transformers model.

A saved eraser's *recipe* records how its fit turned a file into vectors. An *oracle* is an eraser
that must be told each row's concept when it erases.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from erasebench.contracts.eraser import Eraser, holds_training_rows
from erasebench.contracts.model_file import Recipe
from erasebench.contracts.saved_eraser import SavedEraser, as_saved
from erasebench.encoders.encoder import encoder_with_model_defaults
from erasebench.encoders.endpoint import is_endpoint
from erasebench.errors import InputError, needs_extra
from erasebench.files import draft_in, replacing, require_not_input, require_writable
from erasebench.planning.data_source import TextEncoding
from erasebench.registry import Plugin, Registry, load_eraser
from erasebench.text.wording import format_list
from erasebench.workflows.eraser_input import encoder_of

Target = Literal["onnx", "sentence-transformers"]
# Vectors with a smaller cosine than this point in noticeably different directions.
_SAME_DIRECTION = 0.9999


class _Export(NamedTuple):
    """What is known of an export once it is written."""

    #: The largest difference between its output and the eraser's, on synthetic rows.
    gap: float
    #: Sentences on how to serve it.
    advice: list[str]


def ship(
    model: Path | Eraser | SavedEraser,
    target: Target,
    out: Path,
    *,
    encoder: str | None = None,
    allow_training_rows: bool = False,
    plugins: Sequence[Plugin] = (),
) -> list[str]:
    """Export the eraser into `out`, and return the sentences that its user must know.

    Args:
        model: a saved eraser's file, or a fitted eraser.
        encoder: the model that made the vectors, or the encoder of the fit if it has moved.
        allow_training_rows: export even an eraser that holds rows of the data.
    """
    require_not_input(out, [model, *plugins])
    if isinstance(model, Path):
        eraser = load_eraser(model, Registry(plugins).warn_of_problems())
    else:
        eraser = as_saved(model)
    _require_servable(eraser, target)
    holds_rows = holds_training_rows(eraser.eraser)
    if holds_rows and not allow_training_rows:
        raise InputError(
            f"{eraser.name} holds training rows, and whoever gets {out} could read them. Choose an "
            "eraser that holds none, or give --allow-training-rows."
        )
    recipe = eraser.recipe_or_default()
    require_writable(out.parent)
    if target == "onnx":
        export = _to_onnx(eraser, recipe, out, encoder)
    else:
        export = _to_sentence_transformers(eraser, recipe, out, encoder)

    sentences = [f"Wrote {out}. It was run, and agrees with the eraser within {export.gap:.0e}."]
    sentences += [*export.advice, *eraser.caveats()]
    if holds_rows:
        sentences.append(f"It holds training rows, so treat {out} as you treat the data.")
    return sentences


def _require_servable(eraser: SavedEraser, target: Target) -> None:
    """Refuse an oracle, unless it can take each row's class as an input of an ONNX model."""
    if not eraser.needs_concept:
        return
    # Only an eraser that defines its own torch module can take the classes as a second input.
    has_own_module = type(eraser.eraser).to_torch is not Eraser.to_torch
    takes_classes = has_own_module and bool(eraser.concept_classes_)
    if takes_classes and target == "onnx":
        return
    problem = f"{eraser.name} needs each row's concept, which a served model does not get."
    if takes_classes:
        raise InputError(
            f"{problem} Use --to onnx, which takes it as an input, or choose an eraser that is no "
            "oracle."
        )
    raise InputError(f"{problem} Choose an eraser that is no oracle.")


def _to_onnx(eraser: SavedEraser, recipe: Recipe, out: Path, encoder: str | None) -> _Export:
    """Write the eraser alone as an ONNX file."""
    if encoder:
        raise InputError("The ONNX model holds the eraser alone. Leave out --encoder.")
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file, such as eraser.onnx.")
    with needs_extra("onnx", "Shipping to ONNX needs"):
        from erasebench.shipping.onnx_graph import REQUIREMENTS, export_to_onnx
    content, gap = export_to_onnx(eraser, recipe)
    with replacing(out) as stream:
        stream.write(content)
    return _Export(gap, [f"It needs {REQUIREMENTS}.", *_onnx_inputs(eraser, recipe)])


def _onnx_inputs(eraser: SavedEraser, recipe: Recipe) -> list[str]:
    """Describe each input that the ONNX model takes."""
    is_table = len(recipe.columns) == eraser.n_features_in_ and not recipe.encoder
    columns = format_list(recipe.features) if is_table else f"{eraser.n_features_in_} dimensions"
    sentences = []
    if columns:  # A table may have only categories.
        sentences.append(f"Its input X is float32, with a row for each vector: {columns}.")
    if recipe.categories:
        sentences.append(f"Its input categories is text: {format_list(list(recipe.categories))}.")
    if eraser.needs_concept:
        classes = format_list([str(name) for name in eraser.concept_classes_])
        sentences += [
            f"Its input concept is each row's class, as text, spelt exactly so: {classes}.",
            f"A row with any other text {eraser.new_class or 'gets the code -1'}.",
        ]
    if recipe.encoder:
        sentences.append(f"It takes the vectors of {recipe.encoder}, and not texts.")
    return sentences


def _to_sentence_transformers(
    eraser: SavedEraser, recipe: Recipe, out: Path, named_encoder: str | None
) -> _Export:
    """Write a sentence-transformers folder that holds the encoder, followed by the eraser."""
    is_empty_folder = out.is_dir() and not any(out.iterdir())
    if out.exists() and not is_empty_folder:
        raise InputError(f"{out} exists. Remove it, or choose another --out.")
    model = named_encoder or recipe.encoder
    if not model:
        raise InputError(
            "This eraser was fitted on vectors or on a table. If a sentence-transformers model "
            "made the vectors, name it with --encoder; otherwise use --to onnx."
        )
    if is_endpoint(model) or recipe.layer is not None:
        raise InputError(
            "A sentence-transformers model cannot hold an endpoint, or read an inner layer. Use "
            "--to onnx, which ships the eraser alone."
        )
    with needs_extra("encoders", "Shipping to sentence-transformers needs"):
        from erasebench.shipping.sentence_folder import write_folder
    encoder = encoder_of(recipe, TextEncoding(encoder=named_encoder)) if recipe.encoder else None
    if encoder is None:
        encoder = encoder_with_model_defaults(
            model, pooling=None, layer=None, prompt=None, batch_size=None
        )
    with draft_in(out.parent) as draft:
        written = write_folder(eraser, encoder, draft)
        draft.replace(out)

    if written.needs_erasebench:
        how_to_load = (
            f"{eraser.name} is not affine, so the model needs erasebench installed, with any "
            f"plugin of the eraser. SentenceTransformer({str(out)!r}, trust_remote_code=True) "
            "loads it."
        )
    else:
        how_to_load = f"SentenceTransformer({str(out)!r}) loads it, without erasebench."
    advice = [
        how_to_load,
        f"Its requirements.txt asks for {format_list(written.requirements)}.",
        _inference_server_advice(written.tei_cosine),
    ]
    if encoder.prompt:
        advice.append(f"Encode with prompt_name={encoder.prompt!r}, as the eraser was fitted.")
    if eraser.unit_length:
        advice.append("Its vectors have length 1.")
    elif written.loses_unit_length:
        advice.append(
            "The encoder's vectors have length 1, but this eraser's output has not. Search it by "
            "cosine, or fit it again with `erasebench fit`, which keeps that length."
        )
    return _Export(written.gap, advice)


def _inference_server_advice(cosine: float | None) -> str:
    """Return advice on whether the server Text Embeddings Inference can run the folder.

    `cosine` is the least cosine between that server's vectors and ours, or None if it cannot run.
    """
    if cosine is None:
        return "Text Embeddings Inference cannot run all its modules, and will not start on it."
    advice = "Text Embeddings Inference must be newer than 1.8.2, or it skips the eraser."
    if cosine < _SAME_DIRECTION:
        advice += (
            " It scales vectors only after the eraser, so its own differ from these: on made-up "
            f"texts, their cosine is {cosine:.4f} or more."
        )
    return advice

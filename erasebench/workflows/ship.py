"""`ship`: put a saved eraser where it will be served."""

from pathlib import Path

from erasebench.contracts.eraser import Eraser, holds_training_rows
from erasebench.contracts.model_file import Recipe
from erasebench.encoders.encoder import served_encoder
from erasebench.encoders.endpoint import is_endpoint
from erasebench.errors import InputError, needs_extra
from erasebench.files import draft_in, replacing, require_not_input, require_writable
from erasebench.planning.request import Choices
from erasebench.registry import Registry, load_eraser
from erasebench.text.wording import listed
from erasebench.workflows.apply import encoder_of

_SAME_DIRECTION = 0.9999


def ship(
    model: Path,
    target: str,
    out: Path,
    encoder: str | None,
    plugins: list[Path],
    *,
    allows_rows: bool,
) -> list[str]:
    """Returns what its user must know."""
    require_not_input(out, [model, *plugins])
    eraser = load_eraser(model, Registry(plugins).warned())
    takes_labels = type(eraser).to_torch is not Eraser.to_torch and eraser.concept_classes_
    if eraser.needs_concept and not (takes_labels and target == "onnx"):
        raise InputError(
            f"{eraser.name} needs each row's concept, which a served model does not get. "
            + ("Use --to onnx, which takes it as an input, or choose" if takes_labels else "Choose")
            + " an eraser that is no oracle."
        )
    if holds_training_rows(eraser) and not allows_rows:
        raise InputError(
            f"{eraser.name} holds training rows, and whoever gets {out} could read them. Choose an "
            "eraser that holds none, or give --allow-training-rows."
        )
    recipe = vars(eraser).get("_recipe") or Recipe(features=eraser._columns or [])
    require_writable(out.parent)
    advice, gap = _TARGETS[target](eraser, recipe, out, encoder)
    if holds_training_rows(eraser):
        advice.append(f"It holds training rows, so treat {out} as you treat the data.")
    return [f"Wrote {out}. It was run, and agrees with the eraser within {gap:.0e}.", *advice]


def _to_onnx(
    eraser: Eraser, recipe: Recipe, out: Path, encoder: str | None
) -> tuple[list[str], float]:
    if encoder:
        raise InputError("The ONNX model holds the eraser alone. Leave out --encoder.")
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file, such as eraser.onnx.")
    with needs_extra("onnx", "Shipping to ONNX needs"):
        from erasebench.shipping.onnx_graph import REQUIREMENTS, exported
    content, gap = exported(eraser, recipe)
    with replacing(out) as stream:
        stream.write(content)
    is_table = len(recipe.columns) == eraser.n_features_in_ and not recipe.encoder
    what = listed(recipe.features) if is_table else f"{eraser.n_features_in_} dimensions"
    advice = [f"It needs {REQUIREMENTS}."]
    if what:
        advice.append(f"Its input X is float32, with a row for each vector: {what}.")
    if recipe.categories:
        advice.append(f"Its input categories is text: {listed([*recipe.categories])}.")
    if eraser.needs_concept:
        classes = listed([*map(str, eraser.concept_classes_)])
        advice.append(
            f"Its input concept is each row's class, as text, spelt exactly so: {classes}."
        )
        advice.append(f"A row with any other text {eraser.new_class or 'gets the code -1'}.")
    if recipe.encoder:
        advice.append(f"It takes the vectors of {recipe.encoder}, and not texts.")
    return advice, gap


def _to_folder(
    eraser: Eraser, recipe: Recipe, out: Path, named: str | None
) -> tuple[list[str], float]:
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} exists. Remove it, or choose another --out.")
    if not (model := named or recipe.encoder):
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
    encoder = encoder_of(recipe, Choices(encoder=named)) if recipe.encoder else None
    encoder = encoder or served_encoder(model, None, None, None, None)
    with draft_in(out.parent) as draft:
        written = write_folder(eraser, encoder, draft)
        draft.replace(out)
    if written.needs_erasebench:
        advice = [
            f"{eraser.name} is not affine, so the model needs erasebench installed, with any "
            f"plugin of the eraser. SentenceTransformer({str(out)!r}, trust_remote_code=True) "
            "loads it."
        ]
    else:
        advice = [f"SentenceTransformer({str(out)!r}) loads it, without erasebench."]
    advice.append(f"Its requirements.txt asks for {listed(written.requirements)}.")
    advice.append(_tei_advice(written.tei_cosine))
    if encoder.prompt:
        advice.append(f"Encode with prompt_name={encoder.prompt!r}, as the eraser was fitted.")
    if eraser._unit_length:
        advice.append("Its vectors have length 1.")
    elif written.loses_unit_length:
        advice.append(
            "The encoder's vectors have length 1, but this eraser's output has not. Search it by "
            "cosine, or fit it again with `erasebench fit`, which keeps that length."
        )
    return advice, written.gap


def _tei_advice(cosine: float | None) -> str:
    if cosine is None:
        return "Text Embeddings Inference cannot run all its modules, and will not start on it."
    advice = "Text Embeddings Inference must be newer than 1.8.2, or it skips the eraser."
    if cosine < _SAME_DIRECTION:
        advice += (
            " It scales vectors only after the eraser, so its own differ from these: on made-up "
            f"texts, their cosine is {cosine:.4f} or more."
        )
    return advice


_TARGETS = {"onnx": _to_onnx, "sentence-transformers": _to_folder}

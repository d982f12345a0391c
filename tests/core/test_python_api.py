"""Python can do all that the command line can, and gives the same results.

The fixture `table` holds 400 made-up people, with an id, six features and a gender, and is also
saved as people.csv. `matrix(table)` is its features. The fixture `fast` writes a small suite to
fast.yaml, and is the flag that selects it. `toy_run` calls `erasebench run` on toy.yaml and toy.py.
"""

import inspect
import json
import pickle
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import erasebench
from erasebench.cli.main import main
from people import FEATURES, matrix, people

# The commands whose function has another name than the command with _ for - and for spaces.
FUNCTION_NAMES = {"list": "list_installed", "data fetch": "fetch_data"}
# The command's parameters whose argument has another name.
ARGUMENT_NAMES = {
    "output_format": "format",
    "file_format": "format",
    "details": "layout",  # --details is short for --layout details.
    "targets": "target",
}


def commands(group=main, prefix=""):
    """Return every command by its name as typed, such as "data fetch"."""
    command_by_name = {}
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            command_by_name |= commands(command, f"{name} ")
        else:
            command_by_name[prefix + name] = command
    return command_by_name


@pytest.mark.parametrize("name", commands())
def test_every_flag_has_an_argument(name):
    function_name = FUNCTION_NAMES.get(name, name.replace("-", "_").replace(" ", "_"))
    arguments = set(inspect.signature(getattr(erasebench, function_name)).parameters)
    flags = {ARGUMENT_NAMES.get(flag.name, flag.name) for flag in commands()[name].params}
    if name == "audit":
        # Its data is called X, and it always returns what --json prints.
        flags = (flags - {"data", "as_json"}) | {"X"}
    assert not flags - arguments


def test_fit_and_apply_write_what_the_commands_write(cli, table, fast):
    flags = ["--data=people.csv", "--concept=gender", "--seed=2", fast]
    cli("fit", *flags, "--eraser=leace", "--out=command.st")
    cli("apply", "command.st", "--data=people.csv", "--out=command.csv", "--keep=gender")

    eraser = erasebench.fit(
        "people.csv", "gender", eraser="leace", seed=2, suite="fast.yaml", out="python.st"
    )
    assert eraser.audit_ == erasebench.load("command.st").audit_
    for model in (eraser, "python.st"):
        rows_written = erasebench.apply(model, "people.csv", "python.csv", keep="gender")
        assert rows_written == len(table)
        assert Path("python.csv").read_bytes() == Path("command.csv").read_bytes()


def test_a_data_frame_comes_back_erased_with_its_index_and_without_its_concept(table, fast):
    table = table.set_axis(table.index + 100)
    eraser = erasebench.fit(table, "gender", eraser="leace", suite="fast.yaml")

    erased = erasebench.apply(eraser, table)

    assert list(erased.columns) == ["id", *FEATURES]
    assert erased["id"].equals(table["id"])
    assert_allclose(erased[FEATURES], eraser.transform(matrix(table)), atol=1e-5)
    assert not list(Path().glob("*.safetensors"))


def test_a_data_frame_with_a_mixed_column_is_refused(table, fast):
    eraser = erasebench.fit(table, "gender", eraser="leace", suite="fast.yaml")
    mixed = table.assign(note=["a", 1] * (len(table) // 2))
    with pytest.raises(erasebench.InputError, match="one name and one type"):
        erasebench.apply(eraser, mixed)


def test_fit_takes_vectors_and_an_eraser_object_and_writes_a_report(table, fast):
    unfitted = erasebench.eraser("leace", shrinkage=False)
    eraser = erasebench.fit(
        matrix(table), table.gender, eraser=unfitted, suite="fast.yaml", report="report.md"
    )
    assert eraser.get_params()["shrinkage"] is False
    assert eraser.audit_["leakage"] < 0.3 < eraser.audit_["original_leakage"]
    assert "called from Python" in Path("report.md").read_text()


def test_ship_exports_a_fitted_eraser(table, fast):
    onnxruntime = pytest.importorskip("onnxruntime")
    eraser = erasebench.fit(table, "gender", eraser="leace", suite="fast.yaml")

    advice = erasebench.ship(eraser, "onnx", "eraser.onnx")

    X = matrix(table).astype(np.float32)
    [served] = onnxruntime.InferenceSession("eraser.onnx").run(None, {"X": X})
    assert advice.startswith("Wrote eraser.onnx")
    assert_allclose(served, eraser.transform(X), atol=1e-4)


def test_an_audit_holds_the_commands_json_and_prints_as_the_command_does(cli, table, fast):
    command = ["audit", "--data=people.csv", "--concept=gender", "--max-leakage=0.2", fast]
    commands_json = json.loads(cli(*command, "--json", status=1).stdout)
    printed = cli(*command, status=1)
    printed_verdict = printed.stderr.splitlines()[-1]

    audit = erasebench.audit("people.csv", "gender", max_leakage=0.2, suite="fast.yaml")

    assert json.loads(json.dumps(audit)) == commands_json
    assert repr(audit).startswith(printed.stdout)
    assert audit.verdict == "fail"
    assert " ".join(repr(audit).split()).endswith(printed_verdict)
    assert pickle.loads(pickle.dumps(audit)) == audit


def test_run_recommends_what_the_command_does_and_fit_takes_that(cli, table, fast):
    printed = cli("run", "--data=people.csv", "--concept=gender", fast).stdout
    ranks = erasebench.run("fast.yaml", data="people.csv", concept="gender")

    recommended = ranks.attrs["recommended"]
    assert f"--eraser {recommended} " in printed
    assert ranks.attrs["recommendation"] in " ".join(printed.split())

    eraser = erasebench.fit(table, "gender", eraser=recommended, suite="fast.yaml")
    assert eraser.name == recommended


def test_run_lists_cells_runs_a_shard_and_gives_the_commands_text(toy_run):
    toy = {"suite": "toy.yaml", "plugins": "toy.py"}
    planned = erasebench.run(**toy, dry_run=True)
    assert planned.action.str.startswith("to run").all()
    assert not Path("erasebench-out").exists()

    shards = pd.concat(erasebench.run(**toy, shard=(number, 2)) for number in (1, 2))
    assert len(shards) == len(planned)
    assert set(erasebench.run(**toy, dry_run=True).action) == {"stored"}
    assert erasebench.run(**toy, format="md") == toy_run("--format=md").stdout
    assert erasebench.pack(out="all.jsonl.gz") == len(planned)


def test_an_export_is_scored_from_python(toy_run):
    [dataset] = erasebench.run("toy.yaml", plugins="toy.py", dry_run=True).dataset.unique()
    files = erasebench.export("toy.yaml", dataset, "exported", plugins="toy.py")

    ranks = erasebench.score("exported", files.erase, "unchanged", plugins="toy.py")

    assert set(ranks.eraser) == {"original", "unchanged (file)"}
    assert set(ranks.status) == {"ok"}


def test_list_info_and_data_status_return_what_the_commands_print(cli):
    assert erasebench.list_installed("suites") + "\n" == cli("list", "suites").stdout
    assert erasebench.info("leace") + "\n" == cli("info", "leace").stdout
    assert erasebench.data_status("adult") + "\n" == cli("data", "status", "adult").stdout


def test_fetch_data_returns_a_line_for_each_dataset():
    assert erasebench.fetch_data("synthetic") == ["synthetic: it needs no files"]


def test_fetch_data_does_not_say_that_a_dataset_with_a_model_needs_no_files(tmp_path):
    model = tmp_path / "model"
    model.mkdir()
    (model / "config.json").write_text("{}")

    class Encoded(erasebench.Dataset):
        """A dataset that needs a pretrained model, and no raw file."""

        name = "encoded"
        concepts = {"side": "categorical"}  # noqa: RUF012
        hub_models = (str(model),)

        def load(self):
            raise NotImplementedError

    assert erasebench.fetch_data("encoded", plugins=[Encoded]) == [f"{model}: {model}"]


def test_a_new_plugin_passes_its_checks():
    plugin = erasebench.new_plugin("my-eraser")
    erasebench.check(plugin)  # This raises if a check fails.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_leakage": 5}, "max_leakage cannot be 5: it should be less than or equal to 1"),
        ({"seeds": 1.5}, "seeds cannot be 1.5"),
        (
            {"profile": "fast"},
            "profile cannot be 'fast': it should be 'quick', 'standard', 'full' or",
        ),
        ({"kind": "class"}, "kind cannot be 'class'"),
        ({"shard": (3, 2)}, "with I from 1 to N"),
        ({"jobs": -1}, "jobs cannot be -1"),
        ({"max_leakge": 0.1}, "Did you mean 'max_leakage'"),
    ],
)
def test_a_wrong_argument_is_named_before_anything_runs(arguments, message):
    with pytest.raises(erasebench.InputError, match=message):
        erasebench.run("categorical", **arguments)
    assert not Path("erasebench-out").exists()


@pytest.fixture
def leace(table, fast):
    """LEACE, fitted on the table of people."""
    return erasebench.fit(table, "gender", eraser="leace", suite="fast.yaml")


@pytest.mark.parametrize("is_also_a_column", [True, False])
def test_apply_keeps_an_index_of_ids_but_not_one_of_the_concept(table, leace, is_also_a_column):
    indexed = table.set_index(["id", "gender"], drop=not is_also_a_column)

    erased = erasebench.apply(leace, indexed)

    assert erased.index.names == ["id"]
    assert list(erased.index) == list(table["id"])
    assert list(erased.columns) == [name for name in indexed.columns if name != "gender"]
    erasebench.apply(leace, indexed, "erased.csv")
    assert list(pd.read_csv("erased.csv").columns) == ["id", *FEATURES]


def test_an_index_of_features_is_erased_with_them(table, leace):
    erased = erasebench.apply(leace, table.set_index("x0", drop=False))
    assert_allclose(erased.index, leace.transform(matrix(table))[:, 0], atol=1e-5)


@pytest.mark.parametrize("index_name", ["name", None])
def test_an_index_that_gives_the_concept_away_is_withheld_and_fails_the_gate(fast, index_name):
    table = people(1200)
    titles = table["gender"].map({"F": "Ms", "M": "Mr"})
    table.index = pd.Index(titles + " p" + table["id"], name=index_name)
    eraser = erasebench.fit(table, "gender", eraser="leace", suite="fast.yaml")

    erased = erasebench.apply(eraser, table)

    assert isinstance(erased.index, pd.RangeIndex)
    with_names = erased.set_axis(table.index)
    audit = erasebench.audit(table, "gender", erased=with_names, model=eraser, max_leakage=0.3)
    assert audit.verdict == "fail"
    assert audit.leakage < 0.3 < audit.file_leakage


def test_an_index_of_numbers_is_no_feature(table, fast):
    indexed = table.set_index("x0")
    eraser = erasebench.fit(indexed, "gender", eraser="leace", suite="fast.yaml")
    assert eraser.recipe.features == FEATURES[1:]


def test_an_erased_frame_that_still_has_the_concept_gets_a_warning(table, leace):
    erased = erasebench.apply(leace, table, keep="gender")
    audit = erasebench.audit(table, "gender", erased=erased, model=leace, suite="fast.yaml")
    assert any("the concept's own column" in warning for warning in audit.warnings)


def test_pandas_reads_an_erased_file_whose_index_held_the_concept(table, leace):
    table.set_index(["id", "gender"]).to_parquet("indexed.parquet")
    erasebench.apply(leace, "indexed.parquet", "erased.parquet")
    assert pd.read_parquet("erased.parquet").index.names == ["id"]


def test_numbered_columns_and_matrices_come_back_in_their_own_form(table, fast):
    numbered = table[[*FEATURES, "gender"]].set_axis(range(7), axis=1)
    eraser = erasebench.fit(numbered, 6, eraser="leace", suite="fast.yaml")
    expected = eraser.transform(matrix(table))

    assert_allclose(erasebench.apply(eraser, numbered)[list(range(6))], expected, atol=1e-5)
    assert_allclose(erasebench.apply(eraser, matrix(table)), expected, atol=1e-5)
    assert eraser.audit_.leakage == eraser.audit_["leakage"]
    with pytest.raises(erasebench.InputError, match=r"^The data has 5 dimensions"):
        erasebench.apply(eraser, matrix(table)[:, :5])


def test_fit_warns_of_what_the_command_prints(fast):
    with pytest.warns(UserWarning, match="too small"):
        erasebench.fit(people(150), "gender", eraser="leace", suite="fast.yaml")

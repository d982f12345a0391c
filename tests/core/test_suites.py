"""Reading suite files, and planning their cells.

A suite lists datasets, erasers and metrics. Each item is an *entry*: a name with any parameters,
such as `kram:lam=0.9`. A *profile* (quick, standard or full) sets the size of a run. `planned`
returns the cells that a suite would run, one for each dataset, eraser and seed.
"""

from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path

import pytest

from erasebench import InputError
from erasebench.log import Doubt
from erasebench.planning.suite import read_suite
from erasebench.registry import Registry
from erasebench.text.entries import parse_entry
from planned import planned
from toys import ROOT, TOY_SUITE

# `Doubt` is the class of erasebench's warnings. One that a test does not expect fails it.
pytestmark = pytest.mark.filterwarnings("error::erasebench.log.Doubt")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-5", 1e-5),
        ("-1", -1),
        ("010", 10),
        ("10_000", 10000),
        ("false", False),
        ("null", None),
        ("no", "no"),
        ("'1,2'", "1,2"),
        ("[1, 2e3]", [1, 2000.0]),
        ("2026-01-02", "2026-01-02"),
    ],
)
def test_values_mean_the_same_in_a_flag_and_in_a_file(write, text, value):
    path = write("s.yaml", TOY_SUITE.replace("[blobs]", f"[x: {{other: 1, key: {text}}}]"))

    from_flag = parse_entry(f"x:key={text},other=1")
    from_file = read_suite(path).datasets[0]
    from_label = parse_entry(from_flag.label)

    for entry in (from_flag, from_file, from_label):
        assert entry.parameters == {"key": value, "other": 1}
        assert type(entry.parameters["key"]) is type(value)
        assert entry.label == from_flag.label


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_suite_saved_with_windows_encodings_and_line_ends_reads_the_same(write, encoding):
    text = TOY_SUITE + "description: café\n"
    expected = read_suite(write("toy.yaml", text))
    Path("toy.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_suite(Path("toy.yaml")) == expected


def test_empty_keys_a_number_as_name_and_a_quoted_number_are_accepted(write):
    text = TOY_SUITE + "description:\nname: 2024\nprofiles: {quick: {seeds: '2', erasers: }}"

    suite = read_suite(write("toy.yaml", text))

    assert suite.description == ""
    assert suite.name == "2024"
    assert suite.profile("quick").seeds == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs the keys"),
        ("- leace", "needs the keys"),
        (TOY_SUITE.replace("inlp]", "inlp"), r"line 6 is not valid YAML.*from line 5"),
        (TOY_SUITE + "profiles:\n\tquick: {}", "line 8: YAML allows no tab"),
        (TOY_SUITE + "erasers: [kram]", "line 7.*'erasers' appears twice"),
        (TOY_SUITE.replace("erasers", "eraser"), "Did you mean 'erasers'"),
        (TOY_SUITE.replace("datasets: [blobs]", ""), "datasets: this key is missing"),
        (TOY_SUITE.replace("[blobs]", "blobs"), "should be a list"),
        (TOY_SUITE.replace("[blobs]", "[]"), "the list is empty"),
        (TOY_SUITE.replace("[blobs]", "\n- blobs:\n  rows: 3"), "item 1.*indented further"),
        (TOY_SUITE.replace("categorical", "binary"), "'binary' should be 'categorical'"),
        (TOY_SUITE + "profiles: {quik: {}}", "Did you mean 'quick'"),
        (TOY_SUITE + "profiles: {quick: {seed: 2}}", "Did you mean 'seeds'"),
        (TOY_SUITE + "profiles: {quick: {seeds: 0}}", "seeds: 0 should be greater"),
        (TOY_SUITE + "format: 2", "Upgrade erasebench"),
        (TOY_SUITE + "name: !!python/name:os.getcwd", "not valid YAML"),
    ],
)
def test_a_broken_suite_is_explained(write, text, message):
    with pytest.raises(InputError, match=f"(?s)bad.yaml.*{message}"):
        read_suite(write("bad.yaml", text))


@pytest.mark.parametrize("profile", ["quick", "standard", "full"])
def test_built_in_and_stored_suites_plan_in_every_profile(profile):
    """The suites in tests/stored come from earlier releases, and two of them get a warning."""
    built_in_paths = [offer.item for offer in Registry().all("suite")]
    stored_paths = list(ROOT.glob("tests/stored/*.yaml"))
    warning_by_suite = {"v1-tuned": "Tune it again", "v1-audited": "settings for attackers"}

    for path in built_in_paths + stored_paths:
        warning = warning_by_suite.get(path.stem)
        with pytest.warns(Doubt, match=warning) if warning else nullcontext():
            assert planned(path, profile=profile)


def test_a_suite_file_of_protocol_2_gets_todays_audit_and_keeps_its_sizes():
    with pytest.warns(Doubt, match="the profile full has settings for attackers"):
        suite = read_suite(ROOT / "tests/stored/suites-protocol-2/vector.yaml")

    cell = planned(suite, profile="standard", datasets="synthetic-vector")[0]

    assert cell.dataset.parameters["rows"] == 16_000
    leakage = cell.metrics[0]
    built_in_attackers = {offer.name for offer in Registry().all("attacker")}
    assert {attacker.label for attacker in leakage.panel} == built_in_attackers


def test_former_names_and_settings_of_attackers_are_translated(write):
    text = TOY_SUITE.replace("blobs", "colored-digits").replace("alignment", "leakage")
    text += 'attackers: [table-trees, "vote:both_views=true,rows=900"]\n'

    cell = planned(write("old.yaml", text))[0]

    leakage = cell.metrics[0]
    labels = [attacker.label for attacker in leakage.panel]
    assert labels == ["trees:columns=512,learning_rate=0.08,rounds=400", "vote:rows=900"]


def test_no_larger_profile_has_fewer_rows_of_a_dataset():
    for offer in Registry().all("suite"):
        suite = read_suite(offer.item)
        profiles = [suite.profile(name) for name in ("quick", "standard", "full")]
        for smaller, larger in pairwise(profiles):
            for dataset, parameters in larger.datasets.items():
                for size in parameters.keys() & {"rows", "sentences"}:
                    smaller_size = smaller.datasets[dataset][size]
                    assert parameters[size] >= smaller_size, (offer.name, dataset)


def test_a_quick_profile_runs_every_eraser_somewhere_and_leace_on_every_dataset():
    """Only the erasers and datasets that the profile lists under `without` are exempt."""
    for offer in Registry().all("suite"):
        suite = read_suite(offer.item)
        left_out = set(suite.profile("quick").without)
        erasers = {entry.label for entry in suite.erasers}
        if suite.join:
            datasets = set(suite.join.datasets)
        else:
            datasets = {entry.name for entry in suite.datasets}

        cells = planned(suite)

        planned_erasers = {cell.method.label for cell in cells}
        assert erasers - left_out <= planned_erasers
        datasets_with_leace = {cell.dataset.label for cell in cells if cell.method.label == "leace"}
        assert datasets - left_out <= datasets_with_leace


def test_an_entry_overrides_the_profile_which_overrides_the_default():
    # Its quick profile has two seeds, 400 rows, and `kram: {epochs: 2, lam: 0.1}`.
    suite = read_suite(ROOT / "tests/stored/v1.yaml")

    cells = planned(suite, erasers="kram:lam=0.9")

    assert [cell.method.label for cell in cells] == ["original", "kram:lam=0.9"] * 2
    kram_cell = cells[1]
    assert kram_cell.method.parameters["lam"] == 0.9  # From the entry.
    assert kram_cell.method.parameters["epochs"] == 2  # From the profile.
    assert kram_cell.method.parameters["layers"] == 3  # The eraser's default.
    assert kram_cell.settings.max_rows == 400

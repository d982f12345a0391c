from contextlib import nullcontext
from pathlib import Path

import pytest

from erasebench import InputError
from erasebench.log import Doubt
from erasebench.planning.suite import read_suite
from erasebench.registry import Registry
from erasebench.text.entries import parse_entry
from planned import planned
from toys import ROOT, TOY_SUITE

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
    flag = parse_entry(f"x:key={text},other=1")
    file = write("s.yaml", TOY_SUITE.replace("[blobs]", f"[x: {{other: 1, key: {text}}}]"))
    for entry in (flag, read_suite(file).datasets[0], parse_entry(flag.label)):
        assert entry.parameters == {"key": value, "other": 1}
        assert type(entry.parameters["key"]) is type(value)
        assert entry.label == flag.label


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_suite_saved_on_windows(write, encoding):
    text = TOY_SUITE + "description: café\n"
    expected = read_suite(write("toy.yaml", text))
    Path("toy.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_suite(Path("toy.yaml")) == expected


def test_empty_keys_and_quoted_numbers(write):
    text = TOY_SUITE + "description:\nname: 2024\nprofiles: {quick: {seeds: '2', erasers: }}"
    suite = read_suite(write("toy.yaml", text))
    assert (suite.description, suite.name, suite.profile("quick").seeds) == ("", "2024", 2)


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
    registry = Registry()
    for path in [
        *(offer.item for offer in registry.all("suite")),
        *ROOT.glob("tests/stored/*.yaml"),
    ]:
        doubt = {"v1-tuned": "Tune it again", "v1-audited": "settings for attackers"}.get(path.stem)
        with pytest.warns(Doubt, match=doubt) if doubt else nullcontext():
            assert planned(path, profile=profile)


def test_a_suite_file_of_protocol_2_gets_todays_audit_and_keeps_its_sizes():
    with pytest.warns(Doubt, match="the profile full has settings for attackers"):
        suite = read_suite(ROOT / "tests/stored/suites-protocol-2/vector.yaml")
    [cell, *_] = planned(suite, profile="standard", datasets="synthetic-vector")
    assert cell.dataset.parameters["rows"] == 16_000
    built_in = {offer.name for offer in Registry().all("attacker")}
    assert {attacker.label for attacker in cell.metrics[0].panel} == built_in


def test_former_settings_of_attackers_still_plan(write):
    listed = 'attackers: [table-trees, "vote:both_views=true,rows=900"]\n'
    text = TOY_SUITE.replace("blobs", "colored-digits").replace("alignment", "leakage") + listed
    [cell, *_] = planned(write("old.yaml", text))
    labels = [attacker.label for attacker in cell.metrics[0].panel]
    assert labels == ["trees:columns=512,learning_rate=0.08,rounds=400", "vote:rows=900"]


def test_no_larger_profile_has_fewer_rows_of_a_dataset():
    for offer in Registry().all("suite"):
        quick, standard, full = map(read_suite(offer.item).profile, ("quick", "standard", "full"))
        for smaller, larger in ((quick, standard), (standard, full)):
            for name, parameters in larger.datasets.items():
                for key in parameters.keys() & {"rows", "sentences"}:
                    assert parameters[key] >= smaller.datasets[name][key], (offer.name, name)


def test_quick_profiles_try_every_eraser_that_they_can_afford_and_one_everywhere():
    registry = Registry()
    for offer in registry.all("suite"):
        suite = read_suite(offer.item)
        pairs = [(cell.dataset.label, cell.method.label) for cell in planned(suite)]
        left_out = set(suite.profile("quick").without)
        assert {entry.label for entry in suite.erasers} - left_out <= {
            eraser for _, eraser in pairs
        }
        names = suite.join.datasets if suite.join else [entry.name for entry in suite.datasets]
        assert {(name, "leace") for name in {*names} - left_out} <= set(pairs)


def test_an_entry_overrides_the_profile_which_overrides_the_default():
    suite = read_suite(ROOT / "tests/stored/v1.yaml")
    cells = planned(suite, erasers="kram:lam=0.9")
    assert [cell.method.label for cell in cells] == ["original", "kram:lam=0.9"] * 2
    chosen = cells[1].method.parameters
    assert (chosen["lam"], chosen["epochs"], chosen["layers"]) == (0.9, 2, 3)
    assert cells[1].settings.max_rows == 400

"""How plugins are found, in files and through entry points, and what happens to broken ones.

`CENTRE` is the source of a plugin whose eraser `centre` removes one direction. `toy_run` calls
`erasebench run` on `blobs`, a made-up dataset of six columns, and `values()` returns the scores by
(dataset, eraser, seed, metric).
"""

import pytest

from toys import CENTRE, TOY_SUITE, eraser_plugin, fits, values


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    """Return a function that lays out a module with an entry point, as pip would."""

    def install(name, source):
        write(f"site/{name}.py", source)
        write(f"site/{name}-1.0.dist-info/METADATA", f"Name: {name}\nVersion: 1.0\n")
        write(f"site/{name}-1.0.dist-info/entry_points.txt", f"[erasebench]\nsame = {name}\n")
        monkeypatch.syspath_prepend(tmp_path / "site")

    return install


def test_the_example_plugin_joins_a_suite_from_a_file(toy_run, cli, write):
    write("centre.py", CENTRE)

    toy_run("--plugin=centre.py")
    assert values()["blobs", "centre", 0, "rank"] == 5

    # One file under two spellings is loaded once. At strength 0, the eraser changes nothing.
    toy_run("--plugin=centre.py", "--plugin=./centre.py", "--eraser=centre:strength=0")
    assert values()["blobs", "centre:strength=0", 0, "alignment"] == 1

    assert "strength=1.0" in cli("info", "centre", "--plugin=centre.py").stdout


def test_installed_erasers_join_a_suite_if_they_can_and_a_broken_one_stops_no_other(
    toy_run, install
):
    install("a_broken_package", "import no_such_dependency")
    install("centre_package", CENTRE)
    install("vector_package", eraser_plugin("vectors", members='concept_kinds = {"vector"}'))
    install("needy_package", eraser_plugin("needy", members="def __init__(self, size): pass"))

    result = toy_run()

    assert "a_broken_package" in result.stderr
    assert "no_such_dependency'. Install" in result.stderr
    assert "needy does not join" in result.stderr
    scored_erasers = {eraser for _, eraser, _, _ in values()}
    assert scored_erasers == {"original", "random", "leace", "inlp", "centre"}
    assert "vectors" not in result.stdout


def test_a_plugin_can_offer_a_suite(toy_run, write):
    write("offered.yaml", TOY_SUITE)
    write(
        "p.py",
        """
        import erasebench

        @erasebench.hookimpl
        def erasebench_suites():
            return ["offered.yaml"]
        """,
    )

    result = toy_run("--plugin", "p.py", "--suite=offered")

    assert "suite offered" in result.stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy as np", "raise RuntimeError('boom')", "RuntimeError: boom"),
        ("import numpy as np", "raise SystemExit(3)", "SystemExit"),
        ("import numpy as np", "def (", "SyntaxError"),
        ("erasebench_erasers", "erasebench_eraser", "Did you mean 'erasebench_erasers'?"),
        ("erasebench_erasers()", "erasebench_erasers(extra)", "extra"),
        ("@erasebench.hookimpl", "", "It has no hook"),
        ("[Centre]", "Centre", "must return a list"),
        ("[Centre]", "[Centre()]", "is not a subclass of erasebench.Eraser"),
        ('name = "centre"', "", "Centre must define name"),
        ("def transform", "def transfrom", "Centre must define transform"),
        ("X, y=None, *, concept", "X, concept", "write fit(self, X, y=None, *, concept)"),
        ("transform(self, X)", "transform(self, X, *, concept)", "set needs_concept = True"),
        ('"continuous"', '"continous"', "Did you mean 'continuous'?"),
    ],
)
def test_a_broken_plugin_is_named_and_the_rest_work(cli, write, old, new, message):
    write("broken.py", CENTRE.replace(old, new))
    write("good.py", eraser_plugin("good"))

    result = cli("list", "erasers", "--plugin=broken.py", "--plugin=good.py")
    assert "The plugin broken.py was not loaded" in result.stderr
    assert message in result.stderr
    assert {"good", "leace"} <= set(result.stdout.split())


def test_two_plugins_with_one_name_are_an_error_that_names_both(toy_run, write):
    for file in ("first.py", "second.py"):
        write(file, eraser_plugin("twin"))
    plugins = ["--plugin=first.py", "--plugin=second.py"]

    message = toy_run(*plugins, "--eraser=twin", status=2).stderr
    assert "Error: The eraser name 'twin' is taken by first.py and second.py" in message

    # A run that does not ask for the name goes on without either eraser.
    assert "first.py and second.py" in toy_run(*plugins).stderr
    assert fits() == []


def test_list_shows_plugins_of_every_sort_or_of_one(cli):
    listed = set(cli("list").stdout.split())
    assert {"kram-linear", "glove-50d", "ws353", "categorical"} <= listed
    assert "kram" not in cli("list", "metrics").stdout.split()


def test_info_shows_an_erasers_defaults_a_datasets_licence_and_a_metrics_direction(cli):
    assert "lam=0.5" in cli("info", "kram").stdout
    assert "PDDL" in cli("info", "glove").stdout
    assert "lower" in cli("info", "probe-accuracy").stdout


def test_a_misspelt_name_or_command_gets_a_suggestion(cli):
    assert "Did you mean 'kram'" in cli("info", "KRaM", status=2).stderr
    assert "Did you mean 'leaderboard'" in cli("leaderbord", status=2).stderr


def test_info_prints_a_suite_as_a_file_that_can_be_run(cli, write):
    copy = write("mine.yaml", cli("info", "categorical").stdout)
    assert "leace on glove" in cli("run", "--suite", copy, "--dry-run").stdout

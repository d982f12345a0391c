"""Test that no argument is ignored: it acts, is refused, or is said to have no effect.

The `table` fixture is 400 made-up people, also saved as people.csv. Of their features x0 to x5,
only x0 shows their gender. The `fast` fixture writes the small suite fast.yaml, and gives its flag.
"""

import numpy as np
import pytest

import erasebench
from people import FEATURES, matrix
from toys import CENTRE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(
            ({name: "gender"}, f"data= beside {name}=")
            for name in ("concept", "task", "group", "split", "ignore")
        ),
        ({"concept": np.arange(4)}, "data= beside concept="),
        ({"kind": "vector"}, "data= beside kind="),
        ({"max_row": 300}, "Did you mean 'max_rows'"),
        ({"trials": 3}, "Unknown argument 'trials'"),
    ],
)
def test_a_suite_refuses_what_it_cannot_use(arguments, message):
    with pytest.raises(erasebench.InputError, match=message):
        erasebench.run("categorical", **arguments)


def test_vectors_take_or_refuse_the_arguments_that_describe_columns(table, fast):
    def original_leakage(data, concept=table.gender, **options):
        """Return the leakage of the data when nothing is erased."""
        scores = erasebench.run(
            "fast.yaml", data=data, concept=concept, erasers="original", **options
        )
        return scores.leakage[0]

    assert original_leakage(table[FEATURES]) > 0.8
    assert original_leakage(table[FEATURES], ignore=["x0"]) < 0.3

    with pytest.raises(erasebench.InputError, match="Unknown column 'x9'"):
        original_leakage(table[FEATURES], ignore=["x9"])
    with pytest.raises(erasebench.InputError, match="ignore= needs a file or a data frame"):
        original_leakage(matrix(table), ignore=["x0"])
    continuous = erasebench.Concept(table.x1)
    with pytest.raises(erasebench.InputError, match="is a continuous Concept"):
        original_leakage(matrix(table), concept=continuous, kind="categorical")


def test_an_erasers_own_seed_is_said_to_be_replaced(table, fast):
    eraser = erasebench.eraser("random", random_state=3)

    with pytest.warns(UserWarning, match="the runner sets random_state"):
        erasebench.run("fast.yaml", data=table, concept="gender", erasers=eraser)


@pytest.mark.parametrize("flag", ["--attacker=linear", "--sweep=3"])
def test_a_flag_that_no_cell_uses_is_named(toy_run, flag):
    assert "has no effect" in toy_run("--eraser=original", flag).stderr
    assert "has no effect" not in toy_run("--eraser=original").stderr


@pytest.mark.parametrize("flag", ["--sheet=one", "--task-kind=vector", "--pooling=cls"])
def test_a_flag_that_does_not_apply_to_the_file_is_named(cli, table, fast, flag):
    stderr = cli("audit", "--data=people.csv", "--concept=gender", fast, flag).stderr

    flag_name = flag.partition("=")[0]
    assert f"{flag_name} has no effect" in stderr


@pytest.mark.parametrize("name", ["erase via pca", "centre (tuned)", "centre (file)"])
def test_an_erasers_name_may_look_like_a_label_that_the_runner_makes(
    cli, table, fast, toy_run, write, name
):
    plugin_path = write("p.py", CENTRE.replace('"centre"', repr(name)))
    plugin_flags = ["--plugin", plugin_path]
    flags = ["--data=people.csv", "--concept=gender", fast, f"--eraser={name}", "--out=model"]

    assert "Retention" in cli("fit", *flags, *plugin_flags).stdout

    toy_run(*plugin_flags, f"--eraser={name}")
    verification = erasebench.verify(erasers=name, plugins=["toy.py", "p.py"])
    assert verification.verdict[0] == "agree"


def test_none_means_the_default_and_numpy_integers_count_as_integers(table, fast):
    arguments = {"data": table, "concept": "gender", "erasers": "leace"}

    with_none = erasebench.run("fast.yaml", **arguments, threads=None, jobs=None, seeds=np.int64(1))
    with_defaults = erasebench.run("fast.yaml", **arguments, out="again")

    assert with_none.equals(with_defaults)

"""No argument is ignored: it acts, is refused, or is said to have no effect."""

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


def test_vectors_take_or_refuse_what_describes_columns(table, fast):
    def original(data, **more):
        frame = erasebench.run(
            "fast.yaml", data=data, erasers="original", **{"concept": table.gender} | more
        )
        return frame.leakage[0]

    assert original(table[FEATURES]) > 0.8 > 0.3 > original(table[FEATURES], ignore=["x0"])
    for data, more, message in [
        (table[FEATURES], {"ignore": ["x9"]}, "Unknown column 'x9'"),
        (matrix(table), {"ignore": ["x0"]}, "ignore= needs a file or a data frame"),
        (
            matrix(table),
            {"concept": erasebench.Concept(table.x1), "kind": "categorical"},
            "is a continuous Concept",
        ),
    ]:
        with pytest.raises(erasebench.InputError, match=message):
            original(data, **more)
    with pytest.warns(UserWarning, match="the runner sets random_state"):
        erasebench.run(
            "fast.yaml",
            data=table,
            concept="gender",
            erasers=erasebench.eraser("random", random_state=3),
        )


@pytest.mark.parametrize("flag", ["--attacker=linear", "--sweep=3"])
def test_a_flag_that_no_cell_uses_is_named(toy_run, flag):
    assert "has no effect" in toy_run("--eraser=original", flag).stderr
    assert "has no effect" not in toy_run("--eraser=original").stderr


@pytest.mark.parametrize("flag", ["--sheet=one", "--task-kind=vector", "--pooling=cls"])
def test_a_flag_that_does_not_apply_to_the_file_is_named(cli, table, fast, flag):
    told = cli("audit", "--data=people.csv", "--concept=gender", fast, flag).stderr
    assert f"{flag.partition('=')[0]} has no effect" in told


@pytest.mark.parametrize("name", ["erase via pca", "centre (tuned)", "centre (file)"])
def test_a_name_is_not_taken_for_a_mark(cli, table, fast, toy_run, write, name):
    plugin = ["--plugin", write("p.py", CENTRE.replace('"centre"', repr(name)))]
    flags = ["--data=people.csv", "--concept=gender", fast, f"--eraser={name}", "--out=model"]
    assert "Retention" in cli("fit", *flags, *plugin).stdout
    toy_run(*plugin, f"--eraser={name}")
    assert erasebench.verify(erasers=name, plugins=["toy.py", "p.py"]).verdict[0] == "agree"


def test_none_means_the_default_and_numpys_integers_are_whole(table, fast):
    call = {"data": table, "concept": "gender", "erasers": "leace"}
    loose = erasebench.run("fast.yaml", **call, threads=None, jobs=None, seeds=np.int64(1))
    assert loose.equals(erasebench.run("fast.yaml", **call, out="again"))

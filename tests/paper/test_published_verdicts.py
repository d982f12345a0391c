"""The suites' verdicts on the KRaM paper are those that the published results call for."""

import runpy

import pytest

from erasebench.planning.suite import open_suite
from erasebench.registry import Registry
from erasebench.results.packs import read_results
from toys import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts/verdicts.py"))


@pytest.fixture(scope="module")
def published():
    return read_results([SCRIPT["PUBLISHED"]])


@pytest.mark.parametrize("name", ["categorical", "continuous", "vector"])
def test_every_row_has_a_verdict_that_its_numbers_bear_out(published, name):
    registry = Registry()
    assert SCRIPT["problems"](published, open_suite(name, registry), registry) == []


def test_a_verdict_that_contradicts_the_numbers_is_found(published):
    registry = Registry()
    suite = open_suite("categorical", registry).model_copy(deep=True)
    verdicts = suite.paper.verdicts["glove-840b"].erasers
    verdicts["kce"] = verdicts["farm"]

    [problem] = SCRIPT["problems"](published, suite, registry)

    assert "kce on glove-840b says that it agrees, but it has a higher probe-accuracy" in problem

"""A small site that the site's tests share, and a tab in Chromium to visit it with.

The site is made once from a real run of a made-up suite, and no test may change it. The suite has
two datasets of words and one of images, each with a task. Its erasers differ in family, in keeping
the space, in holding training rows and in needing labels.
"""

from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from erasebench.cli.main import main

PLUGIN = '''
import numpy as np
import erasebench

class Nouns(erasebench.Dataset):
    """Made-up nouns."""

    name = "nouns"
    modality = "words"
    concepts = {"side": "categorical"}
    telling_column = 0

    def load(self):
        X = np.random.default_rng(list(self.name.encode())).normal(size=(600, 6))
        right = np.arange(600) % 2
        X[:, self.telling_column] += 2.5 * right
        return erasebench.Data(X, {"side": np.where(right, "right", "left")}, task=X[:, 2] > 0)

class Verbs(Nouns):
    """Made-up verbs."""

    name = "verbs"

class Photos(Nouns):
    """Made-up photos."""

    name = "photos"
    modality = "images"
    telling_column = 1

class Drop(erasebench.Eraser):
    """Drop the first column, which holds the concept of the words and not that of the images."""

    name = "drop"
    concept_kinds = {"categorical"}
    stores_rows = True

    def fit(self, X, y=None, *, concept):
        return self

    def transform(self, X):
        return X[:, 1:]

@erasebench.hookimpl
def erasebench_datasets():
    return [Nouns, Verbs, Photos]

@erasebench.hookimpl
def erasebench_erasers():
    return [Drop]
'''

SUITE = """
name: small
concept_kind: categorical
control: original
datasets: [nouns, verbs, photos]
erasers: [random, leace, mean-projection, drop, oracle-leace]
metrics: [leakage, retention, task-accuracy, fit-seconds]
attackers: [linear]
ranking: {leakage: leakage, retention: retention, budget: 0.3}
"""


@dataclass(frozen=True)
class Site:
    """A site, with the files that it was made from."""

    #: The folder that holds small.py, small.yaml, the run's `erasebench-out` and the site.
    home: Path

    @property
    def folder(self):
        """The site's own folder."""
        return self.home / "site"

    def address(self, path):
        """Return the file:// address of one of its pages."""
        return (self.folder / path).as_uri()


@pytest.fixture(scope="session")
def small_site(tmp_path_factory):
    """Return the site of the suite `small`."""
    site = Site(tmp_path_factory.mktemp("small-site"))
    (site.home / "small.py").write_text(PLUGIN, encoding="utf-8")
    (site.home / "small.yaml").write_text(SUITE, encoding="utf-8")
    commands = [
        "run --suite=small.yaml --plugin=small.py --jobs=0",
        "leaderboard --format=site --out=site",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(site.home)
        patch.setenv("ERASEBENCH_CACHE", str(site.home / "cache"))
        for command in commands:
            result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
            assert result.exit_code == 0, result.output
    return site


@pytest.fixture
def page(browser):
    """Yield a browser's tab. The test fails if it logs anything, or asks for anything but files."""
    page = browser.new_page()
    unwanted_events = []

    def record(event):
        unwanted_events.append(event)

    def record_if_remote(request):
        if not request.url.startswith(("data:", "file:")):
            record(request)

    for kind in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(kind, record)
    page.on("request", record_if_remote)
    yield page
    page.close()
    assert not unwanted_events

"""A small suite that reproduces a made-up paper, for the tests of the paper profile.

The paper has two tables on `rare`, whose file nobody has, and for which `blobs` stands in. Its
eraser "drop" removes the first `count` columns, of which only column 0 holds the concept.
"""

from pathlib import Path

import yaml

from toys import TOY_PLUGIN, eraser_plugin

SUITE = """
name: toy
concept_kind: categorical
control: original
datasets: [rare, blobs, colored-digits]
erasers: [random, leace, drop, pca]
metrics: [leakage, retention, probe-accuracy, alignment, rank, fit-seconds]
attackers: [linear]
ranking: {leakage: leakage, retention: retention}
profiles:
  paper:
    erasers: {drop: {count: 2}}
    metrics: {probe-accuracy: {epochs: 60}}
    search: {probe: probe-accuracy, kept: alignment, grid: {drop: {count: [0, 1, 3]}}}
paper:
  name: a paper
  recipes: The recipes are the authors'.
  tables:
    - name: Table 2
      caption: the first
      columns: {rare: [probe-accuracy, rank]}
      rows: {original: Original, drop: Drop}
    - name: Figure 4
      caption: the second
      columns: {rare: [alignment]}
      rows: {original: Original, leace: LEACE}
  metrics:
    probe-accuracy: {heading: Acc., best: lowest, format: .1%}
    alignment: {heading: A_k, best: highest}
    rank: {heading: Matrix rank, best: highest, format: .0f}
  datasets:
    rare:
      heading: Rare
      stand_ins: [blobs]
      metrics: [probe-accuracy, rank, alignment]
      erasers:
        original: [~, 6, 1.0]
        drop: [~, 6, ~]
"""
RARE_PLUGIN = '''
import erasebench

class Rare(erasebench.Dataset):
    """Data whose file must be put in place by hand."""
    name = "rare"
    concepts = {"side": "categorical"}
    files = [
        erasebench.DataFile(path="rare.txt", url="authors", sha256=None, megabytes=1, manual=True)
    ]

    def load(self):
        self.files[0].get()

@erasebench.hookimpl
def erasebench_datasets():
    return [Rare]
'''
_DROP_MEMBERS = """def __init__(self, count: int = 0):
        self.count = count"""
FLAGS = ["--suite=toy.yaml", "--plugin=toy.py", "--plugin=rare.py", "--plugin=drop.py"]


def write_toy_paper():
    """Write the suite and its plugins into the working folder, where `FLAGS` find them."""
    drop = eraser_plugin("drop", members=_DROP_MEMBERS, transform="return X[:, self.count :]")
    Path("drop.py").write_text(drop)
    Path("toy.py").write_text(TOY_PLUGIN.replace("rows: int = 200", "rows: int = 800"))
    Path("rare.py").write_text(RARE_PLUGIN)
    Path("toy.yaml").write_text(SUITE)


def edit_suite(change):
    """Call `change` with the content of the suite file, and write the file again."""
    content = yaml.safe_load(Path("toy.yaml").read_text())
    change(content)
    Path("toy.yaml").write_text(yaml.safe_dump(content, sort_keys=False))

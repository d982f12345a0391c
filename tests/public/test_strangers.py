"""A stranger, who has only the publishers' files, ranks a plugin against the results of a run.

That run, *theirs*, is made from a data folder with smaller or repacked files. The stranger starts
with an empty cache and no data folder, and downloads from the fixture `server`.
"""

import gzip
import io
import json
import os
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

import erasebench
from erasebench.contracts.parameters import defaults
from erasebench.downloads.data_file import sha256_of
from erasebench.encoders.model_files import model_folder
from erasebench_plugins.datasets.hatexplain import HateXplain, held_out_ids
from publishers import (
    SPACY_WHEEL,
    among_other_posts,
    made_up_posts,
    serve_as_hub_model,
    served_path,
    write_real_spacy_wheel,
)
from table_ids import counted_cells, standard_table_ids
from toys import COMMAND, ROOT, eraser_plugin, sheet

PLUGIN = eraser_plugin(
    "newcomer",
    members="concept_kinds = {'categorical', 'continuous', 'vector'}",
    transform="return X[:, ::2]",
)
# To save time, the runs take fewer rows than `standard`, by the first of these that a dataset has.
SMALLER = [{"rows": 2500}, {"sentences": 200, "languages": ["eng", "deu"]}, {"per_class": 1000}]


def ranks_of_plugin(cli):
    """Return the plugin's rank among their results, for each dataset on which it has one."""
    rows = [row for row in sheet(cli, "theirs", "erasebench-out") if row["eraser"] == "newcomer"]
    return {row["dataset"]: row["score place"] for row in rows if row["score place"]}


def test_a_stranger_with_the_whole_hatexplain_joins_results_on_its_held_out_posts(
    server, text_model, cli, write, monkeypatch
):
    """The posts are made up, and the encoder is a tiny one under MiniLM's name."""
    held_out = made_up_posts(held_out_ids()[:300])
    [file] = HateXplain.files
    served = write(served_path(server, file.url), json.dumps(among_other_posts(held_out, 600)))
    monkeypatch.setattr(HateXplain, "files", (replace(file, sha256=sha256_of(served)),))
    serve_as_hub_model(server, HateXplain.hub_models[0], text_model)
    monkeypatch.setenv("ERASEBENCH_MIRROR", server.url)
    selection = ["--suite=vector", "--dataset=hatexplain"]

    write("data/hatexplain/posts.json", json.dumps(held_out))
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    cheap = ["--eraser=leace", "--metric=leakage", "--metric=retention", "--attacker=linear"]
    cli("run", *selection, *cheap, "--out=theirs")

    monkeypatch.delenv("ERASEBENCH_DATA")
    monkeypatch.setenv("ERASEBENCH_CACHE", "strangers-cache")
    cli("data", "fetch", "hatexplain")
    monkeypatch.setenv("ERASEBENCH_OFFLINE", "1")
    plugin = write("mine.py", PLUGIN)
    cli("run", *selection, "--against=theirs", f"--plugin={plugin}")

    assert Path("strangers-cache", file.path).read_bytes() == served.read_bytes()
    assert "hatexplain" in ranks_of_plugin(cli)


def rebuild_glove_6b(at_hand, path):
    """Pack GloVe 6B as Stanford does. The file gets one more word than is read."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        content = at_hand.read_bytes()
        lines = gzip.decompress(content) if at_hand.suffix == ".gz" else content
        archive.writestr("glove.6B.100d.txt", "")
        archive.writestr("glove.6B.50d.txt", lines + b"rare" + b" 0.5" * 50 + b"\n")


def rebuild_wordsim(at_hand, path):
    """Pack WordSim-353's ratings as its authors do."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(at_hand, "combined.csv")


def rebuild_hatexplain(at_hand, path):
    """Hide the real held-out posts among made-up ones, to the publisher's number of posts."""
    path.write_text(json.dumps(among_other_posts(json.loads(at_hand.read_bytes()), 20_148)))


def rebuild_spoken_digits(at_hand, path):
    """Pack the recordings as GitHub does, in a folder named for the commit, last first."""
    folder = f"free-spoken-digit-dataset-{path.name.removesuffix('.tar.gz')}"
    with tarfile.open(at_hand) as source:
        members = [
            (member, source.extractfile(member).read()) for member in source if member.isfile()
        ]
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        archive.add(__file__, f"{folder}/utils/other.py")
        for member, content in reversed(members):
            member.name = f"{folder}/recordings/{Path(member.name).name}"
            archive.addfile(member, io.BytesIO(content))


#: How to make a stand-in for a publisher's file from the other form that a data folder may have.
REBUILDERS = {
    "glove/glove.6B.zip": rebuild_glove_6b,
    "wordsim353/wordsim353.zip": rebuild_wordsim,
    "hatexplain/dataset.json": rebuild_hatexplain,
    "spoken-digits/free-spoken-digit-dataset.tar.gz": rebuild_spoken_digits,
    SPACY_WHEEL.path: lambda _, path: write_real_spacy_wheel(path),
}


def serve_file(server, file, clone):
    """Offer the publisher's file if it is at hand, and otherwise a stand-in in the same format.

    A stand-in has other bytes, so its checksum replaces the publisher's in the clone's source.
    """
    at_hand = file.get()
    path = served_path(server, file.url)
    if at_hand.match(file.path) and file.sha256 in (None, sha256_of(at_hand)):
        path.symlink_to(at_hand)
        return
    REBUILDERS[file.path](at_hand, path)
    print(f"A stand-in is served for {file.path}.")
    if file.sha256:
        for source in clone.glob("plugins/erasebench_plugins/**/*.py"):
            source.write_bytes(
                source.read_bytes().replace(file.sha256.encode(), sha256_of(path).encode())
            )


def write_cheaper_suite(name, cells):
    """Write a copy of the suite with fewer rows and one attacker, and return its path."""
    suite = yaml.safe_load(erasebench.info(name))
    suite["attackers"] = ["linear"]
    sizes = suite["profiles"]["standard"].setdefault("datasets", {})
    for cell in cells:
        dataset = cell.dataset.cls
        smaller = next(size for size in SMALLER if size.keys() <= defaults(dataset).keys())
        sizes[dataset.name] = sizes.get(dataset.name, {}) | smaller
    path = Path("cheaper.yaml")
    path.write_text(yaml.dump(suite))
    return path


@pytest.mark.real_data
@pytest.mark.slow
@pytest.mark.parametrize("suite", ["categorical", "continuous", "vector", "confounders"])
def test_a_fresh_clone_ranks_a_plugin_on_every_counted_dataset(suite, request, cli, write):
    """The clone has what is committed. Run this with `-s` to see the stand-ins and the ranks."""
    cells = counted_cells(suite)
    their_table_ids = standard_table_ids(suite)
    missing = [label for label, table_id in their_table_ids.items() if table_id is None]
    if missing:
        pytest.skip(f"needs the data of {', '.join(missing)}")
    cli(
        *("run", f"--suite={write_cheaper_suite(suite, cells)}", "--profile=standard", "--seeds=1"),
        *(f"--dataset={label}" for label in their_table_ids),
        *(f"--metric={metric}" for metric in cells[0].settings.ranking.factors),
        *("--eraser=leace", "--out=theirs"),
    )

    plugins = [cell.dataset.cls for cell in cells] + [metric.cls for metric in cells[0].metrics]
    files = {file.path: file for plugin in plugins for file in plugin.files}
    models = {model for cell in cells for model in cell.dataset.cls.hub_models}
    folder_by_model = {model: model_folder(model) for model in models}
    clone = Path("clone").absolute()
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    server = request.getfixturevalue("server")  # Only now, since it takes Hugging Face's place.
    for file in files.values():
        serve_file(server, file, clone)
    for model, folder in folder_by_model.items():
        serve_as_hub_model(server, model, folder)

    environment = {name: value for name, value in os.environ.items() if name != "ERASEBENCH_DATA"}
    environment |= {
        "PYTHONPATH": os.pathsep.join([str(clone), str(clone / "plugins")]),
        "ERASEBENCH_CACHE": "strangers-cache",
        "HF_HOME": "strangers-cache/hub",
        "ERASEBENCH_MIRROR": server.url,
    }

    def as_stranger(*command):
        """Run a command on the clone's code, and return what it prints."""
        return subprocess.check_output(command, env=environment, text=True)

    as_stranger(*COMMAND, "data", "fetch", f"--suite={suite}", "--counted")
    environment["ERASEBENCH_OFFLINE"] = "1"
    printed_ids = as_stranger(sys.executable, clone / "tests/table_ids.py", suite)
    assert json.loads(printed_ids) == {suite: their_table_ids}

    flags = [f"--suite={suite}", "--against=theirs", f"--plugin={write('mine.py', PLUGIN)}"]
    assert "newcomer ◄" in as_stranger(*COMMAND, "run", *flags, "--jobs=0")
    ranks = ranks_of_plugin(cli)
    print(f"{suite}: the ids at standard size are {their_table_ids}, and the ranks {ranks}.")
    assert ranks.keys() >= their_table_ids.keys()

"""The races of what users do with files. Each runs as a command, and in a warm Python process.

A baseline is a script in `benchmarks/plain/`. Files are written to the working folder.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pyarrow as pa
import pyarrow.csv

import erasebench
from benchmarks.interfaces.inputs import embeddings, table
from benchmarks.interfaces.race import Feature, Race, Size, Work
from benchmarks.plain import apply as plain_apply
from benchmarks.plain import leaderboard as plain_leaderboard
from benchmarks.plain import probes as plain_probes
from benchmarks.plain import ship as plain_ship

_PUBLISHED = Path(__file__).parents[2] / "leaderboards"
_MODEL = "leace.safetensors"
_DATA = "data.parquet"
_AUDITED_SHAPES = {"small": (1000, 64), "large": (27_000, 384)}


def apply(size: Size, seed: int) -> Iterator[Race]:
    """Erase a CSV file and a Parquet file with LEACE."""
    n_rows = {"small": 10, "large": 100_000}[size]
    frame = table(*embeddings(max(n_rows, 600), 128, seed))
    eraser = erasebench.fit(frame[:600], "label", eraser="leace", out=_MODEL)
    np.savez("edit.npz", mean=eraser.mean_, read=eraser.read_, write=eraser.write_)
    frame[:n_rows].to_parquet(_DATA)
    unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame[:n_rows]), "data.csv", unquoted)
    for suffix in ("csv", "parquet"):
        data = f"data.{suffix}"
        out = f"erased.{suffix}"
        yield from _both_interfaces(
            f"`apply` with LEACE, {n_rows:,} × 128, {suffix}",
            partial(_run_erasebench, "apply", _MODEL, "--data", data, "--out", out),
            partial(erasebench.apply, _MODEL, data, out),
            ("pyarrow and NumPy", plain_apply, ["edit.npz", data, out]),
        )


def fit(size: Size, seed: int) -> Iterator[Race]:
    """Fit LEACE, and audit its input and its output."""
    shape = _write_data(size, seed)
    flags = ["--data", _DATA, "--concept=label", "--eraser=leace", "--out", _MODEL]
    yield from _both_interfaces(
        f"`fit` of LEACE, with its audits, {shape}",
        partial(_run_erasebench, "fit", *flags),
        partial(erasebench.fit, _DATA, "label", eraser="leace", out=_MODEL),
        ("four stock probes", plain_probes, [_DATA]),
    )


def audit(size: Size, seed: int) -> Iterator[Race]:
    """Audit rows and their erased form."""
    shape = _write_data(size, seed)
    X, labels = embeddings(*_AUDITED_SHAPES[size], seed)
    other_rows = embeddings(*_AUDITED_SHAPES[size], seed + 1)
    eraser = erasebench.eraser("leace").fit(other_rows[0], concept=other_rows[1])
    np.save("erased.npy", eraser.transform(X))
    yield from _both_interfaces(
        f"`audit` of input and output, {shape}",
        partial(
            _run_erasebench, "audit", "--data", _DATA, "--concept=label", "--erased=erased.npy"
        ),
        partial(erasebench.audit, X, labels.values, erased=eraser.transform(X)),
        ("four stock probes", plain_probes, [_DATA]),
    )


def run(size: Size, seed: int) -> Iterator[Race]:
    """Rank LEACE beside the untouched rows, with all of the suite's metrics."""
    shape = _write_data(size, seed)
    flags = ["--data", _DATA, "--concept=label", "--eraser=leace", "--jobs=0"]
    yield from _both_interfaces(
        f"`run` of LEACE, {shape}",
        lambda: _run_erasebench("run", *flags, "--out", tempfile.mkdtemp(dir=".")),
        lambda: erasebench.run(
            data=_DATA, concept="label", erasers=["leace"], out=tempfile.mkdtemp(dir=".")
        ),
        ("four stock probes", plain_probes, [_DATA]),
    )


def ship(size: Size, seed: int) -> Iterator[Race]:
    """Export LEACE to ONNX."""
    width = {"small": 64, "large": 1536}[size]
    X, labels = embeddings(2000, width, seed)
    erasebench.eraser("leace").fit(X, concept=labels).save(_MODEL)
    yield from _both_interfaces(
        f"`ship` of LEACE to ONNX, {width:,} columns",
        partial(_run_erasebench, "ship", _MODEL, "--to=onnx", "--out=leace.onnx"),
        partial(erasebench.ship, _MODEL, to="onnx", out="leace.onnx"),
        ("`torch.onnx.export`", plain_ship, [str(width), "plain.onnx"]),
    )


def leaderboard(size: Size, seed: int) -> Iterator[Race]:
    """Rank published results."""
    part = {"small": "inside", "large": "categorical"}[size]
    pack = str(_PUBLISHED / part / "results.jsonl.gz")
    yield from _both_interfaces(
        f"`leaderboard` of the published `{part}`",
        partial(_run_erasebench, "leaderboard", pack),
        partial(erasebench.leaderboard, pack),
        ("a pivot table of pandas", plain_leaderboard, [pack]),
    )


def _write_data(size: Size, seed: int) -> str:
    """Write the rows that are to be audited, and return their shape in words."""
    n_rows, width = _AUDITED_SHAPES[size]
    table(*embeddings(n_rows, width, seed)).to_parquet(_DATA)
    return f"{n_rows:,} × {width}"


def _both_interfaces(
    work: str, command: Work, call: Work, baseline: tuple[str, ModuleType, Sequence[str]]
) -> Iterator[Race]:
    """Yield the race of a command, and that of a call. `baseline` has a script's arguments last."""
    name, script, arguments = baseline
    yield Race(work, "command", command, name, partial(_run_python, script.__file__, *arguments))
    yield Race(work, "Python", call, name, partial(script.main, *arguments))


def _run_python(*arguments: object) -> None:
    """Run Python in a new process, and discard its output."""
    subprocess.run([sys.executable, "-P", *map(str, arguments)], check=True, capture_output=True)


def _run_erasebench(*arguments: object) -> None:
    """Run an erasebench command in a new process."""
    _run_python("-m", "erasebench", *arguments)


FEATURES: dict[str, Feature] = {
    feature.__name__: feature for feature in (apply, fit, audit, run, ship, leaderboard)
}

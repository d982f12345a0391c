"""Time features beside their baselines: python -m benchmarks.interfaces [FEATURE ...]

It prints a Markdown table of the processor's time on one core. Run nothing else meanwhile.
"""

import argparse
import logging
import os
import tempfile
import warnings
from contextlib import chdir
from typing import get_args

from benchmarks.interfaces import methods, workflows
from benchmarks.interfaces.race import Race, Size, cpu_seconds
from erasebench.evaluation.machine import environment, limited_threads, warm_up
from erasebench.log import divert_notes

FEATURES = workflows.FEATURES | methods.FEATURES


def main() -> None:
    """Run the races of the features that the command line names, or else of all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--size", choices=get_args(Size), help="The default is both.")
    parser.add_argument("--seed", type=int, default=0, help="Another seed makes other inputs.")
    arguments = parser.parse_args()
    for name in set(arguments.features) - FEATURES.keys():
        parser.error(f"There is no feature {name!r}. Choose from {', '.join(FEATURES)}.")

    os.environ["OMP_NUM_THREADS"] = "1"  # For the commands.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    warm_up()
    machine = environment("cpu", 1)
    print(f"{machine['processor']}; {machine['versions']}\n")
    print("| Work | Through | Ours | Baseline | Its time | Ours ÷ baseline |")
    print("|:--|:--|--:|:--|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder), limited_threads(1), divert_notes():
        for name in arguments.features or FEATURES:
            for size in [arguments.size] if arguments.size else get_args(Size):
                for race in FEATURES[name](size, arguments.seed):
                    print(_timed_row(race), flush=True)


def _timed_row(race: Race) -> str:
    """Time both sides of a race, and return its row of the table."""
    ours = cpu_seconds(race.ours)
    theirs = cpu_seconds(race.baseline)
    fields = [race.work, race.interface, _format_time(ours), race.baseline_name]
    fields += [_format_time(theirs), f"{ours / theirs:.2f}"]
    return f"| {' | '.join(fields)} |"


def _format_time(seconds: float) -> str:
    """Return a time with three digits and its unit."""
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} µs"
    if seconds < 1:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s"


if __name__ == "__main__":
    main()

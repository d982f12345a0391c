"""Compute a suite's tuned ranking: python scripts/tuned_ranking.py SUITE [DATASET...]

This takes many hours, so it keeps its progress in the suite's folder of leaderboards/, where it can
be committed. That happens after each dataset, and when you stop it with Ctrl-C or `kill`. The same
command goes on from there on any machine, and computes only what is missing or out of date. When
all datasets that count have ended, their results replace the suite's published ones.
"""

import sys
from pathlib import Path
from signal import SIGTERM

from erasebench.errors import InputError
from erasebench.evaluation.interrupts import Terminated, raise_on_signal
from erasebench.planning.arguments import execution_of
from erasebench.planning.request import Selection
from erasebench.workflows.tuned_publication import TunedPublication

ROOT = Path(__file__).parents[1]


def main(suite: str, *datasets: str) -> None:
    """Compute the named datasets, or else all that count, and publish the suite if it has ended."""
    publication = TunedPublication(
        Selection(suite=suite, profile="standard", is_tuned=True),
        execution_of(out=ROOT / "erasebench-out" / "published" / suite, jobs="auto", keep_fits=0),
        part=ROOT / "leaderboards" / suite,
    )
    missing = publication.advance(datasets)
    if missing:
        print(f"{suite} is published once these have ended too: {', '.join(missing)}.")
    else:
        print(f"{suite} has ended.")
    print("Run leaderboards/tables.sh, and update leaderboards/README.md.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        with raise_on_signal(SIGTERM, Terminated):
            main(*sys.argv[1:])
    except InputError as error:
        sys.exit(str(error))
    except (KeyboardInterrupt, Terminated):
        sys.exit("Stopped. What has ended is in leaderboards/, and the same command goes on.")

"""Record the built-ins' golden numbers: python scripts/record_golden.py [NAME ...]

It adds what is missing, and replaces the numbers of a plugin whose `revision` was raised. Numbers
that changed under the same revision are refused, with the exit status 1.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

TESTS = Path(__file__).resolve().parents[1] / "tests"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="The default is every built-in.")
    names = set(parser.parse_args().names)

    sys.path.insert(0, str(TESTS))
    ledger = import_module("golden.ledger")
    name_of: dict[str, str] = {key: cls.name for key, cls in ledger.BUILT_INS.items()}
    if unknown := names - set(name_of.values()):
        parser.error(f"There is no built-in {min(unknown)!r}.")

    torch.set_num_threads(1)  # As in the tests, since threads change rounding.
    with threadpool_limits(1):
        refused, left_out = ledger.record(
            [key for key, name in name_of.items() if name in names or not names]
        )
    for message in [*left_out, *refused]:
        print(message, file=sys.stderr)
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())

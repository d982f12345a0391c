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
    """Record the plugins that the command line names, or all, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="The default is every built-in.")
    names = set(parser.parse_args().names)

    sys.path.insert(0, str(TESTS))
    ledger = import_module("golden.ledger")
    # A key is a role and a name, such as "eraser leace".
    name_by_key: dict[str, str] = {key: cls.name for key, cls in ledger.BUILT_INS.items()}
    unknown_names = names - set(name_by_key.values())
    if unknown_names:
        parser.error(f"There is no built-in {min(unknown_names)!r}.")
    keys = [key for key, name in name_by_key.items() if name in names or not names]

    torch.set_num_threads(1)  # As in the tests, since threads change rounding.
    with threadpool_limits(1):
        refused, left_out = ledger.record(keys)
    for message in [*left_out, *refused]:
        print(message, file=sys.stderr)
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())

"""Run mypy on the source. As a test it runs beside the others, and so leaves no core idle."""

import subprocess
import sys

from toys import ROOT


def test_mypy_accepts_the_source():
    mypy = subprocess.run([sys.executable, "-m", "mypy"], cwd=ROOT, capture_output=True, text=True)
    assert mypy.returncode == 0, mypy.stdout + mypy.stderr

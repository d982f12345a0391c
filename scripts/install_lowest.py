"""Run `pip install`, with each requirement of the package held at its lowest allowed version.

The tox environment `lowest` installs with this, to show that those versions work.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1] / "pyproject.toml"


def lowest_versions() -> list[str]:
    """Return a pin for each requirement, such as `torch==2.9` for `torch>=2.9,<3`."""
    project = tomllib.loads(PROJECT.read_text("utf-8"))["project"]
    pins = []
    for requirements in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in requirements:
            name, _, bounds = requirement.partition(">=")
            if not bounds:
                sys.exit(f"{requirement} has no lowest version. Give it one, with >=.")
            pins.append(f"{name}=={bounds.split(',')[0]}")
    return pins


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "lowest.txt")
        constraints.write_text("\n".join(lowest_versions()), "utf-8")
        command = [sys.executable, "-m", "pip", "install", "--constraint", str(constraints)]
        sys.exit(subprocess.run([*command, *sys.argv[1:]]).returncode)

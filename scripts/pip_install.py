"""`pip install`, which on Linux without an NVIDIA GPU takes torch's CPU build first.

The default Linux build of torch brings several gigabytes of CUDA libraries, and no requirement in
`pyproject.toml` can choose another. On macOS and Windows the default build has none.
"""

import atexit
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

# The release that the published numbers come from. The package itself accepts a range.
CPU_TORCH = "torch==2.13.0+cpu"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
PIP_INSTALL = [sys.executable, "-m", "pip", "install"]


def has_nvidia_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and b"GPU" in subprocess.run([tool, "-L"], capture_output=True).stdout


def install_cpu_torch() -> None:
    print(f"No NVIDIA GPU: installing {CPU_TORCH}.", file=sys.stderr)
    # pip's own configuration may offer it, as on a cluster with a mirror.
    if subprocess.run([*PIP_INSTALL, CPU_TORCH], capture_output=True).returncode == 0:
        return
    if subprocess.run([*PIP_INSTALL, CPU_TORCH, "--index-url", CPU_INDEX]).returncode != 0:
        sys.exit(
            f"Could not install {CPU_TORCH}. Check the network, or install any torch with "
            f"`{' '.join(PIP_INSTALL)} torch` and run this again."
        )


def compile_torch_meanwhile() -> None:
    """pip leaves a core idle. If it compiles nothing, the first import would take half a minute."""
    if os.environ.get("PIP_COMPILE") == "0":
        command = [sys.executable, "-c", "import torch._dynamo"]
        quiet = subprocess.DEVNULL  # It only saves time, so it may fail.
        atexit.register(subprocess.Popen(command, stdout=quiet, stderr=quiet).wait)


if __name__ == "__main__":
    if sys.platform == "linux" and find_spec("torch") is None and not has_nvidia_gpu():
        install_cpu_torch()
        compile_torch_meanwhile()
    sys.exit(subprocess.run([*PIP_INSTALL, *sys.argv[1:]]).returncode)

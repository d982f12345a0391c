"""Run `pip install`. On Linux without an NVIDIA GPU, install torch's CPU build first.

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
    """Return whether `nvidia-smi` is installed and lists a GPU."""
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return False
    return b"GPU" in subprocess.run([tool, "-L"], capture_output=True).stdout


def install_cpu_torch() -> None:
    """Install the CPU build of torch, or exit with advice if no index offers it."""
    print(f"No NVIDIA GPU: installing {CPU_TORCH}.", file=sys.stderr)
    # pip's own configuration may offer it, as on a cluster with a mirror.
    if subprocess.run([*PIP_INSTALL, CPU_TORCH], capture_output=True).returncode == 0:
        return
    if subprocess.run([*PIP_INSTALL, CPU_TORCH, "--index-url", CPU_INDEX]).returncode != 0:
        sys.exit(
            f"Could not install {CPU_TORCH}. Check the network, or install any torch with "
            f"`{' '.join(PIP_INSTALL)} torch` and run this again."
        )


def compile_torch_in_background() -> None:
    """Import torch in another process, so that its bytecode is compiled while pip goes on.

    This matters only if pip is told to compile nothing: the first import would then take half a
    minute. pip leaves a core idle, so the work is free.
    """
    if os.environ.get("PIP_COMPILE") == "0":
        command = [sys.executable, "-c", "import torch._dynamo"]
        quiet = subprocess.DEVNULL  # It only saves time, so it may fail.
        atexit.register(subprocess.Popen(command, stdout=quiet, stderr=quiet).wait)


if __name__ == "__main__":
    if sys.platform == "linux" and find_spec("torch") is None and not has_nvidia_gpu():
        install_cpu_torch()
        compile_torch_in_background()
    sys.exit(subprocess.run([*PIP_INSTALL, *sys.argv[1:]]).returncode)

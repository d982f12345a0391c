"""Time A_k and measure its peak memory: python benchmarks/alignment.py [ROWS ...]"""

import sys
import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

from erasebench_plugins.metrics.alignment import alignment

WIDTH = 300


def measure(rows: int) -> str:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, WIDTH), dtype=np.float32)
    Z = X + rng.standard_normal(X.shape, dtype=np.float32)
    tracemalloc.start()
    start = time.perf_counter()
    value = alignment(X, Z, rows // 2)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{rows:,} x {WIDTH}: A_k {value:.3f} in {seconds:.1f} s, peak {peak / 1e6:.0f} MB"


if __name__ == "__main__":
    with threadpool_limits(1):
        for size in map(int, sys.argv[1:] or ["8000", "24000"]):
            print(measure(size))

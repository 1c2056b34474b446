"""How long does the first call take, with a cold kernel cache and with a warm one?"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

CASES = [(1, 512, "float32"), (1, 2048, "float32"), (8, 2048, "float32"), (1, 2003, "float64")]
CASES += [(1, 1280, "complex128"), (16384, 32, "float32")]

PROGRAM = """
import sys, time, cupy, numpy
imported = time.perf_counter()
import stedc
batch, n = map(int, sys.argv[1:3])
a = cupy.asarray(numpy.ones((batch, n, n), sys.argv[3]))
stedc.syevd(a).info.get()
print(time.perf_counter() - imported)
"""


def cold_and_warm(case: tuple[int, int, str]) -> list[float]:
    """Seconds from having imported CuPy to the first result, in two processes with one cache."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", PROGRAM, *map(str, case)]
        environment = os.environ | {"CUPY_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        return [float(subprocess.check_output(command, env=environment)) for _ in range(2)]


if __name__ == "__main__":
    print("| batch × n | dtype | cold, s | warm, s |\n|--:|---|--:|--:|")
    with ThreadPoolExecutor(3) as pool:
        for (batch, n, dtype), times in zip(CASES, pool.map(cold_and_warm, CASES), strict=True):
            print(f"| {batch} × {n} | {dtype} | {times[0]:.1f} | {times[1]:.2f} |")

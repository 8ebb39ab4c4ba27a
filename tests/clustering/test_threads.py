import os
import subprocess
import sys

# The progress callback stands for a solver that imports SciPy inside the thread limit.
SCRIPT = """
import numpy as np
from threadpoolctl import threadpool_info
from sospf.clustering.api import cluster_points

def print_thread_counts(done):
    import scipy.linalg
    print(*(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"))
    raise SystemExit

points = np.random.default_rng(0).normal(size=(60, 2))
points[:30] += 10
cluster_points(points, 2, on_progress=print_thread_counts)
"""


def test_the_thread_limit_covers_the_blas_of_scipy():
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    process = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)
    assert set(process.stdout.split()) == {"1"}, process.stderr

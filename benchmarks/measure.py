"""Timing and tables, shared by the benchmarks."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import cache
from typing import Any, NamedTuple

from sospf.kernel import Polynomial

# A child's peak memory starts at that of its parent, so a small launcher process starts it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call([sys.executable, *sys.argv[1:]])
print("\\0", time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the process, or of its largest child that it waited for
    code: int
    output: str


def time_call[Result](call: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The minimum wall time of `repeats` calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def run_peer[Result](
    warm_up: Callable[[], None], call: Callable[..., Result], *arguments: object, limit: float
) -> Result | None:
    """Call a peer in a process of its own, which sospf's workers do not share. Return None on a timeout or a crash."""
    executor = _get_peer_executor()
    executor.submit(warm_up).result()
    try:
        return executor.submit(call, *arguments).result(limit)
    except TimeoutError, BrokenProcessPool:
        executor.kill_workers()
        _get_peer_executor.cache_clear()
        return None


@cache
def _get_peer_executor() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1)


def run_python(*arguments: str) -> Run:
    """Run Python as a whole process."""
    launched = subprocess.run([sys.executable, "-c", _LAUNCHER, *arguments], stdout=subprocess.PIPE, text=True)
    output, _, figures = launched.stdout.rpartition("\0")
    seconds, peak = map(float, figures.split())
    return Run(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), launched.returncode, output)


def run_command(*arguments: str) -> Run:
    return run_python("-m", "sospf", *arguments)


def convert_to_sympy(polynomial: Polynomial) -> Any:
    import sympy

    terms = polynomial.terms.items()
    return sympy.Add(*(sympy.Mul(sympy.Rational(int(c.p), int(c.q)), *map(sympy.Symbol, m)) for m, c in terms))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, flushing each row. Floats get three significant digits."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        cells = [f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in row]
        print("| " + " | ".join(cells) + " |", flush=True)

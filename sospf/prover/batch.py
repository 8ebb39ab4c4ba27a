"""Prove many statements at once, on a `concurrent.futures` executor of threads, processes or machines."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, InterpreterPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

from sospf.kernel import InputError, Statement
from sospf.language.limits import DEFAULT_TIMEOUT
from sospf.sdp.isolation import stop_workers

from .api import read_prove_statement, replay_search_report, search_in_worker
from .dask_executor import DaskExecutor
from .result import ProveResult


def prove_many(
    problems: Iterable[Any],
    degree: int | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    *,
    executor: Executor | None = None,
) -> list[ProveResult]:
    """Run `prove` on each of `problems`, in parallel.

    Parameters
    ----------
    problems : iterable
        Each is a goal, the path of a `.sos` file, a pair (goal, given), or a mapping with the keys "goal" and "given".
    degree : int, optional
        Accept only plain SoS proofs up to this total degree.
    timeout : float or None
        The time limit of each problem in seconds, from when it starts. None means no limit.
    executor : concurrent.futures.Executor, optional
        Where to search; by default, on every local core. Its certificates are replayed here, so it need not be trusted.

    Returns
    -------
    list of ProveResult
        In the order of `problems`.

    Raises
    ------
    InputError
        If any problem is invalid. No search has started by then.
    """
    if isinstance(problems, str | Mapping):
        raise InputError("expected a list of problems; for one, use prove")
    if isinstance(executor, InterpreterPoolExecutor):
        raise InputError("executor cannot be an InterpreterPoolExecutor: python-flint does not support subinterpreters")
    statements = []
    for number, problem in enumerate(problems, 1):
        try:
            statements.append(read_prove_statement(*_unpack_problem(problem), degree, timeout))
        except InputError as error:
            raise type(error)(f"problem {number}: {error}") from None
    with create_local_executor() if executor is None else nullcontext(executor) as active_executor:
        return list(iterate_results(statements, degree, timeout, active_executor))


def _unpack_problem(problem: Any) -> tuple[Any, Any]:
    if isinstance(problem, Mapping) and "goal" in problem:
        return problem["goal"], problem.get("given", ())
    if not isinstance(problem, Mapping | tuple | list):
        return problem, ()
    if isinstance(problem, Mapping) or len(problem) != 2:
        raise InputError('expected a goal, a pair (goal, given), or a mapping with the key "goal"')
    return problem[0], problem[1]


def iterate_results(
    statements: Sequence[Statement], degree: int | None, timeout: float | None, executor: Executor
) -> Iterator[ProveResult]:
    """Submit every statement to `executor`, and yield the replayed results in order."""
    futures = [executor.submit(search_in_worker, statement, degree, timeout) for statement in statements]
    try:
        for statement, future in zip(statements, futures, strict=True):
            if isinstance(executor, DaskExecutor):
                executor.wait_for_future(future)
            yield replay_search_report(statement, degree, *future.result())
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def create_local_executor(jobs: int | None = None) -> Iterator[Executor]:
    """Yield a pool of `jobs` threads. Threads suffice, since each only waits for its own worker process."""
    with ThreadPoolExecutor(jobs or os.process_cpu_count()) as executor:
        try:
            yield executor
        except BaseException:
            executor.shutdown(wait=False, cancel_futures=True)
            stop_workers()
            raise

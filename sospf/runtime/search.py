"""The worker wrapper that every search uses."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sospf.sdp.isolation import WorkerCrash, run_isolated


@dataclass
class SearchRun[Report]:
    """The result of `run_search`. `report` is untrusted: the caller replays any certificate in it."""

    report: Report  # The return value of the search or, after a failure, its latest partial report.
    failure: str | None = None  # Why the worker did not return: a timeout, a crash or exhausted memory.
    timed_out: bool = False


def run_search[Report](
    function: Callable[..., Report],
    *args: object,
    initial: Report,
    timeout: float | None,
    on_progress: Callable[[str], object] | None = None,
    merge: Callable[[Report, Report], Report] = lambda _, latest: latest,
    grace_seconds: float = 0,
) -> SearchRun[Report]:
    """Run `function(*args)` in a worker process, and return a timeout or a crash instead of raising it.

    Parameters
    ----------
    function : callable
        An importable function. It may pass strings and partial reports to `sospf.sdp.isolation.report_progress`.
    initial : Report
        The report to return if the worker sends none.
    timeout : float or None
        Seconds until the worker is killed. None means no limit.
    on_progress : callable, optional
        Receives each progress string.
    merge : callable, optional
        Combines the current report with each partial or final one. By default the latest replaces it.
    grace_seconds : float
        Added to `timeout`, for a search that stops at its own deadline.
    """
    run = SearchRun(initial)

    def receive_message(message: Any) -> None:
        if not isinstance(message, str):
            run.report = merge(run.report, message)
        elif on_progress is not None:
            on_progress(message)

    worker_timeout = None if timeout is None or timeout == math.inf else float(timeout) + grace_seconds
    try:
        final_report = run_isolated(function, *args, timeout=worker_timeout, on_progress=receive_message)
        run.report = merge(run.report, final_report)
    except TimeoutError:
        run.failure, run.timed_out = f"out of time after {float(timeout or 0):g} s", True
    except (WorkerCrash, MemoryError) as error:
        run.failure = str(error) or "out of memory"
    return run

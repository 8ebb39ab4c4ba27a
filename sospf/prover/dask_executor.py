"""An executor on a Dask cluster that raises an error where Dask would wait forever."""

import pkgutil
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from typing import Any

from sospf.kernel import InputError

CONNECT_TIMEOUT = 10.0  # Seconds to wait for the scheduler, and for a worker while the cluster has none.
_POLL_INTERVAL = 0.5
# Resolved by a function of the standard library, which a machine without sospf can still unpickle.
_IMPORT_PROBE = f"{__package__}.batch:__name__"


class DaskExecutor(Executor):
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler needs Dask: pip install "dask[distributed]"') from None
        self.address = address
        try:
            self.client = Client(address, timeout=CONNECT_TIMEOUT)
        except ValueError as error:
            raise self._make_error(str(error)) from None
        self.executor = self.client.get_executor(pure=False)
        self.checked_workers: set[str] = set()
        try:
            self._check_scheduler()
            self._check_workers()
        except BaseException:
            self.client.close()
            raise

    def submit[Result](self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return self.executor.submit(function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.client.close()

    def wait_for_future(self, future: Future[Any]) -> None:
        """Return once `future` is done. Raise `InputError` if the cluster cannot run it."""
        last_worker_time = time.monotonic()
        while not wait([future], _POLL_INTERVAL).done:
            if self._check_workers():
                last_worker_time = time.monotonic()
            elif time.monotonic() - last_worker_time > CONNECT_TIMEOUT:
                raise self._make_error(
                    f"the cluster has had no workers for {CONNECT_TIMEOUT:g} s: start one with `dask worker ADDRESS`"
                )

    def _check_scheduler(self) -> None:
        try:
            self.client.run_on_scheduler(pkgutil.resolve_name, _IMPORT_PROBE)
        except ImportError as error:
            raise self._make_error(f"the scheduler cannot import sospf ({error}): install it there") from None

    def _check_workers(self) -> int:
        """Check that each new worker can import sospf, and return the number of workers."""
        workers = set(self.client.nthreads())
        if new_workers := workers - self.checked_workers:
            replies = self.client.run(pkgutil.resolve_name, _IMPORT_PROBE, workers=list(new_workers), on_error="return")
            for worker, reply in replies.items():
                if isinstance(reply, ImportError):
                    raise self._make_error(f"worker {worker} cannot import sospf ({reply}): install it there")
            self.checked_workers |= new_workers
        return len(workers)

    def _make_error(self, cause: str) -> InputError:
        return InputError(f"--scheduler {self.address}: {cause}")

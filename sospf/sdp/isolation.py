"""Run a function in a worker process that can be killed, so that deadlines hold and native crashes stay there.

Workers are kept between calls, one for each calling thread at a time. They are not `multiprocessing` children:
those re-import the caller's script, and cannot be started from a daemonic process such as a Dask worker.
"""

import atexit
import contextlib
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from sospf.kernel.errors import InputError, SospfError

_MAX_WAIT_SECONDS = 1e6  # Seconds. The timeout of `poll` overflows not far above this.
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve(0)"

_workers: set[_Worker] = set()
_idle: list[_Worker] = []
_caller: Connection | None = None  # Set inside a worker only.


class WorkerCrash(SospfError, RuntimeError):
    """The worker process died: a solver crashed, or memory ran out."""


def require_posix() -> None:
    if not hasattr(os, "posix_spawn"):
        raise InputError("the solvers need a POSIX system, such as Linux or macOS: on Windows, run sospf in WSL")


def run_isolated[Result](
    function: Callable[..., Result],
    *args: object,
    timeout: float | None = None,
    on_progress: Callable[[Any], object] | None = None,
) -> Result:
    """Return `function(*args)`, computed in a worker, or raise what it raised.

    The function must be importable, and its arguments and result picklable. After `timeout` seconds the worker is
    killed and `TimeoutError` raised. `on_progress` receives whatever the function passes to `report_progress`.
    Inside a worker this is a plain call, under the deadline and the listener of the outer one.
    """
    if _caller is not None:
        return function(*args)
    require_posix()
    deadline = None if timeout is None else time.monotonic() + timeout
    request = pickle.dumps((function, args, _get_working_directory()), pickle.HIGHEST_PROTOCOL)
    worker = _take_worker()
    try:
        kind, payload = worker.call(request, deadline, on_progress)
    except BaseException:
        worker.stop()
        raise
    _idle.append(worker)
    if kind == "error":
        raise payload
    return payload


def _get_working_directory() -> str:
    """Return the directory against which the worker resolves relative paths: the root, if the caller's was deleted."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return os.sep


def report_progress(message: object) -> None:
    """Send anything picklable to the caller's `on_progress`. Outside a worker, do nothing."""
    if _caller is not None:
        _caller.send(("progress", message))


@atexit.register
def stop_workers() -> None:
    """End every worker and free its memory. The next call starts a new one."""
    _idle.clear()
    for worker in list(_workers):
        worker.stop()


class _Worker:
    def __init__(self) -> None:
        self.channel, far_end = Pipe()
        self.lifeline, far_lifeline = Pipe()
        self.pids: list[int] = []
        _workers.add(self)
        with far_end, far_lifeline:
            try:
                self.pids.append(_start_worker(far_end))
                # A killed caller cannot stop its worker, and a worker whose native code holds the GIL cannot notice.
                # So a shell waits for the caller's end of the lifeline to close.
                self.pids.append(
                    _spawn_process(["/bin/sh", "-c", f"read _; kill -9 {self.pids[0]} 2>&-"], far_lifeline)
                )
            except BaseException:
                self.stop()
                raise

    def call(
        self, request: bytes, deadline: float | None, on_progress: Callable[[Any], object] | None
    ) -> tuple[str, Any]:
        with contextlib.suppress(ConnectionError):  # A dead worker is reported by the read below.
            self.channel.send_bytes(request)
        while (reply := _receive_message(self.channel, deadline)) is not None:
            kind, payload = pickle.loads(reply)
            if kind != "progress":
                return kind, payload
            if on_progress is not None:
                on_progress(payload)
        code = self.stop()
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        raise WorkerCrash(f"the solver's process ended unexpectedly ({cause}); it may have run out of memory")

    def stop(self) -> int:
        """Kill the watchdog and the worker, and return the worker's exit code."""
        code = 0
        while self.pids:
            pid = self.pids.pop()
            with contextlib.suppress(ProcessLookupError, ChildProcessError):  # The host may reap children itself.
                os.kill(pid, signal.SIGKILL)
                code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        self.release_channels()
        return code

    def release_channels(self) -> None:
        _workers.discard(self)
        self.channel.close()
        self.lifeline.close()


def _spawn_process(command: list[str], standard_input: Connection) -> int:
    """Start a process in a group of its own: Ctrl-C is for the caller, who then stops it."""
    # Nothing that a solver prints may reach the caller's JSON.
    files = [(os.POSIX_SPAWN_DUP2, standard_input.fileno(), 0), (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    # Not `setsid`, which the Python builds of conda lack.
    return os.posix_spawn(command[0], command, os.environ, file_actions=files, setpgroup=0)


def _start_worker(channel: Connection) -> int:
    # Forking saves a second start of Python, but is safe only before any thread (BLAS has some) exists.
    if sys.platform != "linux" or "numpy" in sys.modules or len(os.listdir("/proc/self/task")) > 1:
        return _spawn_process([sys.executable, "-c", _BOOTSTRAP, *map(str, sys.path)], channel)
    pid = os.fork()
    if pid == 0:
        try:
            os.setsid()
            _close_files_except(channel.fileno())
            _serve(channel.fileno())
        finally:
            os._exit(1)
    return pid


def _take_worker() -> _Worker:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return _Worker()
        if not worker.channel.poll():  # An idle worker sends nothing, so it is readable only if it has exited.
            return worker
        worker.stop()


def _disown_workers() -> None:
    """A forked copy of the caller must neither talk to its workers nor keep them alive."""
    _idle.clear()
    for worker in list(_workers):
        worker.release_channels()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_workers)


def _receive_message(channel: Connection, deadline: float | None = None) -> bytes | None:
    """Return the next message, or None if the other end is closed. Raise TimeoutError after `deadline`."""
    remaining = None if deadline is None else deadline - time.monotonic()
    if remaining is not None and remaining < _MAX_WAIT_SECONDS and (remaining <= 0 or not channel.poll(remaining)):
        raise TimeoutError("timed out")
    try:
        return channel.recv_bytes()
    except EOFError, OSError:
        return None


def _close_files_except(kept: int) -> None:
    """Let go of the caller's pipes and locks. Their numbers stay taken, as Python objects still refer to them."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {2, nothing, kept}:
        os.dup2(nothing, descriptor)


def _serve(channel: int) -> NoReturn:
    global _caller
    _caller = Connection(channel)
    if not any(name in os.environ for name in _THREAD_SETTINGS):
        # Blocks are mostly small, and batches run one worker a core: more threads only get in the way.
        os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))
    while (request := _receive_message(_caller)) is not None:
        _caller.send_bytes(_execute_request(request))
    os._exit(0)


def _execute_request(request: bytes) -> bytes:
    try:
        function, args, working_directory = pickle.loads(request)
        os.chdir(working_directory)
        return pickle.dumps(("result", function(*args)), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        import traceback

        trace = "In the worker process:\n" + "".join(traceback.format_tb(error.__traceback__))
        error.add_note(trace)
        try:
            reply = pickle.dumps(("error", error))
            pickle.loads(reply)
        except Exception:
            reply = pickle.dumps(("error", RuntimeError(f"{error!r}\n{trace}")))
        return reply

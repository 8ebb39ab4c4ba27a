import math
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sospf.sdp.isolation import WorkerCrash, report_progress, run_isolated

# A worker is forked from a process without NumPy, and started afresh from any other.
either_start = pytest.mark.parametrize("preamble", ["", "import numpy"], ids=["forked", "spawned"])

# A script without a __main__ guard, whose worker then sits in native code that holds the GIL.
BUSY_SCRIPT = """
import math, os
from sospf.sdp.isolation import run_isolated
try:
    print(run_isolated(os.getpid), flush=True)
    run_isolated(math.factorial, 10**8)
except KeyboardInterrupt:
    print("interrupted", run_isolated(abs, -1))
"""


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def assert_ends(pid):
    deadline = time.monotonic() + 30
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(pid)


def start_busy_script(preamble, folder):
    (folder / "script.py").write_text(preamble + BUSY_SCRIPT)
    script = subprocess.Popen([sys.executable, folder / "script.py"], stdout=subprocess.PIPE, text=True)
    worker = int(script.stdout.readline())
    time.sleep(0.2)
    assert is_running(worker)
    return script, worker


def test_one_worker_serves_call_after_call():
    assert run_isolated(os.getpid) == run_isolated(os.getpid) != os.getpid()


def test_a_call_inside_a_worker_stays_there():
    assert run_isolated(run_isolated, os.getpid) == run_isolated(os.getpid)


def test_large_messages_pass_both_ways():
    assert run_isolated(bytes.upper, b"a" * 10**7) == b"A" * 10**7


def test_an_exception_comes_back_and_the_worker_lives():
    worker = run_isolated(os.getpid)
    with pytest.raises(ValueError, match="invalid literal"):
        run_isolated(int, "x")
    assert run_isolated(os.getpid) == worker


def test_progress_reaches_the_caller():
    messages = []
    run_isolated(report_progress, {"bound": 1}, on_progress=messages.append)
    assert messages == [{"bound": 1}]


def test_the_deadline_holds_in_native_code():
    worker = run_isolated(os.getpid)
    with pytest.raises(TimeoutError):
        run_isolated(math.factorial, 10**8, timeout=0.2)
    assert not is_running(worker)
    assert run_isolated(abs, -1, timeout=math.inf) == 1


def test_a_crash_stays_in_the_worker():
    with pytest.raises(WorkerCrash, match="Killed"):
        run_isolated(signal.raise_signal, signal.SIGKILL)
    assert run_isolated(abs, -1) == 1


def test_a_worker_that_died_while_idle_is_replaced():
    worker = run_isolated(os.getpid)
    os.kill(worker, signal.SIGKILL)
    assert_ends(worker)
    assert run_isolated(os.getpid) != worker


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda n: run_isolated(abs, -n), range(200))) == list(range(200))


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_daemonic_fork_starts_its_own_worker():
    ours = run_isolated(os.getpid)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        theirs = pool.apply(run_isolated, (os.getpid,))
    assert theirs != ours == run_isolated(os.getpid)
    assert_ends(theirs)


@either_start
def test_ctrl_c_stops_the_worker_and_the_next_call_works(preamble, tmp_path):
    handler = "\nimport signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script, worker = start_busy_script(preamble + handler, tmp_path)
    script.send_signal(signal.SIGINT)
    assert script.communicate(timeout=60)[0] == "interrupted 1\n"
    assert not is_running(worker)


@either_start
def test_a_killed_caller_leaves_no_orphan(preamble, tmp_path):
    script, worker = start_busy_script(preamble, tmp_path)
    script.kill()
    script.communicate(timeout=60)
    assert_ends(worker)


@either_start
def test_a_default_socket_timeout_does_not_affect_the_worker(preamble):
    script = f"""{preamble}
import socket, time
from sospf.sdp.isolation import run_isolated
socket.setdefaulttimeout(0.01)
run_isolated(time.sleep, 0.3)
import sospf
print(sospf.prove("x^2 + 1 >= x").status)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert process.stdout == "proved\n", process.stderr


@pytest.mark.parametrize("arguments", [["prove", "x^2 + 1 >= x"], ["minimize", "x^4 - x"]], ids=["prove", "minimize"])
def test_without_posix_the_error_names_wsl(arguments):
    script = """
import os, sys
del os.fork, os.posix_spawn, os.register_at_fork, os.sysconf
from sospf.cli.main import main
sys.exit(main())
"""
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=300)
    assert process.returncode == 2
    assert process.stderr.endswith("run sospf in WSL\n") and process.stderr.count("\n") == 1


def test_a_reused_worker_follows_the_working_directory_of_the_caller(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        assert run_isolated(os.getcwd) == os.getcwd()
    (tmp_path / "second").rmdir()
    assert run_isolated(abs, -1) == 1

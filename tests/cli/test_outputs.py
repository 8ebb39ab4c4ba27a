import os
import shlex
import stat
import subprocess
import sys

import pytest

from sospf.cli.main import main
from sospf.runtime.files import write_atomically

needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")


@pytest.mark.parametrize(
    "command",
    [
        "prove input.sos",
        "minimize input.sos",
        "relax input.sos",
        "export input.sos --to lean",
        "cluster input.sos -k 2",
        "certify other.csv input.sos",
    ],
)
def test_no_command_overwrites_its_input(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "input.sos").write_text("prove x^2 >= 0")
    assert main([*command.split(), "-o", "./input.sos"]) == 2
    assert "overwritten" in capsys.readouterr().err
    assert (tmp_path / "input.sos").read_text() == "prove x^2 >= 0"


def run_in_shell(command):
    """Run `sospf COMMAND` with its redirections. The streams are buffered, as they are by default."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = f"{shlex.quote(sys.executable)} -m sospf {command}"
    return subprocess.run(command, shell=True, env=environment, capture_output=True, text=True, timeout=300)


@needs_dev_full
@pytest.mark.parametrize(
    "command",
    ["prove 'x^2 >= 0' --json", "prove 'x^2 >= 0'", "prove 'x +' --json", "minimize x^2 --json", "sample", "--version"],
)
def test_a_full_standard_output_exits_with_2(command):
    process = run_in_shell(f"{command} >/dev/full")
    assert process.returncode == 2
    assert process.stderr.endswith("No space left on device\n")
    assert "Traceback" not in process.stderr


@needs_dev_full
@pytest.mark.parametrize(
    "command, expected_code",
    [
        ("prove 'x +' 2>/dev/full", 2),
        ("prove 'x^2 >= 0' >/dev/full 2>&1", 2),
        ("prove 'x^2 >= 0' >&-", 2),
        ("prove 'x^2 >= 0' 2>&-", 0),
    ],
)
def test_an_unwritable_stream_never_exits_as_refuted(command, expected_code):
    assert run_in_shell(command).returncode == expected_code


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o755], ids=oct)
def test_an_overwritten_file_keeps_its_mode(mode, tmp_path):
    path = tmp_path / "proof.json"
    path.write_text("old")
    path.chmod(mode)
    write_atomically(path, "new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_new_file_gets_the_default_mode(tmp_path):
    (tmp_path / "reference").touch()
    write_atomically(tmp_path / "proof.json", "new")
    assert (tmp_path / "proof.json").stat().st_mode == (tmp_path / "reference").stat().st_mode
